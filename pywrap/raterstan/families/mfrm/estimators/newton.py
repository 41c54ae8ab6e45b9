"""Newton's method under linear equality constraints."""

from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from raterstan.utils.arrays import FloatArray, IntArray

MAX_ITERATION_COUNT = 200
MAX_FACTORIZED_SIZE = 2500  # parameters
MAX_STEP = 2.0  # logits
TOLERANCE = 1e-7  # of the Newton decrement, which is twice the remaining gain in log likelihood
QUADRATURE_NOISE = 1e-7  # relative change in the objective that a new grid can cause
# An information matrix is reused while each step cuts the decrement by at least this factor.
MIN_CONTRACTION = 10.0


class LinearConstraints(NamedTuple):
    """Only the `is_free` parameters move, and `equations @ parameters` keeps its value."""

    is_free: IntArray
    equations: FloatArray


def _standardize(
    information: FloatArray, constraints: LinearConstraints
) -> tuple[FloatArray, FloatArray]:
    """Return the column of scales that give the free parameters unit information, and in those
    units an orthonormal basis of the normals to the constraints."""
    scale = (np.abs(information.diagonal()[constraints.is_free]) + 1e-12)[:, np.newaxis] ** -0.5
    return scale, linalg.orth(constraints.equations[:, constraints.is_free].T * scale)


class ConstrainedCovariance:
    """The inverse of an information matrix, within the constraints, by Cholesky factorization.

    If the matrix is not positive definite, the smallest multiple of its diagonal that makes it so,
    to within a factor of 4, is added.
    """

    def __init__(self, information: FloatArray, constraints: LinearConstraints) -> None:
        self._is_free = is_free = constraints.is_free
        self._scale, normals = _standardize(information, constraints)
        matrix = information[np.ix_(is_free, is_free)]
        matrix *= self._scale
        matrix *= self._scale.T
        matrix += normals @ normals.T  # changes nothing within the constraints
        damping, diagonal = 0.0, matrix.diagonal().copy()
        while True:
            self._cholesky, status = linalg.lapack.dpotrf(matrix.T, lower=True)
            if not status:
                break
            damping = max(4 * damping, 1e-3)
            np.fill_diagonal(matrix, diagonal + damping)
        self._normals = linalg.orth(self._solve_triangular(normals))

    def _solve_triangular(self, columns: FloatArray, transpose: bool = False) -> FloatArray:
        trans: Literal["N", "T"] = "T" if transpose else "N"
        return linalg.solve_triangular(
            self._cholesky, columns, trans, lower=True, check_finite=False
        )

    def multiply(self, gradient: FloatArray) -> FloatArray:
        """Return the Newton step for a gradient, or for each column of gradients."""
        columns = gradient[self._is_free].reshape(len(self._scale), -1)
        whitened = self._solve_triangular(columns * self._scale)
        whitened -= self._normals @ (self._normals.T @ whitened)
        step = np.zeros((len(gradient), columns.shape[1]))
        step[self._is_free] = self._solve_triangular(whitened, transpose=True) * self._scale
        return step.reshape(gradient.shape)

    @cached_property
    def factor(self) -> FloatArray:
        """The matrix whose product with its own transpose is the covariance."""
        inverse = linalg.lapack.dtrtri(self._cholesky, lower=True)[0].T
        inverse -= inverse @ self._normals @ self._normals.T
        inverse *= self._scale
        factor = np.zeros((len(self._is_free), len(inverse)))
        factor[self._is_free] = inverse
        return factor

    @cached_property
    def variance(self) -> FloatArray:
        return np.vecdot(self.factor, self.factor)


class ConjugateGradients:
    """Solves for the Newton steps of a large, sparse matrix without factorizing it."""

    def __init__(self, information: FloatArray, constraints: LinearConstraints) -> None:
        self._information, self._constraints = information, constraints
        self._scale, self._normals = _standardize(information, constraints)
        self._matrix = csr_array(information)[constraints.is_free][:, constraints.is_free]

    @cached_property
    def _fallback(self) -> ConstrainedCovariance:
        return ConstrainedCovariance(self._information, self._constraints)

    def multiply(self, gradient: FloatArray) -> FloatArray:
        scale, is_free = self._scale[:, 0], self._constraints.is_free

        def project(vector: FloatArray) -> FloatArray:
            return vector - self._normals @ (vector @ self._normals)

        def multiply_matrix(vector: FloatArray) -> FloatArray:
            return project(scale * (self._matrix @ (scale * project(vector))))

        operator = LinearOperator(self._matrix.shape, multiply_matrix, dtype=float)
        right_side = project(scale * gradient[is_free])
        solution, status = cg(operator, right_side, rtol=1e-6, maxiter=len(scale))
        step = np.zeros(len(gradient))
        step[is_free] = scale * project(solution)
        # The method can fail where the matrix is not positive definite.
        return self._fallback.multiply(gradient) if status or step @ gradient < 0 else step


def build_solver(
    information: FloatArray, constraints: LinearConstraints
) -> ConstrainedCovariance | ConjugateGradients:
    is_large = len(information) > MAX_FACTORIZED_SIZE
    is_sparse = is_large and np.count_nonzero(information) < 0.1 * information.size
    return (ConjugateGradients if is_sparse else ConstrainedCovariance)(information, constraints)


class Objective(Protocol):
    @property
    def constraints(self) -> LinearConstraints: ...

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        """Return the value and the gradient."""

    def compute_information(self, parameters: FloatArray) -> FloatArray: ...


class NewtonResult(NamedTuple):
    parameters: FloatArray
    converged: bool


def maximize(objective: Objective, initial_parameters: FloatArray) -> NewtonResult:
    """`initial_parameters` must satisfy the objective's constraints."""
    parameters, solver, previous_decrement = initial_parameters, None, 0.0
    value, gradient = objective.evaluate(parameters)
    for _ in range(MAX_ITERATION_COUNT):
        step = None if solver is None else solver.multiply(gradient)
        if step is None or MIN_CONTRACTION * gradient @ step > previous_decrement:
            solver = build_solver(objective.compute_information(parameters), objective.constraints)
            step = solver.multiply(gradient)
        if (previous_decrement := gradient @ step) < TOLERANCE:
            return NewtonResult(parameters + step, True)
        # The last parameter is a log SD, so its steps are kept shorter.
        step /= max(1, np.abs(step).max() / MAX_STEP, abs(step[-1]) / 0.7)
        min_value = value - QUADRATURE_NOISE * (abs(value) + 1)
        while (result := objective.evaluate(parameters + step))[0] < min_value:
            step /= 3
            if np.abs(step).max() < 1e-9:
                return NewtonResult(parameters, False)
        parameters, (value, gradient) = parameters + step, result
    return NewtonResult(parameters, False)
