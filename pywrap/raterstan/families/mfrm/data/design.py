"""The many-facet model's category logits, on index arrays.

A point is one parameter vector: the measures of all the facets' elements, the persons first, and
then the thresholds. A cell is a combination of elements other than the person. The log odds of step
k against step 0 are k * ability + cell_logits[k, cell]. Points may have a last axis of replicates.

If a facet occurs twice in each rating, the second element (the partner) belongs to the cell, even
if it is a person.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    build_indicator_matrix,
    factorize_codes,
    log_sum_exp,
)

MIN_STEP_VARIANCE = 1e-30


class StepMoments(NamedTuple):
    """The mean and variance of each rating's step."""

    mean: FloatArray
    variance: FloatArray


@dataclass(frozen=True, eq=False)
class RatingDesign:
    element: IntArray  # (facet, rating): indices into a point
    repeat_index: IntArray  # gives each repetition of a rating a separate cell
    scale: IntArray
    step: IntArray
    has_category: IntArray  # (step, scale): whether the scale has that category
    person_count: int
    element_count: int  # of all facets
    weight: FloatArray | None = None  # of each rating's log likelihood, if not 1
    partner_sign: int = 0  # if not 0, the last row of `element` holds partners with this sign

    @property
    def size(self) -> int:
        """The number of parameters in a point."""
        return self.element_count + int(self.has_category[1:].sum())

    @property
    def person(self) -> IntArray:
        return self.element[0]

    @cached_property
    def max_step(self) -> IntArray:
        """Each rating's highest possible step."""
        return (self.has_category.T * np.arange(len(self.has_category))).max(axis=1)[self.scale]

    @cached_property
    def sign(self) -> FloatArray:
        """The sign of each element's measure in the log odds."""
        return np.where(np.arange(self.element_count) < self.person_count, 1.0, -1.0)

    @cached_property
    def row_sign(self) -> IntArray:
        """For each row of `element`: -1 if it holds opposing partners, and otherwise +1."""
        return np.append(np.ones(len(self.element) - 1, int), self.partner_sign or 1)

    @property
    def pairs_persons(self) -> bool:
        return bool(self.partner_sign) and self.element[-1, 0] < self.person_count

    def select_ratings(self, is_included: IntArray) -> Self:
        if is_included.all():
            return self
        return replace(
            self,
            element=self.element[:, is_included],
            repeat_index=self.repeat_index[is_included],
            scale=self.scale[is_included],
            step=self.step[is_included],
            weight=None if self.weight is None else self.weight[is_included],
        )

    def sum_by_element(self, values: FloatArray) -> FloatArray:
        """Sum one value per rating over each element's ratings."""
        weights = values.astype(float)
        return np.sum([np.bincount(x, weights, self.element_count) for x in self.element], axis=0)

    def sum_steps(self, is_included: IntArray) -> FloatArray:
        """Return each element's unweighted total. An opposing partner gets `max_step - step`."""
        totals = self.sum_by_element(self.step * is_included)
        if self.partner_sign < 0:
            correction = (self.max_step - 2 * self.step) * is_included
            totals += np.bincount(self.element[-1], correction, self.element_count)
        return totals

    @cached_property
    def _cells(self) -> tuple[list[IntArray], IntArray]:
        return factorize_codes(self.scale, self.repeat_index, *self.element[1:])

    @property
    def cell(self) -> IntArray:
        return self._cells[1]

    @property
    def cell_scale(self) -> IntArray:
        return self._cells[0][0]

    @property
    def cell_codes(self) -> list[IntArray]:
        """For each facet except the persons, each cell's element."""
        return self._cells[0][2:]

    @cached_property
    def cell_elements(self) -> csr_array[Any]:
        """The (cell, parameter) incidence matrix: 1 for each of the cell's elements, or -1 for a
        partner whose measure raises the log odds."""
        indicators = [build_indicator_matrix(element, self.size) for element in self.cell_codes]
        if self.partner_sign:
            indicators[-1] = indicators[-1] * (-self.partner_sign * self.sign[self.element[-1, 0]])
        return csr_array(sum(indicators[1:], indicators[0]).T)

    @cached_property
    def threshold_incidence(self) -> csr_array[Any]:
        """The (step and scale, parameter) matrix with 1 for each threshold below the category."""
        step_count, scale_count = self.has_category.shape
        scale, threshold_step = np.nonzero(self.has_category[1:].T)
        step, threshold = np.nonzero(np.arange(step_count)[:, np.newaxis] > threshold_step)
        coordinates = (step * scale_count + scale[threshold], self.element_count + threshold)
        return csr_array((np.ones(len(step)), coordinates), (step_count * scale_count, self.size))

    def get_steps(self, ndim: int) -> FloatArray:
        """Return 0, 1, 2 ... along the first of `ndim` axes."""
        return np.arange(len(self.has_category), dtype=np.float32).reshape(-1, *[1] * (ndim - 1))

    def compute_cumulative_thresholds(self, point: FloatArray) -> FloatArray:
        """Return a (step, scale) array, infinite where the scale lacks the step."""
        shape = self.has_category.shape + point.shape[1:]
        sums = (self.threshold_incidence @ point).reshape(shape)
        sums[~self.has_category] = np.inf
        return sums

    def compute_cell_logits(self, point: FloatArray) -> FloatArray:
        thresholds = self.compute_cumulative_thresholds(point).take(self.cell_scale, axis=1)
        return -self.get_steps(point.ndim + 1) * (self.cell_elements @ point) - thresholds

    def compute_logits(self, point: FloatArray, dtype: type = float) -> FloatArray:
        """Return the (step, rating) log odds against step 0."""
        logits: FloatArray = self.compute_cell_logits(point).astype(dtype).take(self.cell, axis=1)
        ability: FloatArray = point[: self.person_count].astype(dtype).take(self.person, axis=0)
        for step in range(1, len(logits)):
            logits[step] += step * ability
        return logits


def compute_log_probabilities(logits: FloatArray, step: IntArray) -> FloatArray:
    """Return the log probability of each rating's observed step."""
    return logits[step, np.arange(len(step))] - log_sum_exp(logits, axis=0)


def reverse_steps(
    logits: FloatArray, step: IntArray, is_reversed: IntArray
) -> tuple[FloatArray, IntArray]:
    """Return the (step, rating) log odds and the steps, reversing the marked ratings' scales."""
    if not is_reversed.any():
        return logits, step
    steps = np.arange(len(logits))[:, np.newaxis]
    max_step = (steps * np.isfinite(logits)).max(axis=0)
    source = np.where(is_reversed & (steps <= max_step), max_step - steps, steps)
    return np.take_along_axis(logits, source, axis=0), np.where(is_reversed, max_step - step, step)


def compute_moments(probabilities: FloatArray) -> StepMoments:
    steps = np.arange(len(probabilities), dtype=probabilities.dtype)
    mean = np.tensordot(steps, probabilities, 1)
    variance = np.full_like(mean, MIN_STEP_VARIANCE)
    for step, probability in zip(steps, probabilities, strict=True):
        variance += probability * (step - mean) ** 2
    return StepMoments(mean, variance)


def find_extreme_totals(total: FloatArray, max_total: FloatArray) -> IntArray:
    return (max_total > 0) & ((total == 0) | (total == max_total))
