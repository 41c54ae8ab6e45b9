"""The marginal maximum likelihood (MML) estimator of the Rasch models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raterstan.core.estimator import PointEstimator
from raterstan.core.results import NORMAL_QUANTILE_975, EstimationReport, PointEstimate
from raterstan.families.mfrm.data.model_data import MFRMData
from raterstan.families.mfrm.data.parameters import POPULATION_PARAMETER
from raterstan.families.mfrm.estimators.identification import (
    describe_separation,
    describe_weak_link,
    validate_identification,
)
from raterstan.families.mfrm.estimators.marginal_fit import MarginalFit
from raterstan.families.mfrm.estimators.marginal_solver import (
    fit_marginal_model,
    select_informative_ratings,
    validate_replication,
)
from raterstan.utils.formatting import format_list
from raterstan.utils.hashing import compute_digest


class MarginalEstimator(PointEstimator[MFRMData]):
    def maximize_likelihood(self, data: MFRMData) -> PointEstimate:
        problem = data.build_problem()
        problem.validate_method("mml")
        problem = select_informative_ratings(problem)
        validate_replication(problem)
        notes = validate_identification(problem).notes
        fit = fit_marginal_model(problem)
        calibration = fit.get_calibration()
        estimates, unbounded = calibration.label_estimates()
        estimates["ability"] = fit.abilities.table.set_axis(estimates["ability"].index)
        notes += describe_weak_link(problem, fit.covariance.factor[fit.model.raters])
        if fit.model.shrinks_severities:
            notes.append(
                "The raters are too weakly linked for stable estimates, so the severities are "
                "shrunk toward their mean, with an estimated population SD of "
                f"{fit.model.severity_sd:.2f} logits. The least precise are "
                f"{format_list(estimates['severity']['sd'].nlargest(3).index)}."
            )
        details = {
            "parameters": fit.parameters,
            "severity_sd": np.array([fit.model.severity_sd]),
            "shared_variance": np.array([fit.abilities.shared_variance]),
        }
        return PointEstimate(
            estimator_description="marginal maximum likelihood",
            estimates=estimates | _summarize_population(fit),
            compute_log_likelihood=fit.compute_log_likelihood,
            observation_count=problem.design.person_count,
            free_parameter_count=fit.count_free_parameters(),
            likelihood_description="each person's ratings, with the ability integrated out",
            fingerprint=compute_digest(problem.is_used, calibration.is_anchored),
            details=calibration.get_details() | details,
            solution=fit,
            report=EstimationReport(notes, _list_convergence_issues(fit, unbounded)),
        )


def _summarize_population(fit: MarginalFit) -> dict[str, pd.DataFrame]:
    """Return the estimates of the ability mean and SD. The SD's interval is log-symmetric."""
    (mean, sd), (mean_se, sd_se) = fit.population, np.linalg.norm(fit.population_errors, axis=1)
    limits = sd * np.exp(NORMAL_QUANTILE_975 * np.minimum(sd_se / sd, 10) * np.array([-1, 1]))
    index, columns = POPULATION_PARAMETER.build_index(), ["estimate", "sd", "lower", "upper"]
    return {
        "ability_mean": pd.DataFrame([[mean, mean_se]], index, columns[:2]),
        "ability_sd": pd.DataFrame([[sd, sd_se, *limits]], index, columns),
    }


def _list_convergence_issues(fit: MarginalFit, unbounded: Sequence[str]) -> list[str]:
    """`unbounded` names the structural parameters that have no finite maximum."""
    if fit.is_unbounded[-1]:
        return [
            "The likelihood has no finite maximum for ability_sd: each person's ratings agree too "
            "closely to estimate the rating error. Check that the raters scored independently."
        ]
    if unbounded:
        return [describe_separation(unbounded, "Use method='mcmc', or add ratings.")]
    return [] if fit.converged else ["Newton's method did not reach a maximum. Use method='mcmc'."]
