"""A normal approximation to the posterior. It only preconditions the sampler, so its error does
not affect the estimates."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from raterstan.families.rim.data.model_data import Comparisons
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.concurrency import limit_blas_threads

ITERATION_COUNT = 30
MAX_STEP = 1.5  # logits


class NormalApproximation(NamedTuple):
    """A statement's value is its utility plus its trait's mean. The traits are expressed in a
    basis of the sum-to-zero subspace, along the principal axes of their covariance matrix."""

    variances: FloatArray  # along those axes
    stan_data: dict[str, FloatArray]


@limit_blas_threads()
def approximate_posterior(
    comparisons: Comparisons, trait: IntArray, utility_sd: float, mean_sd: float
) -> NormalApproximation:
    """Run EM, with one Newton step per iteration for the statements and one for the persons."""
    person, winner, loser, weight = comparisons
    person_count, trait_count, statement_count = person.max() + 1, trait.max() + 1, len(trait)
    basis = helmert(trait_count).T
    averaging = (trait == np.arange(trait_count)[:, None]) / np.bincount(trait)[:, None]
    to_utility, to_mean = np.eye(statement_count) - averaging[trait], basis.T @ averaging
    # The prior precision of the values. Its last term fixes their otherwise free common origin.
    prior = to_utility / utility_sd**2 + to_mean.T @ to_mean / mean_sd**2 + 1 / statement_count
    by_person = _Contrasts(person, trait[winner], trait[loser], person_count, trait_count)
    by_statement = _Contrasts(np.zeros_like(person), winner, loser, 1, statement_count)
    mode, value = np.zeros((person_count, trait_count - 1)), np.zeros(statement_count)
    covariance = np.eye(trait_count - 1) / 2

    def compute_derivatives(contrasts: _Contrasts) -> tuple[FloatArray, FloatArray]:
        # 1 minus the probability of the observed choice
        residual = expit(-by_person.apply(mode @ basis.T) - by_statement.apply(value))
        return contrasts.sum_derivatives(weight * residual, weight * residual * (1 - residual))

    for _ in range(ITERATION_COUNT):
        (gradient,), (curvature,) = compute_derivatives(by_statement)
        value += _limit_steps(np.linalg.solve(curvature + prior, gradient - prior @ value))
        gradients, curvatures = compute_derivatives(by_person)
        information, precision = basis.T @ curvatures @ basis, np.linalg.inv(covariance)
        error_covariances = np.linalg.inv(information + precision)
        gradients = gradients @ basis - mode @ precision
        mode += _limit_steps(np.einsum("nij,nj->ni", error_covariances, gradients))
        value += (basis @ mode.mean(axis=0))[trait]
        mode -= mode.mean(axis=0)
        covariance = mode.T @ mode / person_count + error_covariances.mean(axis=0)

    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1], axes[:, ::-1]
    mean_information = axes.T @ information.mean(axis=0) @ axes
    value_basis = helmert(statement_count).T
    eigenvalues, eigenvectors = np.linalg.eigh(value_basis.T @ (curvature + prior) @ value_basis)
    stan_data = {
        "basis": basis @ axes,
        "information": (mean_information + mean_information.T) / 2,
        # Each person's posterior precision times their mode
        "evidence": mode @ axes @ (mean_information + np.diag(1 / variances)),
        "value_axes": value_basis @ eigenvectors / np.sqrt(eigenvalues),  # 1 posterior SD in length
        "value_guess": value,
    }
    return NormalApproximation(variances, stan_data)


def _limit_steps(steps: FloatArray) -> FloatArray:
    lengths = np.abs(steps).max(axis=-1, keepdims=True, initial=0)
    return steps / np.maximum(lengths / MAX_STEP, 1)


class _Contrasts:
    """Each comparison's winner-minus-loser contrast within one row of a parameter matrix, such as
    the (person, trait) matrix."""

    def __init__(
        self, row: IntArray, winner: IntArray, loser: IntArray, row_count: int, size: int
    ) -> None:
        self._winner, self._loser = row * size + winner, row * size + loser
        self._cell, self._shape = self._winner * size + loser, (row_count, size, size)

    def apply(self, parameters: FloatArray) -> FloatArray:
        return parameters.ravel()[self._winner] - parameters.ravel()[self._loser]

    def sum_derivatives(
        self, gradient: FloatArray, curvature: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's gradient and negative Hessian, given those of each comparison."""
        gradients, curvatures = (
            np.bincount(self._cell, x, np.prod(self._shape)).reshape(self._shape)
            for x in [gradient, curvature]
        )
        curvatures = curvatures + curvatures.swapaxes(1, 2)
        diagonals = curvatures.sum(axis=2)[..., None] * np.eye(self._shape[1])
        return gradients.sum(axis=2) - gradients.sum(axis=1), diagonals - curvatures
