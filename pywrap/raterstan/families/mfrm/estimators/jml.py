"""Joint maximum likelihood, with Facets' treatment of extreme scores."""

from typing import NamedTuple

import numpy as np

from raterstan.core.estimator import PointEstimator
from raterstan.core.results import EstimationReport, PointEstimate
from raterstan.families.mfrm.data.design import find_extreme_totals, reverse_steps
from raterstan.families.mfrm.data.model_data import MFRMData
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.identification import (
    IdentifiedInitialPoint,
    compute_initial_point,
    describe_separation,
    validate_identification,
)
from raterstan.families.mfrm.estimators.optimizer import JointMaximum, maximize_joint_likelihood
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration, solve_group_offsets
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError
from raterstan.utils.hashing import compute_digest


class JointFit(NamedTuple):
    calibration: RaschCalibration
    free_parameter_count: int
    notes: list[str]


def exclude_extremes(problem: EstimationProblem) -> EstimationProblem:
    """Exclude the ratings of extreme elements. This repeats, since an exclusion can make another
    element extreme or leave a category unobserved."""
    while True:
        design, is_used = problem.design, problem.is_used & (problem.design.max_step > 0)
        max_total = design.sum_by_element(design.max_step * is_used)
        is_extreme = find_extreme_totals(design.sum_steps(is_used), max_total)
        is_extreme &= ~problem.constraints.is_fixed[: design.element_count]
        if is_extreme.any():
            is_used &= ~is_extreme[design.element].any(axis=0)
        if (is_used == problem.is_used).all():
            return problem
        if not is_used.any():
            raise DataError(
                "No rating remains for joint maximum likelihood after elements with extreme scores "
                "are excluded. Check that each person has several ratings"
                + ("." if problem.list_extensions() else ", or use method='mml'.")
            )
        problem = problem.with_used_ratings(is_used)


@limit_blas_threads()
def fit_joint_model(full_problem: EstimationProblem, *, validates_links: bool = True) -> JointFit:
    """Maximize the joint likelihood. Unless `validates_links`, disconnected subsets get arbitrary
    origins."""
    problem = exclude_extremes(full_problem)
    if validates_links:
        initial = _validate_without_extremes(full_problem, problem)
    else:
        initial = compute_initial_point(problem, problem.constraints)
    layout, constraints, is_active = initial.layout, initial.constraints, problem.is_active
    is_free, equations = problem.is_free, constraints.build_equations(is_active)
    maximum = maximize_joint_likelihood(
        layout, initial.point, is_free, equations, initial.information_matrix
    )
    calibration = _measure_extremes(problem, maximum)

    # Centering omits extreme elements. Group and subset means include them, since excluding a
    # lenient rater's highest-scoring persons would understate that rater's leniency.
    is_measured = ~np.isnan(calibration.point)
    has_group_means = constraints.anchored_group_count or constraints.equal_mean_subsets
    if has_group_means and (is_measured != is_active).any():
        excess = constraints.build_equations(is_measured) @ np.nan_to_num(calibration.point)
        excess -= constraints.compute_targets(is_measured)
        excess[constraints.anchored_group_count : constraints.group_count] = 0
        point = constraints.project(maximum.point, is_active, equations @ maximum.point - excess)
        maximum = maximize_joint_likelihood(layout, point, is_free, equations)
        calibration = _measure_extremes(problem, maximum)
    count = int(is_free.sum() - (abs(equations).sum(axis=1) > 0).sum())
    return JointFit(calibration, count, initial.notes)


def _validate_without_extremes(
    full_problem: EstimationProblem, problem: EstimationProblem
) -> IdentifiedInitialPoint:
    try:
        return validate_identification(problem)
    except DataError as error:
        validate_identification(full_problem)  # raises if extreme scores are not the cause
        alternative = "" if full_problem.list_extensions() else ", though they do with method='mml'"
        raise DataError(
            "Ratings of elements with extreme scores provide no links in joint maximum "
            f"likelihood{alternative}. Without them: {error}"
        ) from None


def _measure_extremes(problem: EstimationProblem, maximum: JointMaximum) -> RaschCalibration:
    """Estimate each excluded element from the ratings in which it is the only excluded element."""
    design = problem.design
    is_unknown = ~problem.is_active & ~problem.constraints.is_fixed
    point, information = np.where(is_unknown, 0, maximum.point), np.zeros(design.size)
    extreme_sign = np.zeros(design.element_count, int)
    has_one_unknown = (is_unknown[design.element].sum(axis=0) == 1) & (design.max_step > 0)
    if has_one_unknown.any():
        subset = design.select_ratings(has_one_unknown)
        row = is_unknown[subset.element].argmax(axis=0)
        element, group = np.unique(subset.element[row, np.arange(len(row))], return_inverse=True)
        is_opposing = subset.row_sign[row] < 0
        logits, step = reverse_steps(subset.compute_logits(point), subset.step, is_opposing)
        weight = problem.ratings.get_weights()[has_one_unknown]
        offset, information[element] = solve_group_offsets(
            logits, step, group, problem.extreme_adjustment, rating_weight=weight
        )
        point[element], is_unknown[element] = offset * design.sign[element], False
        extreme_sign[element] = np.where(np.bincount(group, step) > 0, 1, -1)
    point[is_unknown] = np.nan
    information = np.where(problem.is_active, maximum.information, information)
    se = 1 / np.sqrt(np.where(information > 0, information, np.nan))
    return RaschCalibration(problem, point, se, extreme_sign, maximum.is_unbounded)


class JointEstimator(PointEstimator[MFRMData]):
    def maximize_likelihood(self, data: MFRMData) -> PointEstimate:
        calibration, free_parameter_count, notes = fit_joint_model(data.build_problem())
        problem, (estimates, unbounded) = calibration.problem, calibration.label_estimates()
        remedy = "Add ratings." if problem.list_extensions() else "Add ratings or use method='mml'."
        issues = [describe_separation(unbounded, remedy)] if unbounded else []
        return PointEstimate(
            estimator_description="joint maximum likelihood",
            estimates=estimates,
            compute_log_likelihood=calibration.compute_log_likelihood,
            observation_count=max(round(problem.ratings.get_weights()[problem.is_used].sum()), 1),
            free_parameter_count=free_parameter_count,
            likelihood_description="each rating, given the person's ability, extreme scores aside",
            fingerprint=compute_digest(problem.is_used),
            details=calibration.get_details(),
            report=EstimationReport(notes, issues),
        )
