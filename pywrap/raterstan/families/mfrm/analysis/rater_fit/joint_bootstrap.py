"""The parametric bootstrap of a JML fit: simulate ratings, refit them, and compute statistics."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from raterstan.families.mfrm.analysis.rater_fit.statistics import RaterStatistic
from raterstan.families.mfrm.data.design import find_extreme_totals
from raterstan.families.mfrm.estimators.optimizer import run_bfgs, select_exact_layout
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.families.mfrm.likelihood.dense_layout import (
    DenseLayout,
    compute_dense_ability_limit,
    select_layout,
)
from raterstan.families.mfrm.likelihood.information import InformationMatrix
from raterstan.families.mfrm.likelihood.layout import RatingLayout, SparseLayout
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.concurrency import get_thread_count, map_in_threads

MAX_STEP_COUNT = 60
TOLERANCE = 1e-3  # deviance per rater that may remain before the last step
DAMPING = 1e-4  # prior precision if the fit has no maximum; else steps point mostly to infinity
ABILITY_MARGIN = 3  # logits by which replicated abilities rarely exceed the fitted ones
DENSE_SLOT_COUNT, SPARSE_SLOT_COUNT = 1_200_000, 120_000  # per batch of replicates
MAX_BATCH_SIZE = 50  # replicates


class BootstrapReplicates(NamedTuple):
    statistics: FloatArray  # (statistic, rater, replicate)
    has_converged: IntArray  # by replicate


def compute_observed_statistic(
    calibration: RaschCalibration, statistic_class: type[RaterStatistic]
) -> FloatArray:
    """Return the observed (statistic, rater) array."""
    design, point = calibration.design, np.nan_to_num(calibration.point)[:, np.newaxis]
    is_dense = statistic_class.supports_dense_layout
    layout = select_exact_layout(design, point) if is_dense else SparseLayout(design, np.float64)
    statistic = statistic_class(layout, calibration.problem.spans["rater"])
    step, is_used = map(layout.to_slots, [design.step, calibration.is_used])
    return statistic(point, step, is_used)[..., 0]


class JointBootstrap:
    """Extreme elements are simulated from their adjusted measures, and identified again in each
    replicate. The categories are held fixed. The statistics do not depend on the origin of the
    measures, so nothing is centered, and the design may be disconnected."""

    def __init__(
        self, calibration: RaschCalibration, statistic_class: type[RaterStatistic]
    ) -> None:
        design, is_fixed = calibration.design, calibration.problem.constraints.is_fixed
        self.calibration, self.statistic_class = calibration, statistic_class
        self.point = np.nan_to_num(calibration.point)[:, np.newaxis]
        self.is_free = ~is_fixed[: design.element_count, np.newaxis]
        self.tolerance = TOLERANCE * np.count_nonzero(np.bincount(calibration.get_codes("rater")))
        self.information_matrix = InformationMatrix(
            select_exact_layout(design, self.point),
            self.point[:, 0],
            ~is_fixed,
            csr_array((0, design.size)),
            DAMPING * calibration.is_unbounded.any(),
        )
        max_ability = np.inf
        if statistic_class.supports_dense_layout:
            max_ability = np.abs(self.point[: design.person_count]).max() + ABILITY_MARGIN
        self.layout = select_layout(design, max_ability, [np.float32, np.float64])
        self.refitter = BatchRefitter(self, self.layout)
        cumulative = np.cumsum(calibration.probabilities[:0:-1], axis=0).clip(0, 1) * (2**32 - 1)
        self.cumulative_limits = [self.layout.to_slots(x.astype(np.uint32)) for x in cumulative]

    def run(
        self,
        replicate_count: int,
        rng: np.random.Generator,
        report_progress: Callable[[int], object],
    ) -> BootstrapReplicates:
        """Each batch has its own generator, so the result does not depend on the core count."""
        slot_count = DENSE_SLOT_COUNT if isinstance(self.layout, DenseLayout) else SPARSE_SLOT_COUNT
        size = np.clip(slot_count // self.layout.is_occupied.size, 1, MAX_BATCH_SIZE)
        sizes = np.diff([*range(0, replicate_count, size), replicate_count])
        parts, batches = [], zip(sizes, rng.spawn(len(sizes)), strict=True)
        for part in map_in_threads(
            lambda x: self.refit(self.draw_steps(*x)), batches, get_thread_count()
        ):
            parts.append(part)
            report_progress(len(part.has_converged))
        return BootstrapReplicates(*(np.concatenate(x, axis=-1) for x in zip(*parts, strict=True)))

    def draw_steps(self, size: int, rng: np.random.Generator) -> IntArray:
        shape = list(self.layout.is_occupied.shape)
        shape[self.layout.replicate_axis] = size
        slot_count = self.layout.is_occupied.size * size
        # Raw bits are several times faster to generate than uniform numbers.
        bits = np.random.SFC64(rng.bit_generator.seed_seq).random_raw((slot_count + 1) // 2)  # type: ignore[arg-type]
        uniform, step = bits.view(np.uint32)[:slot_count].reshape(shape), np.zeros(shape, np.int8)
        for limit in self.cumulative_limits:
            step += (uniform < limit).view(np.int8)
        return step

    def refit(self, step: IntArray) -> BootstrapReplicates:
        layout, design = self.layout, self.layout.design
        point, replicates = self.refitter(step)
        if isinstance(layout, DenseLayout):
            limit = compute_dense_ability_limit(design, layout.dtype)
            is_out_of_range = np.abs(point[: design.person_count]).max(axis=0) > limit
            if is_out_of_range.any():
                sparse_step = step[is_out_of_range][:, design.person, design.cell].T.copy()
                _, exact_replicates = self._sparse_refitter(sparse_step)
                for values, exact in zip(replicates, exact_replicates, strict=True):
                    values[..., is_out_of_range] = exact
        return replicates

    @cached_property
    def _sparse_refitter(self) -> BatchRefitter:
        return BatchRefitter(self, SparseLayout(self.layout.design, np.float64))


class BatchRefitter:
    """Fits batches of replicates that are held in one layout."""

    def __init__(self, bootstrap: JointBootstrap, layout: RatingLayout) -> None:
        self.layout, self.point, self.is_free = layout, bootstrap.point, bootstrap.is_free
        self.information_matrix, self.tolerance = bootstrap.information_matrix, bootstrap.tolerance
        raters = bootstrap.calibration.problem.spans["rater"]
        self.statistic = bootstrap.statistic_class(layout, raters)
        self.max_step = layout.to_slots(layout.design.max_step.astype(np.int8))
        self.is_informative = self.max_step > 0
        self.max_total = layout.sum_by_element(self.max_step)
        self.initial_expectations = layout.compute_expected_statistics(
            self.point, self.is_informative
        )

    def __call__(self, step: IntArray) -> tuple[FloatArray, BootstrapReplicates]:
        """Return each replicate's estimates, and its statistics."""
        layout, is_included, max_total = self.layout, self.is_informative, self.max_total
        observed = layout.compute_observed_statistics(step)
        while (
            is_extreme := find_extreme_totals(abs(observed[: len(max_total)]), max_total)
            & self.is_free
        ).any():
            is_included = is_included & ~layout.mark_slots(is_extreme)
            observed = layout.compute_observed_statistics(step * is_included)
            max_total = layout.sum_by_element(self.max_step * is_included)

        def compute_gradient(point: FloatArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
            mask = layout.select_replicates(is_included, columns)
            expected, information = layout.compute_expected_statistics(point, mask)
            return observed[:, columns] - expected, information

        point = self.point.repeat(size := observed.shape[1], axis=1)
        if is_included is self.is_informative:
            expected, information = self.initial_expectations
            derivatives = observed - expected, information.repeat(size, axis=1)
        else:
            derivatives = compute_gradient(point, np.arange(size))
        matrix, tolerance = self.information_matrix, self.tolerance
        point, has_converged = run_bfgs(
            compute_gradient, point, derivatives, matrix, tolerance, MAX_STEP_COUNT
        )
        return point, BootstrapReplicates(self.statistic(point, step, is_included), has_converged)
