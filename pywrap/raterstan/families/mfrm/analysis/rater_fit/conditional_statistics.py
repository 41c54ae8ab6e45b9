"""Raters' fit statistics given the persons' totals, for the data and for refitted replicates.

A refit shifts the structural parameters, and the abilities shift with them to keep the expected
totals. The effect of those shifts on the conditional expectations is taken to first order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from raterstan.families.mfrm.analysis.rater_fit.null_models import StatisticName
from raterstan.families.mfrm.analysis.rater_fit.statistics import SlopeScoreTest
from raterstan.families.mfrm.likelihood.conditional_calibration import ConditionalCalibration
from raterstan.families.mfrm.likelihood.layout import SparseLayout
from raterstan.families.mfrm.likelihood.sufficient_statistics import SufficientStatistics
from raterstan.utils.arrays import FloatArray, IntArray, build_count_matrix, build_indicator_matrix

# A function of (rating, replicate) values and a refit's (parameter and person, replicate) shifts
type ShiftedStatistic = Callable[[FloatArray, FloatArray], FloatArray]


class ConditionalStatistics:
    def __init__(self, calibration: ConditionalCalibration) -> None:
        self.calibration = calibration
        rater_count = len(calibration.problem.ratings.labels["rater"])
        self.layout = SparseLayout(calibration.design, np.float32)
        self._statistics = SufficientStatistics(calibration.design)
        self._raters = build_indicator_matrix(calibration.get_codes("rater"), rater_count)
        self._mean_shift = self._differentiate(calibration.design.get_steps(2))
        self._ability_shift = self._compute_ability_shift()
        self._functions: dict[StatisticName, ShiftedStatistic] = {}

    def compute(self, statistic: StatisticName, step: IntArray, shift: FloatArray) -> FloatArray:
        """Return the (statistic, rater, replicate) array for (rating, replicate) steps, after a
        (structural parameter, replicate) shift."""
        if statistic not in self._functions:
            build = self._build_slope if statistic == "slope" else self._build_mean_squares
            self._functions[statistic] = build()
        return self._functions[statistic](step, np.vstack([shift, self._ability_shift @ shift]))

    def _differentiate(self, values: FloatArray) -> csr_array[Any]:
        """For a (step, rating) function of each rating, return the matrix that gives the changes
        in its conditional means from those in the structural parameters and the abilities."""
        calibration, design = self.calibration, self.calibration.design
        centered = values - (calibration.probabilities * values).sum(axis=0)
        covariance = self._statistics.values @ (calibration.probabilities * centered)
        covariance *= calibration.weight / calibration.moments.variance
        step_count, rating_count = covariance.shape
        columns = design.cell[:, np.newaxis] * step_count + np.arange(step_count)
        by_statistic = csr_array(
            (-covariance.T.ravel(), columns.ravel(), np.arange(rating_count + 1) * step_count),
            (rating_count, self._statistics.coefficients.shape[0]),
        )
        shape = rating_count, design.person_count
        by_person = build_count_matrix(np.arange(rating_count), design.person, covariance[0], shape)
        blocks = [by_statistic @ self._statistics.coefficients, by_person]
        return csr_array(sparse.hstack(blocks, format="csr", dtype=np.float32))

    def _compute_ability_shift(self) -> csr_array[Any]:
        """Return the matrix that gives the changes in ability that keep the expected totals."""
        design = self.calibration.design
        weight = -1 / self.calibration.person_weight[design.person]
        shape = design.person_count, len(weight)
        persons = build_count_matrix(design.person, np.arange(len(weight)), weight, shape)
        shift = persons @ self._mean_shift[:, : self._statistics.parameter_count]
        return shift.astype(np.float32)

    def _build_ratios(
        self, center: FloatArray, weights: list[FloatArray], expected: list[FloatArray]
    ) -> ShiftedStatistic:
        """Return a function of deviations from `center`, and of shifts. For each pair of `weights`
        and `expected`, it gives each rater's weighted sum of squares over the sum of `expected`."""
        rater = self.calibration.get_codes("rater")
        rows = [
            self._raters * (weight / np.maximum(self._raters @ values, 1e-12)[rater])
            for weight, values in zip(weights, expected, strict=True)
        ]
        averages = csr_array(sparse.vstack(rows, format="csr", dtype=np.float32))
        squares = np.square(self.calibration.design.get_steps(2) - center)
        relative_shift = averages @ self._differentiate(squares)

        def compute_ratios(deviation: FloatArray, shift: FloatArray) -> FloatArray:
            ratios = averages @ np.square(deviation, out=deviation)
            return ratios * np.exp(-np.clip(relative_shift @ shift, -5, 5), dtype=float)

        return compute_ratios

    def _build_mean_squares(self) -> ShiftedStatistic:
        calibration, (mean, variance) = self.calibration, self.calibration.moments
        included, expected = calibration.has_residual * 1.0, calibration.residual_variance
        rater = calibration.get_codes("rater")
        weight = included / np.maximum(self._raters @ included, 1)[rater]
        averages = csr_array(self._raters * weight, dtype=np.float32)
        rater_mean = (averages @ mean)[rater]
        compute_fit = self._build_ratios(
            mean, [included, included / expected], [included * expected, included]
        )
        expected_spread = included * (variance + np.square(mean - rater_mean))
        compute_spread = self._build_ratios(rater_mean, [included], [expected_spread])
        # The estimates fix the spread of 0/1 scores, and of a rater with thresholds of their own.
        has_spread = self._raters @ (included * (calibration.design.max_step > 1)) > 0
        has_spread &= calibration.problem.structure.scale_facet != "rater"
        center = mean.astype(np.float32)[:, np.newaxis]

        def compute_mean_squares(step: IntArray, shift: FloatArray) -> FloatArray:
            residual = self._mean_shift @ shift
            residual += center
            residual -= step
            deviation = np.subtract(step, (averages @ step)[rater], dtype=np.float32)
            rows = [compute_fit(residual, shift), compute_spread(deviation, shift)]
            rows[1][~has_spread] = np.nan
            return np.vstack(rows).reshape(3, -1, step.shape[1])

        return compute_mean_squares

    def _build_slope(self) -> ShiftedStatistic:
        calibration, steps = self.calibration, self.calibration.design.get_steps(2)
        probabilities, (mean, variance) = calibration.probabilities, calibration.moments
        # The derivative of each step's log probability by the slope
        score = np.where(probabilities > 0, calibration.compute_logits(), 0)
        score *= calibration.has_residual
        score -= (probabilities * score).sum(axis=0)
        # Conditioning reduces the variance of only the part that is linear in the step.
        linear = (probabilities * score * steps).sum(axis=0) / variance
        remainder = (probabilities * np.square(score - linear * (steps - mean))).sum(axis=0)
        weight = calibration.weight
        score_variance, step_covariance = remainder + weight * linear**2, weight * linear
        moments = [score_variance, step_covariance, weight, calibration.person_weight]
        columns = (x[:, np.newaxis] for x in moments)
        sd = SlopeScoreTest(self.layout, calibration.problem.spans["rater"]).compute_sd(*columns)
        score_shift = self._raters @ self._differentiate(score)

        def compute_slope(step: IntArray, shift: FloatArray) -> FloatArray:
            total = self._raters @ np.take_along_axis(score.T, step, axis=1)
            return ((score_shift @ shift - total) / sd)[np.newaxis]

        return compute_slope
