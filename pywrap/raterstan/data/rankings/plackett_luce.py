"""The Plackett-Luce probability of complete and partial rankings.

A position is 0 for the least preferred statement of a block, and increases with preference.
"""

from typing import Any, NamedTuple

import numpy as np

from raterstan.utils.arrays import FloatArray, IntArray


class RankingFormat(NamedTuple):
    """Which positions of a block are ranked. A complete ranking has only top positions."""

    bottom_count: int
    unranked_count: int
    top_count: int

    @property
    def size(self) -> int:
        return self.bottom_count + self.unranked_count + self.top_count

    @property
    def unranked_positions(self) -> slice:
        return slice(self.bottom_count, self.bottom_count + self.unranked_count)

    def is_ranked(self, position: int) -> bool:
        return not self.bottom_count <= position < self.bottom_count + self.unranked_count


def compute_log_probability(log_odds: FloatArray, ranking_format: RankingFormat) -> FloatArray:
    """Return each ranking's log probability. Axis 0 of `log_odds` is the position."""
    total = np.zeros(log_odds.shape[1:], log_odds.dtype)
    log_sum = log_odds[0]  # of the odds at all lower positions
    for position in range(1, ranking_format.size):
        if position == ranking_format.bottom_count:
            total += _compute_log_precedence(log_odds[ranking_format.unranked_positions] - log_sum)
        negative_log_probability = _compute_softplus(log_sum - log_odds[position])
        if ranking_format.is_ranked(position):
            total -= negative_log_probability
        log_sum = log_odds[position] + negative_log_probability
    return total


def _compute_softplus(x: FloatArray) -> FloatArray:
    """Return log(1 + exp(x)), several times faster than np.logaddexp."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _compute_log_precedence(log_odds: FloatArray) -> FloatArray:
    """Return the log probability that the statements on axis 0 all precede, in any order, a set of
    statements whose odds sum to 1."""
    odds = np.exp(log_odds.clip(-150, 150), dtype=float)
    probabilities: list[Any] = [1]  # indexed by the bit mask of a subset
    for subset in range(1, 2 ** len(odds)):
        members = [i for i in range(len(odds)) if subset >> i & 1]
        numerator = sum(odds[i] * probabilities[subset - 2**i] for i in members)
        probabilities.append(numerator / (1 + sum(odds[i] for i in members)))
    return np.log(np.maximum(probabilities[-1], np.finfo(float).tiny))


def draw_ranks(log_odds: FloatArray, ranking: IntArray, rng: np.random.Generator) -> IntArray:
    """Draw each entry's rank within its `ranking`, by sorting the log odds plus Gumbel noise."""
    order = np.lexsort((-log_odds - rng.gumbel(size=len(log_odds)), ranking))
    return np.argsort(order) - np.searchsorted(ranking[order], ranking) + 1
