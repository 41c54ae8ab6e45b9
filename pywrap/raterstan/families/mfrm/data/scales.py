"""Rating scales: each one's scores, and the step (category index) of each score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.errors import DataError

MAX_CATEGORY_COUNT = 101


@dataclass(frozen=True)
class RatingScales:
    """One entry per category, by scale and then by score."""

    labels: pd.Index  # of the scales
    scale: IntArray
    score: FloatArray
    step: IntArray  # from 0 in each scale
    unit: float  # of the scores

    @classmethod
    def from_scores(
        cls, labels: pd.Index, scale: IntArray, score: FloatArray, keeps_gaps: bool, unit: float
    ) -> Self:
        """Create a category for each pair of `scale` and `score`. Every scale must occur."""
        (scale, offset), _ = factorize_codes(scale, ((score - score.min()) // unit).astype(int))
        position = offset if keeps_gaps else np.arange(len(scale))
        step = position - position[np.searchsorted(scale, scale)]
        if step.max() >= MAX_CATEGORY_COUNT:
            raise DataError(
                f"A scale has {step.max() + 1:,} categories; the limit is {MAX_CATEGORY_COUNT}. "
                "Check that the score column holds ratings, or group its values into bands."
            )
        return cls(labels, scale, offset * unit + score.min(), step, unit)

    def find_steps(self, scale: IntArray, score: FloatArray) -> IntArray:
        """Return the step of each score. An unobserved score gets that of the next lower category,
        or else of the lowest."""
        offset = ((score - score.min()) // self.unit).astype(int)
        (scale, offset), inverse_index = factorize_codes(scale, offset)
        keys = (self.scale << 32) + self.score
        queries = (scale << 32) + offset * self.unit + score.min()
        category = np.searchsorted(keys, queries, side="right") - 1
        lowest = np.flatnonzero(self.step == 0)[scale]
        return self.step[np.maximum(category, lowest)][inverse_index]

    def build_score_matrix(self) -> FloatArray:
        """Return a (step, scale) array of scores, NaN where a scale lacks the step."""
        scores = np.full((self.step.max() + 1, len(self.labels)), np.nan)
        scores[self.step, self.scale] = self.score
        return scores

    def format_suffix(self, scale: int) -> str:
        """Return " on LABEL" for a message, if there are several scales."""
        return f" on {self.labels[scale]}" if len(self.labels) > 1 else ""

    def build_index(self, scale: IntArray, score: FloatArray) -> pd.Index:
        """Label categories by their score, and by their scale if there are several."""
        scores = pd.Index(score, name="score")
        has_several = len(self.labels) > 1
        return pd.MultiIndex.from_arrays([self.labels[scale], scores]) if has_several else scores

    @property
    def threshold_scale(self) -> IntArray:
        return self.scale[self.step > 0]

    def build_threshold_index(self) -> pd.Index:
        """Label each threshold by the category above it."""
        return self.build_index(self.threshold_scale, self.score[self.step > 0])
