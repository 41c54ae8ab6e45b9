"""The estimates of a fit by any method, in the forms that the analyses take."""

from typing import cast

import numpy as np
import pandas as pd

from raterstan.core.fit_state import cache_in_state
from raterstan.core.results import PointEstimate
from raterstan.families.mfrm.data.parameters import get_measure_name, join_parameters
from raterstan.families.mfrm.estimators.abilities import Population, compute_calibration_errors
from raterstan.families.mfrm.estimators.marginal_fit import MarginalFit
from raterstan.families.mfrm.estimators.marginal_model import MarginalModel
from raterstan.families.mfrm.estimators.marginal_solver import (
    fit_marginal_model,
    select_informative_ratings,
    validate_replication,
)
from raterstan.families.mfrm.likelihood.calibration import UNBOUNDED_KEY, RaschCalibration
from raterstan.families.mfrm.likelihood.conditional_calibration import ConditionalCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.arrays import FloatArray, ParameterValues


def get_details(state: MFRMState) -> ParameterValues:
    """Return the further arrays of a fit by MML or JML."""
    return cast(PointEstimate, state.result).details


@cache_in_state
def get_calibration(state: MFRMState) -> RaschCalibration:
    """Return the calibration at the point estimates, or at the posterior means."""
    data = state.data
    names = [*map(get_measure_name, data.ratings.labels), "threshold"]
    table = pd.concat(map(state.summarize_parameter, names), ignore_index=True)
    point, se = (table[column].to_numpy(copy=True) for column in ["estimate", "sd"])
    se = np.where(se > (1e-6 if state.has_draws else 0), se, np.nan)  # an anchor has no SE
    if state.has_draws:
        problem, slope = data.posterior_problem, None
        if data.spec.slopes:
            slope = state.summarize_parameter("slope")["estimate"].to_numpy()
        extreme_sign = np.zeros(problem.design.element_count, int)
        is_unbounded = np.zeros(len(point), bool)
        return ConditionalCalibration(problem, point, se, extreme_sign, is_unbounded, slope)
    details = get_details(state)
    problem = data.build_problem().with_used_ratings(details["used"])
    calibration_class = ConditionalCalibration if state.method == "mml" else RaschCalibration
    return calibration_class(problem, point, se, details["extreme"], details[UNBOUNDED_KEY])


@cache_in_state
def get_marginal_fit(state: MFRMState) -> MarginalFit:
    """Return the MML fit; for a fit by MCMC, that of the Rasch model to the same ratings."""
    if state.has_draws:
        problem = select_informative_ratings(state.data.build_problem())
        validate_replication(problem)
        return fit_marginal_model(problem)
    result = cast(PointEstimate, state.result)
    if result.solution:  # this avoids a second factorization of the information matrix
        return result.solution
    model = MarginalModel(get_calibration(state).problem, result.details["severity_sd"].item())
    return MarginalFit(model, result.details["parameters"])


@cache_in_state
def get_population(state: MFRMState) -> Population:
    """Return the ability distribution of a fit by MML or MCMC."""
    names = ["ability_mean", "ability_sd"]
    if state.has_draws:
        mean, sd = map(state.get_draws, names)
        return Population(float(mean.mean()), float(np.median(sd)))
    return Population(*(state.summarize_parameter(name)["estimate"].item() for name in names))


@cache_in_state
def get_calibration_errors(state: MFRMState) -> FloatArray:
    """Return the covariance factor that `estimate_abilities` takes, for a fit by MML or MCMC."""
    if not state.has_draws:
        return get_marginal_fit(state).calibration_errors
    draws = state.posterior.draws
    return compute_calibration_errors(draws, join_parameters(state.data.nonperson_facets, draws))
