"""The paper's estimator, bounded maximum likelihood, and the diagnosis of degenerate solutions.

The likelihood has many local maxima. Coordinate ascent finds the one that is reached from equal
weights, and so uses no acceleration, which could jump to another.
"""

from dataclasses import replace

import numpy as np

from raterstan.core.estimator import PointEstimator
from raterstan.core.results import PointEstimate
from raterstan.families.cct.data.model_data import CCTData
from raterstan.families.cct.estimators.bias_information import BiasInformation
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.families.cct.estimators.fixed_point import iterate_fixed_point
from raterstan.families.cct.estimators.solution import FixedPointSolution
from raterstan.families.cct.likelihood import CCTLikelihood, compute_precisions
from raterstan.families.cct.spec import CCTSpec
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list

# Limits relative to the typical value, which keep the floating-point arithmetic accurate
MAX_PRECISION_RATIO, MIN_PRECISION_RATIO = 1e8, 1e-8
INITIAL_BIAS_STEP_COUNT = 3  # before any precision is updated, so that no bias counts as error
MAX_RATER_WEIGHT = 0.9  # one rater's mean share of the consensus
MAX_RELATIVE_PRECISION = 30  # relative to the typical rater or person
SMALL_PANEL_SIZE = 5  # raters per person
_REMEDY = "Use the default method, 'regularized'."


class BoundedML(PointEstimator[CCTData]):
    """Maximum likelihood, with the options `bound` and `fix` of `CCT.prepare`."""

    @limit_blas_threads()
    def maximize_likelihood(self, data: CCTData) -> PointEstimate:
        _validate_identified(data)
        solution = BoundedSolver(data).solve()
        rater_weights = solution.consensus.compute_rater_weights()
        notes = _describe_solution(solution, rater_weights.max())
        issues = _describe_degeneracy(solution, rater_weights)
        return solution.to_point_estimate("bounded maximum likelihood", notes, issues)


class BoundedSolver:
    def __init__(self, data: CCTData) -> None:
        self._data, self._panel, self._form = data, data.panel, data.spec.easiness
        self._error_sd = error_sd = data.least_squares.error_sd
        typical_value = {
            None: error_sd**-2,
            "additive": error_sd**-2 / 2,
            "multiplicative": 1 / error_sd,
        }[self._form]
        self._upper_bound = min(data.bound, MAX_PRECISION_RATIO * typical_value)
        self._initial_value = min(typical_value, self._upper_bound)
        self._lower_bound = MIN_PRECISION_RATIO * self._initial_value
        self._fixed_values: ParameterValues = {}  # with NaN for the free elements
        self._free_bias_names = data.spec.bias_names
        self._constraints: dict[str, list[FloatArray]] = {}  # see `BiasInformation`

    def solve(self) -> FixedPointSolution:
        data, panel, precision_names = self._data, self._panel, self._data.spec.precision_names
        point = data.build_initial_point(dict.fromkeys(precision_names, self._initial_value))
        if data.fixes:
            restricted_data = replace(data, spec=CCTSpec(self._form, None), fixes={})
            restricted_point = BoundedSolver(restricted_data).solve().point
            self._apply_fixes(point | restricted_point)
            point |= {name: restricted_point[name] for name in precision_names}
        for _ in range(INITIAL_BIAS_STEP_COUNT if self._free_bias_names else 0):
            point |= self._update_biases(point)
        result = iterate_fixed_point(self._update_parameters, point, self._error_sd, len(panel))
        result = result._replace(point=self._rebalance_precisions(result.point, is_final=True))
        consensus = self._compute_consensus(result.point)
        information = self._build_information(consensus) if self._free_bias_names else None
        return FixedPointSolution(data, result, consensus, information)

    def _apply_fixes(self, restricted_point: ParameterValues) -> None:
        """Fix parameters at `restricted_point`, the estimates without bias: all elements if
        "full", and the one with the highest log likelihood if "partial"."""
        fixes, bias_names = self._data.fixes, self._data.spec.bias_names
        terms = CCTLikelihood(self._data).compute_pointwise(restricted_point)
        for name, extent in fixes.items():
            log_likelihood = self._panel.get_margin(name).sum_terms(terms)
            is_fixed = np.full(len(log_likelihood), extent == "full")
            is_fixed[log_likelihood.argmax()] = True
            self._fixed_values[name] = np.where(is_fixed, restricted_point[name], np.nan)
            if name in bias_names and extent == "full":
                self._free_bias_names.remove(name)
            elif name in bias_names:
                self._constraints[name] = [is_fixed.astype(float)]
        # A fixed consensus replaces the mean constraints that set the origin and the unit.
        replaced_count = {None: 0, "partial": 1, "full": 2}[fixes.get("consensus")]
        for name in [name for name in bias_names if name not in fixes][:replaced_count]:
            self._constraints[name] = []

    def _compute_consensus(self, point: ParameterValues) -> ConditionalConsensus:
        fixed_consensus = self._fixed_values.get("consensus")
        return ConditionalConsensus(self._panel, point, self._form, fixed_consensus)

    def _update_biases(self, point: ParameterValues) -> ParameterValues:
        consensus = self._compute_consensus(point)
        gradient = consensus.compute_bias_gradient(self._free_bias_names)
        return self._build_information(consensus).update_biases(point, gradient)

    def _build_information(self, consensus: ConditionalConsensus) -> BiasInformation:
        return BiasInformation(consensus, self._free_bias_names, self._constraints)

    def _update_parameters(self, point: ParameterValues) -> ParameterValues:
        updated = point | self._update_biases(point) if self._free_bias_names else dict(point)
        squared_residual = self._compute_consensus(updated).residual ** 2
        squared_residual += (MIN_PRECISION_RATIO * self._error_sd) ** 2
        for name in self._data.spec.precision_names:
            values = self._update_precision(name, updated, squared_residual)
            values = values.clip(self._lower_bound, self._upper_bound)
            fixed_values = self._fixed_values.get(name, np.nan)
            updated[name] = np.where(np.isnan(fixed_values), values, fixed_values)
        return self._rebalance_precisions(updated)

    def _update_precision(
        self, name: str, point: ParameterValues, squared_residual: FloatArray
    ) -> FloatArray:
        """Return the parameter `name`, competence or easiness, after one unbounded step."""
        margin = self._panel.get_margin(name)
        precision = compute_precisions(self._panel, point, self._form)
        if self._form != "additive":
            sum_of_squares = margin.sum_terms(precision * squared_residual)
            return point[name] * margin.rating_counts / sum_of_squares
        # The summed variances must equal the sum of squares. Their inverse is nearly linear in the
        # parameter, so this is a Newton step on the inverse.
        variance = margin.sum_terms(1 / precision)
        difference = 1 / margin.sum_terms(squared_residual) - 1 / variance
        return point[name] + difference * variance**2 / margin.sum_terms(precision**-2)

    def _rebalance_precisions(
        self, point: ParameterValues, is_final: bool = False
    ) -> ParameterValues:
        """Transfer precision between competence and easiness, without changing any rating's.

        This keeps both as far as possible from their bounds. If `is_final`, a multiplicative
        easiness instead gets the feasible geometric mean that is nearest to 1.
        """
        if not self._form or "competence" in self._fixed_values:
            return point
        competence, easiness = point["competence"], point["easiness"]
        lower, upper = self._lower_bound, self._upper_bound
        if self._form == "additive":
            min_offset = max(lower - competence.min(), easiness.max() - upper)
            max_offset = min(easiness.min() - lower, upper - competence.max())
            offset = (min_offset + max_offset) / 2
            return point | {"competence": competence + offset, "easiness": easiness - offset}
        min_factor, max_factor = easiness.max() / upper, upper / competence.max()
        target = np.exp(np.log(easiness).mean()) if is_final else np.sqrt(min_factor * max_factor)
        factor = np.clip(target, min_factor, max_factor)
        return point | {"competence": competence * factor, "easiness": easiness / factor}


def compute_pmax(data: CCTData, point: ParameterValues) -> float:
    """Return the paper's PMax: the proportion of competences and easinesses at the bound."""
    values = np.concatenate([point[name] for name in data.spec.precision_names])
    return float(_is_at_bound(values, data.bound).mean())


def _is_at_bound(values: FloatArray, bound: float) -> IntArray:
    return values >= bound * (1 - 1e-6)


def _validate_identified(data: CCTData) -> None:
    raters, subset_count = data.panel.raters, len(data.panel.rater_subsets)
    bias_count = len(data.spec.bias_names)
    if len(raters) == 2:
        problem = "cannot separate the competences of only two raters"
    elif bias_count and subset_count > 1:
        problem = f"cannot estimate rater bias across {subset_count:,} unlinked subsets of raters"
    elif len(sparse_raters := raters.labels[raters.rating_counts <= bias_count]):
        problem = (
            f"requires at least {bias_count + 1} ratings per rater for this model, but "
            f"{format_count(len(sparse_raters), 'rater has', 'raters have')} fewer: "
            f"{format_list(sparse_raters)}"
        )
    else:
        return
    raise DataError(f"Maximum likelihood {problem}. {_REMEDY}")


def _describe_solution(solution: FixedPointSolution, max_rater_weight: float) -> list[str]:
    data, pmax = solution.data, compute_pmax(solution.data, solution.point)
    notes = [
        "The solution is a local maximum, reached from equal weights. PMax, the proportion of "
        f"precision parameters at the bound of {data.bound:g}, is {pmax:.4f}, and the largest "
        f"rater weight is {max_rater_weight:.0%}."
    ]
    if pmax:
        notes.append("The bound is active, so the estimates depend on the units of the scores.")
    if data.fixes:
        fixes = format_list(f"{name} ({extent})" for name, extent in data.fixes.items())
        notes.append(f"Fixed at the estimates of the model without rater bias: {fixes}.")
    if np.median(data.panel.persons.rating_counts) <= SMALL_PANEL_SIZE:
        notes.append(
            f"With {SMALL_PANEL_SIZE} or fewer raters per person, maximum likelihood tends to be "
            "less accurate than the unweighted mean, and its standard errors and AIC are "
            f"unreliable. {_REMEDY}"
        )
    return notes


def _describe_degeneracy(solution: FixedPointSolution, rater_weights: FloatArray) -> list[str]:
    """Return at most one convergence issue: the first sign of an unbounded likelihood."""
    data, prefix = solution.data, "The solution is degenerate:"
    if len(labels := data.panel.raters.labels[rater_weights > MAX_RATER_WEIGHT]):
        return [
            f"{prefix} the consensus has collapsed onto {format_count(len(labels), 'rater')} with "
            f"more than {MAX_RATER_WEIGHT:.0%} of the weight ({format_list(labels)}). {_REMEDY}"
        ]
    if not solution.iteration.is_converged:  # the solver reports that issue
        return []
    for name in data.spec.precision_names:
        margin = data.panel.get_margin(name)
        precision = margin.average_terms(solution.consensus.precision)
        lower, median, upper = np.quantile(precision, [0.25, 0.5, 0.75])
        typical_precision = lower if upper > MAX_RELATIVE_PRECISION * lower else median
        is_degenerate = precision > MAX_RELATIVE_PRECISION * typical_precision
        if name == "competence":
            is_degenerate &= _is_at_bound(solution.point[name], data.bound)
        if len(labels := margin.labels[is_degenerate]):
            return [
                f"{prefix} the error variance has collapsed for "
                f"{format_count(len(labels), str(labels.name))} ({format_list(labels)}), whose "
                f"ratings have more than {MAX_RELATIVE_PRECISION} times the typical precision. "
                f"{_REMEDY}"
            ]
    return []
