"""The information matrix of the joint likelihood, and Newton steps from it."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, minres

from raterstan.families.mfrm.likelihood.layout import RatingLayout
from raterstan.utils.arrays import FloatArray, IntArray

MAX_DENSE_SIZE = 1500  # nonperson parameters; a larger system is solved iteratively
MIN_EIGENVALUE = 1e-11  # of the standardized information matrix; a smaller one counts as 0


def compute_information_blocks(
    layout: RatingLayout, point: FloatArray
) -> tuple[FloatArray, Any, Any]:
    """Return the information matrix in three parts: the persons' diagonal, the block between the
    persons and the other parameters, and the block among those. The blocks may be sparse.
    Paired persons have no diagonal block, so the last part is then the whole matrix."""
    design, sums = layout.design, layout.compute_covariances(point)
    step_count, scale_count = design.has_category.shape
    eliminated_count = 0 if design.pairs_persons else design.person_count
    elements: Any = design.cell_elements[:, eliminated_count:]
    thresholds: Any = design.threshold_incidence[:, eliminated_count:]
    cells = np.arange(len(design.cell_scale))
    category = np.arange(step_count * scale_count).reshape(step_count, scale_count)
    coordinates = np.tile(cells, step_count), category[:, design.cell_scale].ravel()
    shape = len(cells), category.size
    cell_category: Any = csr_array((sums.step_cell.ravel(), coordinates), shape)
    rows, columns = np.broadcast_arrays(category.T[:, :, np.newaxis], category.T[:, np.newaxis])
    category_pairs: Any = csr_array((sums.category_pairs.ravel(), (rows.ravel(), columns.ravel())))
    if elements.shape[1] * max(shape) < 200_000:  # avoids SciPy's overhead
        elements, thresholds, cell_category, category_pairs = (
            x.toarray() for x in [elements, thresholds, cell_category, category_pairs]
        )
    cross_block = elements.T @ cell_category @ thresholds
    structural = (
        elements.T * sums.person_cell.sum(axis=0) @ elements
        + thresholds.T @ category_pairs @ thresholds
    )
    coupling = -(sums.person_cell @ elements + sums.person_category @ thresholds)
    diagonal, structural = sums.person_cell.sum(axis=1), structural + cross_block + cross_block.T
    if not design.pairs_persons:
        return diagonal, coupling, structural
    selection = sparse.eye_array(design.size, design.person_count, format="csr")
    half = selection @ (csr_array(coupling) + sparse.diags_array(diagonal / 2) @ selection.T)
    return np.zeros(0), np.zeros((0, design.size)), csr_array(structural) + half + half.T


class InformationMatrix:
    """Solves for Newton steps by the Schur complement of the persons' diagonal block.

    Steps move only the `is_free` parameters, and preserve `equations @ point`. Directions that
    neither the data nor the equations determine get no step."""

    def __init__(
        self,
        layout: RatingLayout,
        point: FloatArray,
        is_free: IntArray,
        equations: csr_array[Any],
        precision: float = 0.0,
    ) -> None:
        person_diagonal, coupling, structural = compute_information_blocks(layout, point)
        self._person_count = person_count = len(person_diagonal)
        self.diagonal = np.append(person_diagonal, structural.diagonal()) + precision
        variance = is_free / np.maximum(self.diagonal, 1e-12)
        self._variance = variance[:person_count, np.newaxis]
        # The structural parameters, then the Lagrange multipliers, are scaled to unit information.
        equation_variance = equations**2 @ variance
        multiplier_variance = (equation_variance > 0) / np.maximum(equation_variance, 1e-300)
        scale = np.append(variance[person_count:], multiplier_variance) ** 0.5
        self._scale = scale[:, np.newaxis]
        person_equations = equations[:, :person_count]
        structural_equations = equations[:, person_count:]
        self._is_constrained = np.isin(np.arange(person_count), person_equations.indices)

        self._coupling: Any
        if not isinstance(coupling, np.ndarray) and coupling.nnz < 0.1 * np.prod(coupling.shape):
            blocks = [csr_array(coupling), csr_array(person_equations.T)]
            self._coupling = sparse.hstack(blocks, "csr")
        else:
            self._coupling = np.hstack([_to_dense(coupling), person_equations.T.toarray()])
        self._inverse = None
        if len(scale) > MAX_DENSE_SIZE:
            structural = structural + precision * sparse.eye_array(structural.shape[0])
            self._structural_block = sparse.block_array(
                [[structural, structural_equations.T], [structural_equations, None]], format="csr"
            )
            return
        structural = _to_dense(structural) + precision * np.eye(structural.shape[0])
        rows = structural_equations.toarray()
        block = np.block([[structural, rows.T], [rows, np.zeros((len(rows), len(rows)))]])
        schur_complement = block - _to_dense(self._coupling.T @ (self._coupling * self._variance))
        eigenvalues, eigenvectors = np.linalg.eigh(schur_complement * scale * self._scale)
        is_nonzero = np.abs(eigenvalues) > MIN_EIGENVALUE
        basis = eigenvectors[:, is_nonzero]
        self._inverse = basis / eigenvalues[is_nonzero] @ basis.T
        self._null_space = eigenvectors[:, ~is_nonzero]

    def _multiply_schur_complement(self, x: FloatArray) -> FloatArray:
        x = x.reshape(-1, 1) * self._scale
        person_term = self._coupling.T @ (self._coupling @ x * self._variance)
        return (self._structural_block @ x - person_term) * self._scale

    def _solve_iteratively(self, right_side: FloatArray, tolerance: float) -> FloatArray:
        shape = self._structural_block.shape
        matrix = LinearOperator(shape, self._multiply_schur_complement, dtype=float)
        return np.column_stack([minres(matrix, x, rtol=tolerance)[0] for x in right_side.T])

    def _back_substitute(self, person_step: FloatArray, structural_step: FloatArray) -> FloatArray:
        """Return the step of every parameter, from the solution of the Schur complement."""
        structural_step = structural_step * self._scale
        person_step = person_step - self._coupling @ structural_step * self._variance
        return np.vstack([person_step, structural_step[: len(self.diagonal) - self._person_count]])

    def solve_newton_step(self, gradient: FloatArray, person_information: FloatArray) -> FloatArray:
        """Return one step per column of `gradient`. The persons' information changes fastest
        between points, so its current value, `person_information`, replaces the stored one."""
        person_step = gradient[: self._person_count] * self._variance
        right_side = -(self._coupling.T @ person_step)
        right_side[: len(gradient) - self._person_count] += gradient[self._person_count :]
        right_side *= self._scale
        if self._inverse is None:
            structural_step = self._solve_iteratively(right_side, 1e-7)
        else:
            structural_step = self._inverse @ right_side
        ratio = np.maximum(person_information[: self._person_count] * self._variance, 0.05)
        ratio[self._is_constrained] = 1
        return self._back_substitute(person_step / ratio, structural_step)

    def find_null_direction(self) -> FloatArray:
        """Return a direction in which the likelihood is flat and the equations hold, or zeros."""
        probe = np.random.default_rng(0).standard_normal(self._scale.shape) * (self._scale > 0)
        if self._inverse is None:
            product = self._multiply_schur_complement(probe)
            null_component = probe - self._solve_iteratively(product, 1e-13)
        else:
            null_component = self._null_space @ (self._null_space.T @ probe)
        direction = self._back_substitute(np.zeros((self._person_count, 1)), null_component)[:, 0]
        return direction * (np.abs(direction * self.diagonal**0.5).max() > 1e-4)


def _to_dense(matrix: Any) -> FloatArray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
