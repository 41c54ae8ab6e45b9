"""The reference distribution of rater fit for MML and MCMC fits."""

from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from raterstan.data.ratings.table import Ratings
from raterstan.families.mfrm.analysis.rater_fit.bootstrap_distribution import Tail
from raterstan.families.mfrm.analysis.rater_fit.conditional_statistics import ConditionalStatistics
from raterstan.families.mfrm.analysis.rater_fit.joint_bootstrap import BootstrapReplicates
from raterstan.families.mfrm.analysis.rater_fit.null_models import StatisticName, drop_group_anchors
from raterstan.families.mfrm.estimators.marginal_fit import MarginalFit
from raterstan.families.mfrm.estimators.marginal_solver import (
    fit_marginal_model,
    select_informative_ratings,
)
from raterstan.families.mfrm.likelihood.conditional_calibration import ConditionalCalibration
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.concurrency import get_thread_count, map_in_threads

MAX_DRAW_SIZE = 400_000_000  # ratings times replicates that are held at once, at one byte each
MAX_LEVEL_RATIO = 1.25  # a larger gap between pooled mean squares is misfit, not approximation
BATCH_SIZE = 20  # replicates that are refitted together


class ConditionalNullModel:
    """Each replicate is simulated from the MML estimates, with every person's total held fixed.

    It is refitted by one Newton step from those estimates, so the cost is linear in the ratings.

    Infit and outfit are followed by the spread: the variance of a rater's scores over its
    expectation. A rater who gives one score throughout has spread 0, even with mean squares near 1.
    """

    tails: ClassVar[tuple[Tail, ...]] = ("both", "both", "lower")
    slope_level_inflation: ClassVar[int] = 1

    def __init__(self, fit: MarginalFit, calibration: ConditionalCalibration | None = None) -> None:
        self.fit, self.calibration = fit, calibration or fit.get_calibration()
        self._statistics = ConditionalStatistics(self.calibration)
        counts = self.calibration.design.sum_by_element(self.calibration.has_residual)
        self._rating_count = counts[self.calibration.problem.spans["rater"]]
        self._parameter_count = fit.model.statistics.parameter_count

    def refit(self, ratings: Ratings) -> Self:
        problem = select_informative_ratings(drop_group_anchors(self.fit.model.problem, ratings))
        return type(self)(fit_marginal_model(problem, self.fit.model.shrinks_severities))

    def compute_observed(self, statistic: StatisticName) -> FloatArray:
        step, no_shift = self.calibration.design.step, np.zeros((self._parameter_count, 1))
        return self._statistics.compute(statistic, step[:, np.newaxis], no_shift)[..., 0]

    def simulate(
        self,
        statistic: StatisticName,
        replicate_count: int,
        rng: np.random.Generator,
        report_progress: Callable[[int], object],
    ) -> BootstrapReplicates:
        design, layout = self.calibration.design, self._statistics.layout
        covariance = self.fit.covariance
        observed = self.compute_observed(statistic)
        observed_sums = layout.compute_observed_statistics(design.step[:, np.newaxis])

        def refit_batch(step: IntArray) -> FloatArray:
            step, structural = np.ascontiguousarray(step), slice(self._parameter_count)
            gradient = np.zeros((self.fit.model.size, step.shape[1]))
            difference = layout.compute_observed_statistics(step) - observed_sums
            gradient[structural] = difference[design.person_count :]
            shift = covariance.multiply(gradient)[structural].astype(np.float32)
            return self._statistics.compute(statistic, step, shift)

        parts, draw_count = [], np.clip(MAX_DRAW_SIZE // len(design.step), BATCH_SIZE, 200)
        for start in range(0, replicate_count, draw_count):
            count = min(draw_count, replicate_count - start)
            steps = self.calibration.distribution.draw_steps(count, rng)
            batches = np.split(steps, range(BATCH_SIZE, steps.shape[1], BATCH_SIZE), axis=1)
            for part in map_in_threads(refit_batch, batches, get_thread_count()):
                parts.append(part)
                report_progress(part.shape[-1])
        replicates = self._match_pooled_level(statistic, observed[0], np.dstack(parts))
        if statistic == "mean_squares":
            # The refit's error, of order 1 / count, dominates where estimates fix a mean square.
            error = 1 / np.maximum(self._rating_count, 10)[:, np.newaxis]
            replicates *= np.exp(error * rng.standard_normal(replicates.shape))
        return BootstrapReplicates(replicates, np.ones(replicate_count, bool))

    def _match_pooled_level(
        self, statistic: StatisticName, observed: FloatArray, replicates: FloatArray
    ) -> FloatArray:
        """Estimated thresholds absorb the raters' pooled misfit, which a full refit would thus
        reproduce. One Newton step misses a second-order part of that, and this restores it."""
        problem, is_testable = self.calibration.problem, self.calibration.is_testable
        is_free = ~problem.constraints.is_fixed[problem.design.element_count :]
        is_included = is_testable[problem.spans["rater"]] & ~np.isnan(observed)
        if np.bincount(problem.scales.threshold_scale, is_free).max() < 2 or not is_included.any():
            return replicates
        actual, simulated = (
            np.average(values[is_included], weights=self._rating_count[is_included])
            for values in [observed, replicates[0].mean(axis=-1)]
        )
        if statistic == "slope":
            return replicates + (actual - simulated)
        ratio = actual / max(simulated, 1e-12)
        replicates[:2] *= np.clip(ratio, 1 / MAX_LEVEL_RATIO, MAX_LEVEL_RATIO)
        return replicates
