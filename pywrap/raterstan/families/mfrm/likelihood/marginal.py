"""The marginal log likelihood of a Rasch model, with its gradient and observed information.

Abilities are normal, with mean `regressors @ parameters` and one SD. The parameter vector starts
with the structural parameters and ends with the log of that SD. The information follows Louis's
identity: the expected complete-data information, minus the posterior covariance of the score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import bsr_array, csr_array

from raterstan.families.mfrm.likelihood.quadrature import (
    AbilityQuadrature,
    BlockPosteriors,
    PatternBlock,
)
from raterstan.families.mfrm.likelihood.sufficient_statistics import SufficientStatistics
from raterstan.utils.arrays import FloatArray, IntArray, build_count_matrix, compute_gram_matrix


@dataclass(frozen=True, eq=False)
class ScoreLayout:
    """Sparse maps from a block's cells to its patterns' scores. A slot is one of the structural
    parameters that a pattern depends on."""

    coefficients: csr_array[Any]  # (cell and statistic, parameter)
    summation: csr_array[Any]  # (pattern and slot, cell and statistic): rating counts
    slot_parameter: IntArray  # (pattern, slot); an unused slot has parameter 0 and a score of 0
    degree: int  # of the polynomials that represent a score as a function of ability

    @classmethod
    def from_block(cls, block: PatternBlock, coefficients: csr_array[Any], step_count: int) -> Self:
        rows = (block.cells[:, np.newaxis] * step_count + np.arange(step_count)).ravel()
        coefficients, counts = coefficients[rows], block.counts.tocoo()
        # One entry for each pattern, each of its cells and each of that cell's parameters
        cell_start, entries = coefficients.indptr[::step_count], coefficients.tocoo()
        size = np.diff(cell_start)[counts.col]
        entry = np.arange(size.sum()) + (cell_start[counts.col] + size - size.cumsum()).repeat(size)
        key = counts.row.astype(int).repeat(size) * coefficients.shape[1] + entries.col[entry]
        keys, key_index = np.unique(key, return_inverse=True)
        pattern, parameter = np.divmod(keys, coefficients.shape[1])
        slot = np.arange(len(pattern)) - np.searchsorted(pattern, pattern)
        slot_parameter = np.zeros((len(block.patterns), slot.max(initial=0) + 1), np.int32)
        slot_parameter[pattern, slot] = parameter
        summation = build_count_matrix(
            (pattern * slot_parameter.shape[1] + slot)[key_index],
            entries.row[entry],
            counts.data.repeat(size),
            (slot_parameter.size, len(rows)),
        )
        # More ratings give a narrower posterior, over which a score is more nearly linear.
        degree = int(np.clip(np.ceil(14 / np.sqrt(block.counts.sum(axis=1).mean() + 1)), 3, 8))
        return cls(coefficients, summation, slot_parameter, degree)


class MarginalLikelihood:
    """`regressors` is (pattern, parameter), for the patterns of `quadrature`."""

    def __init__(
        self,
        statistics: SufficientStatistics,
        quadrature: AbilityQuadrature,
        regressors: csr_array[Any],
    ) -> None:
        self.statistics, self.quadrature, self.regressors = statistics, quadrature, regressors
        self.observed = np.zeros(regressors.shape[1])
        self.observed[: statistics.parameter_count] = statistics.sum_by_parameter()
        structural = statistics.coefficients
        shape = structural.shape[0], regressors.shape[1]
        coefficients = csr_array((structural.data, structural.indices, structural.indptr), shape)
        self._layouts = [
            ScoreLayout.from_block(block, coefficients, len(statistics.values))
            for block in quadrature.blocks
        ]
        # An anchored ability is a constant, and not a draw from the population.
        self._population_weight = quadrature.frequency * np.isnan(quadrature.anchors)
        weighted_regressors = _scale_rows(regressors, np.sqrt(self._population_weight))
        self._regressor_gram_matrix = compute_gram_matrix(weighted_regressors)

    def _iterate_blocks(
        self, parameters: FloatArray
    ) -> Iterator[tuple[PatternBlock, ScoreLayout, BlockPosteriors, FloatArray, FloatArray]]:
        """Also yield the (pattern, node) standardized abilities, and the (cell, node) expected
        rating counts."""
        logits = self.statistics.compute_cell_logits(parameters)
        mean, sd = self.regressors @ parameters, np.exp(parameters[-1])
        results = self.quadrature.iterate_posteriors(logits, mean, sd)
        for layout, (block, posteriors) in zip(self._layouts, results, strict=True):
            z = (posteriors.nodes - mean[block.patterns, np.newaxis]) / sd
            frequency = self.quadrature.frequency[block.patterns, np.newaxis]
            yield block, layout, posteriors, z, block.counts.T @ (frequency * posteriors.weights)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        """Return the log likelihood and its gradient."""
        value, gradient = -self.observed @ parameters, -self.observed
        mean_score = np.zeros(len(self._population_weight))
        for block, layout, posteriors, z, counts in self._iterate_blocks(parameters):
            value += self.quadrature.frequency[block.patterns] @ posteriors.log_marginal
            step_counts = np.vecdot(posteriors.probabilities, counts)
            gradient += layout.coefficients.T @ (self.statistics.values @ step_counts).T.ravel()
            weight, weighted_z = self._population_weight[block.patterns], posteriors.weights * z
            mean_score[block.patterns] = weight * weighted_z.sum(axis=1)
            gradient[-1] += weight @ (np.vecdot(weighted_z, z) - 1)
        return float(value), gradient + self.regressors.T @ mean_score / np.exp(parameters[-1])

    def compute_information(self, parameters: FloatArray) -> FloatArray:
        """Return the negative Hessian of the log likelihood."""
        sd, values = np.exp(parameters[-1]), self.statistics.values
        information = np.zeros((len(parameters), len(parameters)))
        _add_matrix(information, self._regressor_gram_matrix / sd**2)
        for block, layout, posteriors, z, counts in self._iterate_blocks(parameters):
            # The (cell, statistic, node) expected statistics, and their covariances in each cell
            expected = values @ posteriors.probabilities.transpose(1, 0, 2)
            step_counts = np.vecdot(posteriors.probabilities, counts).T[:, np.newaxis]
            covariance = (values * step_counts) @ values.T
            covariance -= (expected * counts[:, np.newaxis]) @ expected.mT
            pointer, size = np.arange(len(covariance) + 1), layout.coefficients.shape[0]
            by_cell = bsr_array((covariance, pointer[:-1], pointer), (size, size)).tocsr()
            _add_matrix(information, layout.coefficients.T @ (by_cell @ layout.coefficients))
            if block.anchors is not None:
                continue
            frequency = self.quadrature.frequency[block.patterns]
            regressors = self.regressors[block.patterns]
            weighted_z = posteriors.weights * z
            cross_term = 2 / sd * regressors.T @ (frequency * weighted_z.sum(axis=1))
            information[-1] += cross_term
            information[:, -1] += cross_term
            information[-1, -1] += 2 * frequency @ np.vecdot(weighted_z, z)
            mean_score = _scale_rows(regressors, np.sqrt(frequency * posteriors.variance) / sd**2)
            linear, nonlinear = _expand_scores(layout, posteriors, expected, z, frequency)
            _add_matrix(information, -compute_gram_matrix(linear + mean_score))
            _add_matrix(information, -compute_gram_matrix(nonlinear))
        return information


def _expand_scores(
    layout: ScoreLayout,
    posteriors: BlockPosteriors,
    expected: FloatArray,
    z: FloatArray,
    frequency: IntArray,
) -> tuple[csr_array[Any], csr_array[Any]]:
    """Return the polynomial coefficients of the scores for the structural parameters and the log
    SD, times the root of `frequency`: those of degree 1 by pattern, and the rest stacked."""
    pattern_count, parameter_count = len(z), layout.coefficients.shape[1]
    weights = posteriors.compute_polynomial_weights(layout.degree)
    scores = layout.summation @ expected.reshape(-1, z.shape[1])
    structural = weights @ scores.reshape(pattern_count, -1, z.shape[1]).mT
    data = np.concatenate([structural, weights @ z[..., np.newaxis] ** 2], axis=2)
    data *= np.sqrt(frequency)[:, np.newaxis, np.newaxis]
    columns = np.pad(layout.slot_parameter, [(0, 0), (0, 1)], constant_values=parameter_count - 1)

    def build_sparse_matrix(rows: FloatArray) -> csr_array[Any]:
        indices = np.broadcast_to(columns[:, np.newaxis], rows.shape).ravel()
        pointer = np.arange(0, rows.size + 1, rows.shape[2])
        return csr_array((rows.ravel(), indices, pointer), (len(pointer) - 1, parameter_count))

    return build_sparse_matrix(data[:, :1]), build_sparse_matrix(data[:, 1:])


def _scale_rows(matrix: csr_array[Any], factor: FloatArray) -> csr_array[Any]:
    data = matrix.data * factor.repeat(np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _add_matrix(total: FloatArray, matrix: Any) -> None:
    """Add a dense matrix, or a sparse one without duplicate entries, to `total` in place."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        total[entries.row, entries.col] += entries.data
    else:
        total += matrix
