"""Counts of each score by rater and item, for the posterior predictive check."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from raterstan.core.likelihood import PredictedCounts
from raterstan.data.ratings.table import Ratings
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    ParameterValues,
    draw_categories,
    factorize_codes,
)


class ScoreCounts:
    """The `PredictiveCounts` of ratings, with one cell per rater, item and score.

    `scores` holds the (category, rating) scores, with NaN for a category that the rating's scale
    lacks. `compute_probabilities` returns an array of that shape. If `is_unpooled`, the overall
    chi-square has separate cells for every rating, and the checks by rater and by item do not pool
    over the other facet.
    """

    def __init__(
        self,
        ratings: Ratings,
        scores: FloatArray,
        compute_probabilities: Callable[[ParameterValues, np.random.Generator], FloatArray],
        is_unpooled: bool = False,
    ) -> None:
        self._compute_probabilities, is_valid = compute_probabilities, ~np.isnan(scores)
        facets = [facet for facet in ["rater", "item"] if facet in ratings.labels]
        rating, score = np.nonzero(is_valid)[1], scores[is_valid].astype(ratings.score.dtype)
        codes, min_score = [ratings.codes[facet][rating] for facet in facets], score.min()
        category = ((score - min_score) // ratings.unit).astype(int)
        (*cell_codes, cell_category), cell = factorize_codes(*codes, category)
        self._cell = np.zeros(scores.shape, int)
        self._cell[is_valid] = cell
        self.cells = pd.DataFrame(
            {x: ratings.labels[x][code] for x, code in zip(facets, cell_codes, strict=True)}
            | {"score": cell_category * ratings.unit + min_score}
            | {"observed": np.bincount(cell, score == ratings.score[rating])}
        )
        self.groupings: Mapping[str, list[str]] = {
            facet: [*(other for other in facets if is_unpooled and other != facet), "score"]
            for facet in facets
        }
        self._observed_index = (
            _compute_flat_index((scores == ratings.score).argmax(axis=0)) if is_unpooled else None
        )

    def predict(self, point: ParameterValues, rng: np.random.Generator) -> PredictedCounts:
        probabilities, cell_count = self._compute_probabilities(point, rng), len(self.cells)
        replicated_index = _compute_flat_index(draw_categories(probabilities.T, rng))
        expected = np.bincount(self._cell.ravel(), probabilities.ravel(), cell_count)
        replicated = np.bincount(self._cell.take(replicated_index), None, cell_count)
        if self._observed_index is None:
            return PredictedCounts(expected, replicated)
        # Over one rating's cells, Pearson's terms sum to the odds against its score.
        chi_squares = [
            (1 / probabilities.take(index).clip(min=1e-100) - 1).sum()
            for index in [self._observed_index, replicated_index]
        ]
        return PredictedCounts(expected, replicated, np.array(chi_squares))


def _compute_flat_index(category: IntArray) -> IntArray:
    """Return the index of each rating's `category` in a flattened (category, rating) array."""
    return category * len(category) + np.arange(len(category))
