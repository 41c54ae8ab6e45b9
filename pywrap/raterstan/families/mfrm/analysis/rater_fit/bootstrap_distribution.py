"""Critical values and p-values from bootstrap replicates."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from raterstan.utils.arrays import FloatArray, IntArray

type Tail = Literal["upper", "lower", "both"]


@dataclass(frozen=True)
class BootstrapDistribution:
    """Replicates are (statistic, rater, replicate), and NaN where a rater has no statistic.
    Other arrays are (statistic, rater)."""

    replicates: FloatArray

    @cached_property
    def _replicate_count(self) -> IntArray:
        return (~np.isnan(self.replicates)).sum(axis=-1)

    def compute_limits(self, tail: float, interpolate: bool) -> tuple[FloatArray, FloatArray]:
        """Return the critical values. Unless interpolated, a value lies beyond one exactly when its
        one-sided p is at most `tail`."""
        if interpolate:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                lower, upper = np.nanquantile(self.replicates, [tail, 1 - tail], axis=-1)
            return lower, upper
        rank = np.floor(tail * (self._replicate_count + 1) + 1e-9).astype(int)[..., np.newaxis]
        lower, upper = (
            sign * np.take_along_axis(np.sort(sign * self.replicates), rank - 1, axis=-1)[..., 0]
            for sign in [1, -1]
        )
        return np.where(rank[..., 0], lower, np.nan), np.where(rank[..., 0], upper, np.nan)

    def compute_upper_p(self, observed: FloatArray) -> FloatArray:
        return self._compute_p(self.replicates >= observed[..., np.newaxis], observed)

    def compute_two_sided_p(self, observed: FloatArray) -> FloatArray:
        below = self._compute_p(self.replicates <= observed[..., np.newaxis], observed)
        return np.minimum(2 * np.minimum(below, self.compute_upper_p(observed)), 1)

    def _compute_p(self, is_beyond: IntArray, observed: FloatArray) -> FloatArray:
        p = (1 + is_beyond.sum(axis=-1)) / (1 + self._replicate_count)
        return np.where(np.isnan(observed), np.nan, p)

    def compute_adjusted_p(
        self, observed: FloatArray, tails: Sequence[Tail] = ("upper",)
    ) -> FloatArray:
        """Return each rater's max-T p-value: the probability that, if all raters fit, any of their
        standardized statistics is as extreme as this rater's most extreme. `tails` gives the
        direction that counts as extreme, for each statistic or for all."""
        pooled = np.dstack([observed, self.replicates])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            centered = pooled - np.nanmean(pooled, axis=-1, keepdims=True)
            tail = np.reshape(tails, (-1, 1, 1))
            centered = np.where(tail == "lower", -centered, centered)
            centered = np.where(tail == "both", np.abs(centered), centered)
            max_z = np.nanmax(centered / np.nanstd(pooled, axis=-1, keepdims=True), axis=0)
            exceedance_count = (np.nanmax(max_z[:, 1:], axis=0) >= max_z[:, :1]).sum(axis=1)
        p = (1 + exceedance_count) / max_z.shape[1]
        return np.where(np.isnan(max_z[:, 0]), np.nan, p)

    def compute_exceedance_rate(self, lower: FloatArray, upper: FloatArray) -> FloatArray:
        """Return each rater's proportion of replicates with a statistic at or beyond the limits."""
        low, high = lower[..., np.newaxis], upper[..., np.newaxis]
        is_beyond = (self.replicates <= low) | (self.replicates >= high)
        return is_beyond.any(axis=0).mean(axis=-1)
