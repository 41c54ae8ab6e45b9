"""Maximizing the joint likelihood, for one set of ratings or for many replicates at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.families.mfrm.likelihood.dense_layout import (
    DenseLayout,
    compute_dense_ability_limit,
    select_layout,
)
from raterstan.families.mfrm.likelihood.information import InformationMatrix
from raterstan.families.mfrm.likelihood.layout import RatingLayout, SparseLayout
from raterstan.utils.arrays import FloatArray, IntArray

MAX_BFGS_STEP = 2.0  # logits
MAX_ROUND_COUNT = 60
DENSE_STEP_COUNT, SPARSE_STEP_COUNT = 10, 5  # per round; dense steps are cheap
TOLERANCE = 1e-8  # in units of deviance

# Maps points and their replicate indices to the gradients and the persons' information
GradientFunction = Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray]]


def run_bfgs(
    compute_gradient: GradientFunction,
    point: FloatArray,
    derivatives: tuple[FloatArray, FloatArray],
    information_matrix: InformationMatrix,
    tolerance: float,
    max_step_count: int,
) -> tuple[FloatArray, IntArray]:
    """Run BFGS on each column of `point`. Return the final parameters and a Boolean convergence
    mask. `derivatives` holds the gradient and the person information at `point`.

    The initial Hessian approximation is `information_matrix`. No line search is needed: a step that
    overshoots is rejected, but still updates the approximation, which shortens the next step."""
    point, (gradient, information) = point.copy(), derivatives
    has_converged, columns = np.zeros(point.shape[1], bool), np.arange(point.shape[1])
    history: list[tuple[FloatArray, FloatArray]] = []
    for remaining in reversed(range(max_step_count)):
        step = _compute_direction(gradient, information, information_matrix, history)
        is_done = _dot_columns(step, gradient) < tolerance
        step *= MAX_BFGS_STEP / np.maximum(np.abs(step).max(axis=0), MAX_BFGS_STEP)
        if is_done.any():
            point[:, columns[is_done]] += step[:, is_done]
            has_converged[columns[is_done]] = True
            columns, step, gradient, information = (
                x.compress(~is_done, axis=-1) for x in [columns, step, gradient, information]
            )
            history = [(s.compress(~is_done, 1), y.compress(~is_done, 1)) for s, y in history]
        if not len(columns):
            break
        new_gradient, new_information = compute_gradient(point[:, columns] + step, columns)
        if remaining:
            history.append((step, gradient - new_gradient))
        is_improved = _dot_columns(step, gradient + new_gradient) > 0  # by the trapezoid rule
        point[:, columns] += step * is_improved
        gradient = np.where(is_improved, new_gradient, gradient)
        information = np.where(is_improved, new_information, information)
    return point, has_converged


def _dot_columns(x: FloatArray, y: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", x, y)


def _compute_direction(
    gradient: FloatArray,
    information: FloatArray,
    information_matrix: InformationMatrix,
    history: list[tuple[FloatArray, FloatArray]],
) -> FloatArray:
    """Apply the L-BFGS two-loop recursion to the `history` of steps and gradient differences."""
    corrections = []
    for step, difference in reversed(history):
        curvature = _dot_columns(step, difference)
        curvature[curvature <= 0] = np.inf
        weight = _dot_columns(step, gradient) / curvature
        gradient = gradient - weight * difference
        corrections.append((step, difference, curvature, weight))
    direction = information_matrix.solve_newton_step(gradient, information)
    for step, difference, curvature, weight in reversed(corrections):
        direction += step * (weight - _dot_columns(difference, direction) / curvature)
    return direction


class JointMaximum(NamedTuple):
    point: FloatArray
    information: FloatArray  # the diagonal of the information matrix
    is_unbounded: IntArray  # marks the parameters that did not converge


def select_exact_layout(design: RatingDesign, point: FloatArray) -> RatingLayout:
    """Return a layout that cannot overflow within one round of steps from `point`."""
    return select_layout(design, _bound_ability(design, point), [np.float64])


def _bound_ability(design: RatingDesign, point: FloatArray) -> float:
    return float(np.abs(point[: design.person_count]).max() + DENSE_STEP_COUNT * MAX_BFGS_STEP)


def maximize_joint_likelihood(
    layout: RatingLayout,
    initial_point: FloatArray,
    is_free: IntArray,
    equations: csr_array[Any],
    information_matrix: InformationMatrix | None = None,
    precision: float = 0.0,
) -> JointMaximum:
    """Run rounds of BFGS from `initial_point`, which must satisfy `equations`, and recompute the
    information matrix for each round. `precision` is that of normal priors with mean 0."""
    design, point = layout.design, initial_point[:, np.newaxis]
    observed = layout.compute_observed_statistics(layout.to_slots(design.step.astype(np.int8)))

    def compute_gradient(parameters: FloatArray, _: object = None) -> tuple[FloatArray, FloatArray]:
        expected, information = layout.compute_expected_statistics(parameters, layout.is_occupied)
        return observed - expected - precision * parameters, information + precision

    information_matrix = information_matrix or InformationMatrix(
        layout, initial_point, is_free, equations, precision
    )
    dense_limit = compute_dense_ability_limit(design, np.float64)
    for round_index in range(MAX_ROUND_COUNT):
        if isinstance(layout, DenseLayout) and _bound_ability(design, point) > dense_limit:
            layout = SparseLayout(design, np.float64)
        if round_index:
            information_matrix = InformationMatrix(
                layout, point[:, 0], is_free, equations, precision
            )
        derivatives = compute_gradient(point)
        newton_step = information_matrix.solve_newton_step(*derivatives)
        # A long step with negligible gain indicates a maximum at infinity.
        if np.abs(newton_step).max() > 0.3 and np.vdot(newton_step, derivatives[0]) < 1e-4:
            is_unbounded = np.abs(newton_step) > 0.5 * np.abs(newton_step).max()
            break
        max_step_count = DENSE_STEP_COUNT if isinstance(layout, DenseLayout) else SPARSE_STEP_COUNT
        new_point, has_converged = run_bfgs(
            compute_gradient, point, derivatives, information_matrix, TOLERANCE, max_step_count
        )
        point, change = new_point, np.abs(new_point - point)
        is_unbounded = change >= max(0.5 * change.max(), 0.1 * has_converged.all())
        if not is_unbounded.any():
            break
    variance = layout.compute_moments(point).variance * layout.is_occupied
    threshold_information = information_matrix.diagonal[design.element_count :]
    information = np.append(layout.sum_by_element(variance) + precision, threshold_information)
    return JointMaximum(point[:, 0], information, is_unbounded[:, 0])
