"""The information criteria AIC, BIC and DIC."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from raterstan.core.fit_state import FitState, cache_in_state
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.concurrency import limit_blas_threads, map_adaptively
from raterstan.utils.errors import DataError

MAX_DIC_DRAW_COUNT = 2000


@dataclass(frozen=True)
class InformationCriterion:
    """AIC or BIC. Lower is better.

    Attributes
    ----------
    name : str
        "AIC" or "BIC".
    value : float
        The criterion.
    log_likelihood : float
        At the estimates; under MCMC, at the posterior means.
    parameters : int
        The number of free parameters.
    conditions_on : str
        The likelihood's unit of prediction, and what it conditions on.
    """

    name: str
    value: float
    log_likelihood: float
    parameters: int
    conditions_on: str

    def __str__(self) -> str:
        return (
            f"{self.name} {self.value:,.1f} (log likelihood {self.log_likelihood:,.1f}, "
            f"{self.parameters:,} parameters), from the likelihood of {self.conditions_on}."
        )


@dataclass(frozen=True)
class DIC:
    """The deviance information criterion. Lower is better.

    Attributes
    ----------
    mean_deviance : float
        The posterior mean of the deviance.
    pd : float
        The mean deviance minus the deviance at the posterior mean log odds.
    pd_parameters : float
        The mean deviance minus the deviance at the parameters' posterior means, as in WinBUGS.
    pv : float
        Half the posterior variance of the deviance.
    mcse : float
        The Monte Carlo standard error of `value`.
    conditions_on : str
        The likelihood's unit of prediction, and what it conditions on.
    """

    mean_deviance: float
    pd: float
    pd_parameters: float
    pv: float
    mcse: float
    conditions_on: str

    @property
    def value(self) -> float:
        """The mean deviance plus `pd`."""
        return self.mean_deviance + self.pd

    @property
    def value_parameters(self) -> float:
        """The mean deviance plus `pd_parameters`."""
        return self.mean_deviance + self.pd_parameters

    @property
    def value_pv(self) -> float:
        """The mean deviance plus `pv`."""
        return self.mean_deviance + self.pv

    def __str__(self) -> str:
        return (
            f"DIC {self.value:,.1f} (MCSE {self.mcse:.1f}, pD {self.pd:,.1f}, pV {self.pv:,.1f}), "
            f"from the likelihood of {self.conditions_on}."
        )


def compute_information_criterion(state: FitState[Any, Any], name: str) -> InformationCriterion:
    """Return the criterion `name`, "AIC" or "BIC"."""
    if not (summary := state.likelihood_summary):
        raise DataError(
            f"{name} is undefined, because this posterior has no fixed number of parameters. "
            "Use DIC or LOO."
        )
    log_likelihood, parameter_count, observation_count, description = summary
    penalty = parameter_count * (2 if name == "AIC" else math.log(observation_count))
    return InformationCriterion(
        name, penalty - 2 * log_likelihood, log_likelihood, parameter_count, description
    )


@cache_in_state
@limit_blas_threads()
def compute_dic(state: FitState[Any, Any]) -> DIC:
    """Return DIC, with the posterior mean of the likelihood's predictor as the plug-in estimate.

    The parameters' means can lie between two modes or off a curved ridge, where the deviance is
    high. Plugging them in would shrink pD and favor larger models.
    """
    from arviz_stats.base import array_stats

    def compute_deviance(predictor: FloatArray) -> float:
        return -2 * float(state.likelihood.compute_from_predictor(predictor).sum(dtype=float))

    def evaluate_point(point: ParameterValues) -> tuple[FloatArray, float]:
        predictor = state.likelihood.compute_predictor(point)
        return predictor, compute_deviance(predictor)

    predictor_at_means, deviance_at_means = evaluate_point(state.posterior.compute_means())
    predictor_sum, deviances = np.zeros(predictor_at_means.shape), []
    points = state.iterate_points(MAX_DIC_DRAW_COUNT)
    for predictor, deviance in map_adaptively(evaluate_point, points):
        deviances.append(deviance)
        predictor_sum += predictor
    mean_deviance = float(np.mean(deviances))
    return DIC(
        mean_deviance=mean_deviance,
        pd=mean_deviance - compute_deviance(predictor_sum / len(deviances)),
        pd_parameters=mean_deviance - deviance_at_means,
        pv=float(np.var(deviances, ddof=1) / 2),
        mcse=2 * float(array_stats.mcse(np.array([deviances]), chain_axis=0, draw_axis=1)),
        conditions_on=state.likelihood.description,
    )
