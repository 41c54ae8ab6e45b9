"""Statistics of each rater's fit, for the data and for replicates of them."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from raterstan.families.mfrm.data.design import compute_moments
from raterstan.families.mfrm.likelihood.layout import RatingLayout
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    build_indicator_matrix,
    factorize_codes,
    softmax,
)


class RaterStatistic(ABC):
    supports_dense_layout: ClassVar[bool]

    def __init__(self, layout: RatingLayout, raters: slice) -> None:
        self.layout, self.raters = layout, raters

    @abstractmethod
    def __call__(self, point: FloatArray, step: IntArray, is_included: IntArray) -> FloatArray:
        """Return a (statistic, rater, replicate) array, NaN for a rater who has none."""


class MeanSquares(RaterStatistic):
    """Infit and outfit."""

    supports_dense_layout = True

    def __call__(self, point: FloatArray, step: IntArray, is_included: IntArray) -> FloatArray:
        def sum_by_rater(slots: FloatArray) -> FloatArray:
            return self.layout.sum_by_element(slots, self.raters)

        squares, variance = self.layout.compute_moments(point)
        squares -= step
        np.square(squares, out=squares)
        if not (is_complete := is_included.all()):
            squares *= is_included
        observed = sum_by_rater(squares)
        expected = sum_by_rater(variance if is_complete else variance * is_included)
        squares /= variance
        with np.errstate(invalid="ignore"):
            outfit = sum_by_rater(squares) / sum_by_rater(is_included)
            return np.array([observed / expected, outfit])


class SlopeScoreTest(RaterStatistic):
    """The score test of a rater's slope against 1. It is large if the ratings follow the measures
    less closely than expected. Its variance allows for the estimated abilities and severity."""

    supports_dense_layout = False

    def __init__(self, layout: RatingLayout, raters: slice) -> None:
        super().__init__(layout, raters)
        person, rater = layout.design.element[:2]
        (rater, self._person), pair = factorize_codes(rater - raters.start, person)
        self._pairs = build_indicator_matrix(pair, len(rater)).astype(layout.dtype)
        self._raters = build_indicator_matrix(rater, raters.stop - raters.start)

    def __call__(self, point: FloatArray, step: IntArray, is_included: IntArray) -> FloatArray:
        design = self.layout.design
        probabilities = softmax(design.compute_logits(point, self.layout.dtype))
        # The derivative of each step's log probability by the slope
        score = np.log(np.maximum(probabilities, 1e-30))
        score -= (probabilities * score).sum(axis=0)
        weighted, variance = probabilities * score, compute_moments(probabilities).variance
        observed_score = np.take_along_axis(score, step[np.newaxis], axis=0)[0] * is_included
        score_variance = (weighted * score).sum(axis=0) * is_included
        step_covariance = (weighted * design.get_steps(3)).sum(axis=0) * is_included
        information = variance * is_included
        person_information = self.layout.sum_by_person(information)
        sd = self.compute_sd(score_variance, step_covariance, information, person_information)
        return np.array([-(self._raters @ (self._pairs @ observed_score).astype(float)) / sd])

    def compute_sd(
        self,
        score_variance: FloatArray,
        step_covariance: FloatArray,
        information: FloatArray,
        person_information: FloatArray,
    ) -> FloatArray:
        """Return the SD of each rater's score, or NaN if it has none. The first three arguments
        hold, by rating, the score's variance, its covariance with the step, and the step's
        variance. All have a trailing axis of replicates."""
        score_variance, step_covariance, information = (
            (self._pairs @ values).astype(float)
            for values in [score_variance, step_covariance, information]
        )
        person_total = np.maximum(person_information, 1e-12)[self._person]
        other_raters_share = (1 - information / person_total).clip(0)
        severity_information = np.maximum(self._raters @ (information * other_raters_share), 1e-4)
        variance = self._raters @ (score_variance - step_covariance**2 / person_total)
        severity_covariance = self._raters @ (step_covariance * other_raters_share)
        variance -= severity_covariance**2 / severity_information
        return np.sqrt(np.where(variance > 1e-4, variance, np.nan))
