"""Array layouts of a design's ratings, for sums over many replicates at once.

A layout stores one value per rating and replicate in an array of "slots", whose shape it chooses.
Callers apply elementwise operations to the slots, and the layout computes their sums.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from raterstan.families.mfrm.data.design import RatingDesign, StepMoments, compute_moments
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    build_indicator_matrix,
    factorize_codes,
    softmax,
)


class CovarianceSums(NamedTuple):
    """Sums over ratings, at one point. A category is a step of a scale. Matrices may be sparse."""

    person_cell: Any  # (person, cell): variances of the step
    person_category: Any  # (person, category): covariances of step and category indicator
    step_cell: FloatArray  # (step, cell): the same covariances
    category_pairs: FloatArray  # (scale, step, step): covariances of two category indicators


class RatingLayout(ABC):
    replicate_axis: int

    def __init__(self, design: RatingDesign, dtype: type) -> None:
        self.design, self.dtype = design, dtype
        self._element_cells = design.cell_elements.T.tocsr()
        self._unsigned_element_cells = abs(self._element_cells)
        self._threshold_categories = design.threshold_incidence.T.tocsr()
        self._scale_cells = build_indicator_matrix(design.cell_scale, design.has_category.shape[1])
        self.is_occupied = self.to_slots(np.ones(len(design.step), bool))

    @abstractmethod
    def to_slots(self, values: FloatArray) -> FloatArray:
        """Put one value per rating into the slots of one replicate. Empty slots get 0."""

    @abstractmethod
    def sum_by_person(self, slots: FloatArray) -> FloatArray: ...

    @abstractmethod
    def sum_by_cell(self, slots: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _add_to_slots(self, person_values: FloatArray, cell_values: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _compute_expectations(
        self, point: FloatArray, is_included: IntArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the persons' expected totals and variances, and the (step, cell) counts."""

    @abstractmethod
    def compute_moments(self, point: FloatArray) -> StepMoments: ...

    @abstractmethod
    def compute_covariances(self, point: FloatArray) -> CovarianceSums: ...

    def select_replicates(self, slots: FloatArray, replicates: IntArray) -> FloatArray:
        """Return the slots of `replicates`. An axis of length 1 is left to broadcast."""
        axis = self.replicate_axis
        is_complete = slots.shape[axis] in (1, len(replicates))
        return slots if is_complete else slots.take(replicates, axis)

    def sum_by_element(self, slots: FloatArray, elements: slice | None = None) -> FloatArray:
        """Sum over each element's ratings. `elements` may select a range of nonperson elements."""
        totals: FloatArray = self._unsigned_element_cells @ self.sum_by_cell(slots)
        if elements:
            return totals[elements]
        totals[: self.design.person_count] += self.sum_by_person(slots)
        return totals[: self.design.element_count]

    def mark_slots(self, is_marked: IntArray) -> IntArray:
        """Mark the slots that involve a marked element."""
        cells = self.design.cell_elements[:, : len(is_marked)] @ is_marked > 0
        return self._add_to_slots(is_marked[: self.design.person_count], cells)

    def compute_observed_statistics(self, step: IntArray) -> FloatArray:
        """Return the sufficient statistics of `step`, which must be 0 for excluded ratings."""
        counts = [self.sum_by_cell(step == k) for k in range(1, len(self.design.has_category))]
        return self._combine_statistics(self.sum_by_person(step), counts)

    def compute_expected_statistics(
        self, point: FloatArray, is_included: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the expected sufficient statistics, and each person's information."""
        totals, information, counts = self._compute_expectations(point, is_included)
        return self._combine_statistics(totals, counts[1:]), information

    def _combine_statistics(
        self, person_totals: FloatArray, counts: Sequence[FloatArray] | FloatArray
    ) -> FloatArray:
        """Return one statistic per parameter, from `counts` by step (from 1) and cell. The gradient
        is the observed minus the expected statistics."""
        cell_totals = np.tensordot(np.arange(1.0, len(counts) + 1), np.asarray(counts), 1)
        by_scale = [self._scale_cells @ count for count in counts]
        threshold_counts = self._threshold_categories @ np.vstack([0 * by_scale[0], *by_scale])
        totals: FloatArray = self._element_cells @ -cell_totals
        totals[: self.design.person_count] += person_totals
        return totals - threshold_counts


class SparseLayout(RatingLayout):
    """Slots are (rating, replicate). This suits any design, and its sums apply the weights."""

    replicate_axis = 1

    def __init__(self, design: RatingDesign, dtype: type) -> None:
        super().__init__(design, dtype)
        self._persons = self._build_weight_matrix(design.person, design.person_count).astype(dtype)
        self._cells = self._build_weight_matrix(design.cell, len(design.cell_scale)).astype(dtype)

    def _build_weight_matrix(self, group: IntArray, group_count: int) -> csr_array[Any]:
        """Return the (group, rating) matrix of weights."""
        matrix = build_indicator_matrix(group, group_count)
        if self.design.weight is not None:
            matrix.data = self.design.weight[matrix.indices]
        return matrix

    def to_slots(self, values: FloatArray) -> FloatArray:
        return values[:, np.newaxis]

    def sum_by_person(self, slots: FloatArray) -> FloatArray:
        return self._persons @ slots

    def sum_by_cell(self, slots: FloatArray) -> FloatArray:
        return self._cells @ slots

    def _add_to_slots(self, person_values: FloatArray, cell_values: FloatArray) -> FloatArray:
        return person_values[self.design.person] + cell_values[self.design.cell]

    def compute_probabilities(self, point: FloatArray) -> FloatArray:
        return softmax(self.design.compute_logits(point, self.dtype))

    def _compute_expectations(
        self, point: FloatArray, is_included: IntArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        probabilities = self.compute_probabilities(point)
        probabilities *= is_included.astype(self.dtype)
        mean, variance = compute_moments(probabilities)
        counts = np.array([self.sum_by_cell(probability) for probability in probabilities])
        return self.sum_by_person(mean), self.sum_by_person(variance), counts

    def compute_moments(self, point: FloatArray) -> StepMoments:
        return compute_moments(self.compute_probabilities(point))

    def compute_covariances(self, point: FloatArray) -> CovarianceSums:
        design, (step_count, scale_count) = self.design, self.design.has_category.shape
        probabilities = softmax(design.compute_logits(point))
        mean, variance = compute_moments(probabilities)
        step_covariance = np.ascontiguousarray((probabilities * (design.get_steps(2) - mean)).T)
        (person, scale), pair = factorize_codes(design.person, design.scale)
        category = np.arange(step_count) * scale_count + scale[:, np.newaxis]
        coordinates = person.repeat(step_count), category.ravel()
        by_pair = self._build_weight_matrix(pair, len(person)) @ step_covariance
        by_scale = build_indicator_matrix(design.scale, scale_count)
        weighted, category_pairs = probabilities, []
        if design.weight is not None:
            weighted, variance = probabilities * design.weight, variance * design.weight
        for ratings in np.split(by_scale.indices, by_scale.indptr[1:-1]):
            subset = probabilities.take(ratings, axis=1)
            counts = subset if design.weight is None else weighted.take(ratings, axis=1)
            category_pairs.append(np.diag(counts.sum(axis=1)) - counts @ subset.T)
        person_count, cell_count = design.person_count, len(design.cell_scale)
        return CovarianceSums(
            csr_array((variance, (design.person, design.cell)), (person_count, cell_count)),
            csr_array((by_pair.ravel(), coordinates), (person_count, design.has_category.size)),
            self.sum_by_cell(step_covariance).T,
            np.array(category_pairs),
        )
