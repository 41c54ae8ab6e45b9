"""The dense layout of ratings, and the choice between the layouts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from raterstan.families.mfrm.data.design import RatingDesign, StepMoments
from raterstan.families.mfrm.likelihood.layout import CovarianceSums, RatingLayout, SparseLayout
from raterstan.utils.arrays import FloatArray, IntArray, softmax

MIN_DENSITY = 0.15  # of the person-by-cell matrix, for the dense layout to be faster


class DenseLayout(RatingLayout):
    """Slots are (replicate, person, cell), which suits a design that is nearly complete.

    The odds of a step factor into a person term and a cell term. So sums over steps, persons and
    cells are all matrix products, and no exponential is evaluated per rating.
    """

    replicate_axis = 0

    def to_slots(self, values: FloatArray) -> FloatArray:
        slots = np.zeros((1, self.design.person_count, len(self.design.cell_scale)), values.dtype)
        slots.ravel()[self._slot] = values
        return slots

    @cached_property
    def _slot(self) -> IntArray:
        return self.design.person * len(self.design.cell_scale) + self.design.cell

    def sum_by_person(self, slots: FloatArray) -> FloatArray:
        return np.asarray(slots @ np.ones(slots.shape[2], self.dtype)).T

    def sum_by_cell(self, slots: FloatArray) -> FloatArray:
        return np.asarray(np.ones(slots.shape[1], self.dtype) @ slots).T

    def _add_to_slots(self, person_values: FloatArray, cell_values: FloatArray) -> FloatArray:
        return person_values.T[:, :, np.newaxis] + cell_values.T[:, np.newaxis]

    @cached_property
    def _centered_steps(self) -> FloatArray:
        steps: FloatArray = np.arange(len(self.design.has_category), dtype=self.dtype)
        return steps - steps.mean()

    def _compute_odds_factors(self, point: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (replicate, person, step) and (replicate, step, cell) factors of the odds."""
        limit = compute_dense_ability_limit(self.design, self.dtype)
        ability = point[: self.design.person_count].T.clip(-limit, limit)
        persons = np.exp(ability.astype(self.dtype)[..., np.newaxis] * self._centered_steps)
        cells = softmax(self.design.compute_cell_logits(point)).transpose(2, 0, 1)
        return persons, cells.astype(self.dtype, order="C")

    def _compute_expectations(
        self, point: FloatArray, is_included: IntArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        persons, cells = self._compute_odds_factors(point)
        reciprocal = persons @ cells
        np.divide(1 if is_included.all() else is_included, reciprocal, out=reciprocal)
        by_step = persons * (reciprocal @ cells.mT)
        counts = cells * (persons.mT @ reciprocal)
        mean = (persons * self._centered_steps) @ cells
        mean *= reciprocal
        information = by_step @ self._centered_steps**2 - np.vecdot(mean, mean)
        totals = by_step @ (self._centered_steps - self._centered_steps[0])
        return totals.T, information.T, counts.transpose(1, 2, 0)

    def compute_moments(self, point: FloatArray) -> StepMoments:
        persons, cells = self._compute_odds_factors(point)
        total, mean, variance = ((persons * self._centered_steps**k) @ cells for k in range(3))
        mean /= total
        variance /= total
        variance -= np.square(mean, out=total)
        mean -= self._centered_steps[0]
        rounding_error = np.finfo(self.dtype).eps * self._centered_steps[0] ** 2
        return StepMoments(mean, np.maximum(variance, rounding_error, out=variance))

    def compute_covariances(self, point: FloatArray) -> CovarianceSums:
        design, (step_count, scale_count) = self.design, self.design.has_category.shape
        persons, cells = (array[0] for array in self._compute_odds_factors(point[:, np.newaxis]))
        mean, variance = (array[0] for array in self.compute_moments(point[:, np.newaxis]))
        reciprocal = self.is_occupied[0] / (persons @ cells)
        mean *= reciprocal
        counts = cells * (persons.T @ reciprocal)
        person_category = np.zeros((design.person_count, step_count, scale_count))
        category_pairs = []
        pairs = (persons[:, :, np.newaxis] * persons[:, np.newaxis]).reshape(len(persons), -1)
        products = (pairs.T @ np.square(reciprocal)).reshape(step_count, step_count, -1)
        products = products * cells * cells[:, np.newaxis]
        boundaries = np.searchsorted(design.cell_scale, range(scale_count + 1))
        for scale, span in enumerate(map(slice, boundaries[:-1], boundaries[1:], strict=True)):
            unweighted, weighted = (x[:, span] @ cells[:, span].T for x in [reciprocal, mean])
            person_category[..., scale] = persons * (unweighted * np.arange(step_count) - weighted)
            diagonal = np.diag(counts[:, span].sum(axis=1))
            category_pairs.append(diagonal - products[..., span].sum(axis=2))
        return CovarianceSums(
            variance * self.is_occupied[0],
            person_category.reshape(design.person_count, -1),
            counts * design.get_steps(2) - cells * (persons.T @ mean),
            np.array(category_pairs),
        )


def compute_dense_ability_limit(design: RatingDesign, dtype: type) -> float:
    """Return the largest ability at which the products in a `DenseLayout` cannot overflow."""
    return float(0.7 * np.log(np.finfo(dtype).max) / (len(design.has_category) - 1))


def select_layout(design: RatingDesign, max_ability: float, dtypes: Sequence[type]) -> RatingLayout:
    """Return the fastest layout, with the first of `dtypes` that cannot overflow."""
    is_dense = len(design.step) >= MIN_DENSITY * design.person_count * len(design.cell_scale)
    if is_dense and design.weight is None:
        for dtype in dtypes:
            if max_ability <= compute_dense_ability_limit(design, dtype):
                return DenseLayout(design, dtype)
    return SparseLayout(design, dtypes[0])
