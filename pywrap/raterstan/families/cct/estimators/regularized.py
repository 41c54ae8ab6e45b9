"""The default estimator: the consensus is integrated out, and each precision has a gamma prior.

The likelihood is unbounded, because the consensus can equal one rater's scores. Integration
prevents that, and the prior keeps the easiness of a unanimously scored person finite. Neither
depends on the units of the scores.
"""

import numpy as np

from raterstan.core.estimator import PointEstimator
from raterstan.core.results import PointEstimate
from raterstan.families.cct.data.model_data import CCTData
from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.estimators.bias_information import BiasInformation
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.families.cct.estimators.fixed_point import iterate_fixed_point
from raterstan.families.cct.estimators.solution import FixedPointSolution
from raterstan.families.cct.likelihood import compute_precisions
from raterstan.families.cct.spec import Easiness
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.concurrency import limit_blas_threads

PRIOR_RATING_COUNT = 8  # each precision's prior is equivalent to this many typical ratings
SCALE_PRIOR_SD = 0.5
# The lower bound on the typical error SD, relative to that of least squares. Without it,
# duplicated raters could drive the typical error SD to 0.
MIN_ERROR_SD_RATIO = 0.1
HISTORY_SIZE = 5  # iterations, for Anderson acceleration
MAX_INFORMATION_DRIFT = 0.15  # in scales or log competences, before the matrix is recomputed


class RegularizedLikelihood(PointEstimator[CCTData]):
    """The mode of the marginal posterior of the rater parameters and any easiness."""

    @limit_blas_threads()
    def maximize_likelihood(self, data: CCTData) -> PointEstimate:
        data.validate_no_ml_options()
        return RegularizedSolver(data).solve().to_point_estimate("regularized likelihood")


def compute_typical_sd(data: CCTData, point: ParameterValues) -> float:
    """Return the error SD at the median precision, on which the priors are centered. With that of
    least squares, one erratic rater would lower the other raters' competences."""
    names = data.spec.precision_names if data.spec.easiness == "additive" else ["competence"]
    median_precision = sum(np.median(point[name]) for name in names)
    return max(median_precision**-0.5, MIN_ERROR_SD_RATIO * data.least_squares.error_sd)


def estimate_easiness(
    panel: Panel, fixed_parameters: ParameterValues, form: Easiness, prior_mean: float
) -> ParameterValues:
    """Return the easiness of new persons, with the rater parameters fixed."""

    def update_easiness(free_parameters: ParameterValues) -> ParameterValues:
        point = fixed_parameters | free_parameters
        consensus = ConditionalConsensus(panel, point, form)
        return {"easiness": _update_precision("easiness", point, consensus, prior_mean)}

    initial_point = {"easiness": np.full(len(panel.persons), prior_mean)}
    return iterate_fixed_point(update_easiness, initial_point, 1, len(panel), HISTORY_SIZE).point


def _update_precision(
    name: str, point: ParameterValues, consensus: ConditionalConsensus, prior_mean: float
) -> FloatArray:
    """Return the parameter `name`, competence or easiness, after one fixed-point step."""
    panel, precision = consensus.panel, consensus.precision
    if name == "easiness":  # competence may have changed since `consensus` was computed
        precision = compute_precisions(panel, point, consensus.form)
    margin = panel.get_margin(name)
    residual_share, squared_residual = 1 - consensus.compute_leverages(), consensus.residual**2
    if consensus.form == "additive":
        effective_count = point[name] * margin.sum_terms(residual_share / precision)
        sum_of_squares = margin.sum_terms(squared_residual)
    else:
        effective_count = margin.sum_terms(residual_share)
        sum_of_squares = margin.sum_terms(precision * squared_residual) / point[name]
    prior_sum_of_squares = PRIOR_RATING_COUNT / prior_mean
    return (effective_count + PRIOR_RATING_COUNT) / (sum_of_squares + prior_sum_of_squares)


class RegularizedSolver:
    def __init__(self, data: CCTData) -> None:
        self._data, self._spec, self._panel = data, data.spec, data.panel
        self._error_sd = data.least_squares.error_sd
        # A flat prior on the consensus would bias the scales toward 0, and cannot link subsets.
        needs_linking = bool(self._spec.bias) and len(data.panel.rater_subsets) > 1
        self._has_population = "scale" in self._spec.bias_names or needs_linking
        self._cached_information: tuple[FloatArray, BiasInformation] | None = None

    def solve(self) -> FixedPointSolution:
        panel, point = self._panel, self._build_initial_point()
        result = iterate_fixed_point(
            self._update_parameters, point, self._error_sd, len(panel), HISTORY_SIZE
        )
        consensus = ConditionalConsensus(panel, result.point, self._spec.easiness)
        information = self._build_information(consensus) if self._spec.bias else None
        return FixedPointSolution(self._data, result, consensus, information, PRIOR_RATING_COUNT)

    def _compute_prior_means(self, typical_sd: float) -> dict[str, float]:
        if self._spec.easiness == "additive":
            return dict.fromkeys(self._spec.precision_names, typical_sd**-2 / 2)
        return dict(zip(self._spec.precision_names, [typical_sd**-2, 1], strict=False))

    def _build_initial_point(self) -> ParameterValues:
        least_squares = self._data.least_squares.point
        point = self._data.build_initial_point(self._compute_prior_means(self._error_sd))
        if "shift" in point:
            point["shift"] = least_squares["shift"]
        if self._has_population:
            consensus = least_squares["consensus"]
            point["consensus_mean"] = consensus.mean(keepdims=True)
            point["consensus_sd"] = np.hypot(consensus.std(keepdims=True), self._error_sd / 10)
        return point

    def _update_parameters(self, point: ParameterValues) -> ParameterValues:
        panel, updated = self._panel, dict(point)
        consensus = ConditionalConsensus(panel, point, self._spec.easiness)
        if self._spec.bias:
            gradient = consensus.compute_bias_gradient(self._spec.bias_names)
            if "scale" in gradient:
                gradient["scale"] -= consensus.variance @ panel.build_matrix(consensus.score_weight)
                gradient["scale"] -= (point["scale"] - 1) / SCALE_PRIOR_SD**2
            updated |= self._get_information(point, consensus).update_biases(point, gradient)
        if self._has_population:
            total_reliability = (consensus.information * consensus.variance).sum()
            deviation = consensus.mean - point["consensus_mean"]
            mean_change = deviation.sum() / total_reliability
            updated["consensus_mean"] = point["consensus_mean"] + mean_change
            # The error variance keeps the population SD above 0.
            sum_of_squares = deviation @ deviation + self._error_sd**2
            updated["consensus_sd"] = np.sqrt([sum_of_squares / total_reliability])
        for name, mean in self._compute_prior_means(compute_typical_sd(self._data, point)).items():
            updated[name] = _update_precision(name, updated, consensus, mean)
        return updated

    def _get_information(
        self, point: ParameterValues, consensus: ConditionalConsensus
    ) -> BiasInformation:
        """Return the cached information matrix, after recomputing it if `point` has drifted."""
        position = np.append(np.log(point["competence"]), point.get("scale", []))
        cached = self._cached_information
        if not cached or np.abs(position - cached[0]).max() >= MAX_INFORMATION_DRIFT:
            cached = self._cached_information = position, self._build_information(consensus)
        return cached[1]

    def _build_information(self, consensus: ConditionalConsensus) -> BiasInformation:
        return BiasInformation(consensus, self._spec.bias_names, None, SCALE_PRIOR_SD**-2)
