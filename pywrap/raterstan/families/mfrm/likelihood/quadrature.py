"""Integration over the persons' abilities, by the trapezoid rule on adaptive grids.

Persons with the same cells and the same total have the same likelihood, and form one pattern.
Patterns with similar rating counts and mean scores form a block, which has its own grid. The grid
follows the location and the curvature of the block's posteriors, so its spacing shrinks as the
ratings per person grow. Unlike Gauss-Hermite nodes, it also suits the one-sided posterior of an
extreme total, and it lets a block evaluate each cell once per node.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    build_count_matrix,
    factorize_codes,
    factorize_rows,
    split_by_size,
)

MAX_BLOCK_SIZE = 200_000  # ratings times categories
MAX_ANCHORED_BLOCK_SIZE = 200  # patterns; each needs a separate node
# In posterior SDs. The relative error of the trapezoid rule is about exp(-2 pi^2 / spacing^2).
TARGET_SPACING, MAX_SPACING = 1.0, 1.2
# Log posterior density at the ends of a grid, relative to the mode
TARGET_TAIL, MAX_TAIL = -19.0, -15.0


@dataclass(frozen=True, eq=False)
class BlockPosteriors:
    """The posteriors of one block's patterns."""

    nodes: FloatArray
    weights: FloatArray  # (pattern, node); each row sums to 1
    log_marginal: FloatArray  # of each pattern, without the terms that are linear in its statistics
    probabilities: FloatArray  # (step, cell, node)

    @cached_property
    def mean(self) -> FloatArray:
        return self.weights @ self.nodes

    @cached_property
    def variance(self) -> FloatArray:
        return np.vecdot(self.weights, np.square(self.nodes - self.mean[:, np.newaxis]))

    def compute_polynomial_weights(self, degree: int) -> FloatArray:
        """Return (pattern, degree, node) weights for the orthonormal polynomials of each posterior.

        Applied to a function's values at the nodes, they give its coefficients of degree 1 to
        `degree`. The posterior covariance of two functions is the dot product of these.
        """
        deviation = self.nodes - self.mean[:, np.newaxis]
        result = np.empty((len(deviation), degree, len(self.nodes)))
        previous, current = np.ones_like(deviation), deviation
        for index in range(degree):
            weighted = self.weights * current
            norm = np.sqrt(np.vecdot(weighted, current))[:, np.newaxis] + 1e-12
            np.divide(weighted, norm, out=result[:, index])
            if index + 1 < degree:
                current = current / norm
                following = deviation * current
                following -= np.vecdot(result[:, index], following)[:, np.newaxis] * current
                following -= norm * previous
                previous, current = current, following
        return result


@dataclass(eq=False)
class PatternBlock:
    patterns: IntArray
    cells: IntArray  # the cells that occur in these patterns
    counts: csr_array[Any]  # (pattern, cell of this block): ratings
    total: FloatArray  # each pattern's sum of slope times step
    anchors: FloatArray | None  # each pattern's ability, if it is fixed
    nodes: FloatArray | None = None  # the grid that the last evaluation proposed

    def compute_posteriors(
        self, logits: FloatArray, slope: FloatArray, prior_mean: FloatArray, prior_sd: float
    ) -> BlockPosteriors:
        """Integrate over ability. `logits` is (step, cell), at ability 0; `slope` is by cell, and
        `prior_mean` by pattern."""
        if self.anchors is not None:
            log_likelihood, probabilities = self._evaluate(logits, slope, self.anchors)
            weights = np.eye(len(self.anchors))
            return BlockPosteriors(self.anchors, weights, log_likelihood.diagonal(), probabilities)
        if self.nodes is None:
            self.nodes = prior_mean.mean() + prior_sd * np.linspace(-7, 7, 21)
        is_accurate = False
        while not is_accurate:
            nodes = self.nodes
            log_density, probabilities = self._evaluate(logits, slope, nodes)
            log_density -= np.square(nodes - prior_mean[:, np.newaxis]) / (2 * prior_sd**2)
            maximum = log_density.max(axis=1)
            log_density -= maximum[:, np.newaxis]
            self.nodes, is_accurate = _adapt_grid(nodes, log_density)
        weights = np.exp(log_density, out=log_density)
        mass = weights.sum(axis=1)
        weights /= mass[:, np.newaxis]
        scale = (nodes[1] - nodes[0]) / (prior_sd * np.sqrt(2 * np.pi))
        return BlockPosteriors(nodes, weights, maximum + np.log(mass * scale), probabilities)

    def _evaluate(
        self, logits: FloatArray, slope: FloatArray, nodes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (pattern, node) log likelihood, and the (step, cell, node) probabilities."""
        odds = np.arange(len(logits))[:, np.newaxis, np.newaxis] * nodes + logits[..., np.newaxis]
        odds *= slope[:, np.newaxis]
        maximum = odds.max(axis=0)
        odds -= maximum
        normalizer = np.exp(odds, out=odds).sum(axis=0)
        odds /= normalizer
        return np.outer(self.total, nodes) - self.counts @ (maximum + np.log(normalizer)), odds


def _adapt_grid(nodes: FloatArray, log_density: FloatArray) -> tuple[FloatArray, bool]:
    """Return a grid for these (pattern, node) log densities, whose row maxima are 0, and whether
    `nodes` was already accurate."""
    spacing, envelope = nodes[1] - nodes[0], log_density.max(axis=0)
    # A logistic curve changes over about one logit, however wide the posterior is.
    min_sd = min(spacing / np.sqrt(-np.diff(log_density, 2).min()), 1.0)
    is_covered = envelope[[0, -1]] < MAX_TAIL
    margin = np.where(is_covered, spacing, (nodes[-1] - nodes[0]) / 2)
    lower, upper = nodes[envelope > TARGET_TAIL][[0, -1]] + margin * [-1, 1]
    node_count = int(np.ceil((upper - lower) / (TARGET_SPACING * min_sd))) + 1
    is_accurate = bool(is_covered.all() and spacing <= MAX_SPACING * min_sd)
    return np.linspace(lower, upper, max(node_count, 9)), is_accurate


class AbilityQuadrature:
    """The patterns and blocks of a design.

    A person without ratings keeps the prior. `anchors` is each person's fixed ability, or NaN.
    Persons with different `group` codes never share a pattern.
    """

    def __init__(
        self,
        design: RatingDesign,
        anchors: FloatArray,
        rater_slope: FloatArray | None = None,
        group: IntArray | None = None,
    ) -> None:
        person_count, cell_count = design.person_count, len(design.cell_scale)
        rater = design.cell_codes[0] - design.person_count  # of each cell
        self.cell_slope = np.ones(cell_count) if rater_slope is None else rater_slope[rater]
        counts = build_count_matrix(design.person, design.cell, 1, (person_count, cell_count))
        weighted_step = design.step * self.cell_slope[design.cell]
        total = np.bincount(design.person, weighted_step, design.person_count)
        keys = [total, anchors] if group is None else [total, anchors, group]
        codes = (np.unique(key, return_inverse=True)[1] for key in keys)
        self.pattern = factorize_codes(factorize_rows(counts)[1], *codes)[1]  # of each person
        _, self.representative, self.frequency = np.unique(
            self.pattern, return_index=True, return_counts=True
        )
        self.anchors = anchors[self.representative]
        counts, total = counts[self.representative], total[self.representative]
        self.blocks = []
        for patterns in self._partition(counts.sum(axis=1), total, len(design.has_category)):
            rows, block_anchors = counts[patterns], self.anchors[patterns]
            cells = np.flatnonzero(np.bincount(rows.indices))
            fixed_abilities = None if np.isnan(block_anchors[0]) else block_anchors
            block = PatternBlock(patterns, cells, rows[:, cells], total[patterns], fixed_abilities)
            self.blocks.append(block)

    def _partition(
        self, rating_count: FloatArray, total: FloatArray, step_count: int
    ) -> Iterator[IntArray]:
        """Yield the patterns of each block."""
        size = np.maximum(rating_count, 1)
        order = np.lexsort((total / size, np.log2(size).astype(int)))
        is_anchored = ~np.isnan(self.anchors[order])
        free, anchored = order[~is_anchored], order[is_anchored]
        for rows in split_by_size(size[free].astype(int), MAX_BLOCK_SIZE // step_count):
            yield free[rows]
        for start in range(0, len(anchored), MAX_ANCHORED_BLOCK_SIZE):
            yield anchored[start : start + MAX_ANCHORED_BLOCK_SIZE]

    def iterate_posteriors(
        self, logits: FloatArray, prior_mean: FloatArray | float, prior_sd: float
    ) -> Iterator[tuple[PatternBlock, BlockPosteriors]]:
        """`logits` is (step, cell), at ability 0 and slope 1. `prior_mean` is by pattern."""
        prior_mean = np.broadcast_to(prior_mean, len(self.frequency))
        for block in self.blocks:
            arguments = logits[:, block.cells], self.cell_slope[block.cells]
            yield block, block.compute_posteriors(*arguments, prior_mean[block.patterns], prior_sd)
