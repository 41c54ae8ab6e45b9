"""Fast sums and broadcasts over a person-by-rater table of continuous scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from raterstan.data.linking import find_linked_subsets
from raterstan.data.ratings.table import Ratings
from raterstan.families.cct.data.rubric import Rubric
from raterstan.utils.arrays import FloatArray, IntArray

MIN_DENSE_FILL = 0.15  # the share of filled cells from which dense matrices are faster than sparse
MIN_CONSTANT_RATINGS = 5  # for a rater with identical scores to be flagged


class ContinuousRatings(Ratings):
    """Ratings whose scores are modeled by a density. None is repeated."""

    def compute_fingerprint(self) -> str:
        """Add a prefix, because a density and a categorical likelihood are not comparable."""
        return f"continuous:{super().compute_fingerprint()}"


@dataclass(frozen=True, eq=False, repr=False)
class Margin:
    """The persons or the raters of a `Panel`."""

    labels: pd.Index
    codes: IntArray  # by rating

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def rating_counts(self) -> IntArray:
        return np.bincount(self.codes)

    def broadcast(self, values: FloatArray) -> FloatArray:
        """Expand one value per element to one per rating."""
        return values[self.codes]

    def sum_terms(self, terms: FloatArray) -> FloatArray:
        """Reduce one term per rating to one sum per element."""
        return np.bincount(self.codes, terms, len(self))

    def average_terms(self, terms: FloatArray) -> FloatArray:
        return self.sum_terms(terms) / self.rating_counts


class SortedMargin(Margin):
    """A margin whose codes are in ascending order."""

    @cached_property
    def offsets(self) -> IntArray:
        """The index of each element's first rating, followed by the number of ratings."""
        return np.append(0, self.rating_counts.cumsum())

    @cached_property
    def _is_balanced(self) -> bool:
        return not np.ptp(self.rating_counts)

    def broadcast(self, values: FloatArray) -> FloatArray:
        return np.repeat(values, self.rating_counts)

    def sum_terms(self, terms: FloatArray) -> FloatArray:
        if self._is_balanced:  # a matrix product is many times faster
            return terms.reshape(len(self), -1) @ np.ones(self.rating_counts[0])
        return np.add.reduceat(terms, self.offsets[:-1])


class CyclicMargin(Margin):
    """A margin whose codes cycle through all elements, as the raters of a complete panel do."""

    def broadcast(self, values: FloatArray) -> FloatArray:
        return np.tile(values, len(self.codes) // len(self))

    def sum_terms(self, terms: FloatArray) -> FloatArray:
        return terms.reshape(-1, len(self)).sum(axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """At most one score per person and rater, sorted by person and then by rater."""

    ratings: ContinuousRatings
    notes: Sequence[str] = ()  # on the input
    rubric: Rubric | None = None  # if each score combines several attributes

    def __len__(self) -> int:
        return len(self.ratings)

    @property
    def score(self) -> FloatArray:
        return self.ratings.score

    @property
    def is_complete(self) -> bool:
        return len(self) == len(self.persons) * len(self.ratings.labels["rater"])

    @cached_property
    def persons(self) -> SortedMargin:
        return SortedMargin(self.ratings.labels["person"], self.ratings.codes["person"])

    @cached_property
    def raters(self) -> Margin:
        margin_class = CyclicMargin if self.is_complete else Margin
        return margin_class(self.ratings.labels["rater"], self.ratings.codes["rater"])

    @cached_property
    def rater_subsets(self) -> list[pd.Index]:
        """The sets of raters that are linked by shared persons."""
        if self.is_complete:
            return [self.raters.labels]
        return find_linked_subsets(self.persons.codes, self.raters.codes, self.raters.labels)

    def get_margin(self, parameter_name: str) -> Margin:
        return self.persons if parameter_name in {"consensus", "easiness"} else self.raters

    def build_matrix(self, terms: FloatArray) -> FloatArray | csr_array[Any]:
        """Arrange one term per rating by person and rater, with 0 where there is no rating."""
        shape = len(self.persons), len(self.raters)
        if self.is_complete:
            return terms.reshape(shape)
        matrix = csr_array((terms, self.raters.codes, self.persons.offsets), shape)
        return matrix.toarray() if len(self) >= MIN_DENSE_FILL * np.prod(shape) else matrix

    def count_residual_degrees_of_freedom(self, has_shifts: bool) -> int:
        shift_count = len(self.raters) - len(self.rater_subsets) if has_shifts else 0
        return len(self) - len(self.persons) - shift_count

    def find_constant_raters(self) -> IntArray:
        """Return the mask of raters who gave the same score to every person."""
        raters, reference_score = self.raters, np.empty(len(self.raters))
        reference_score[raters.codes] = self.score
        has_variation = raters.sum_terms(self.score != raters.broadcast(reference_score)) > 0
        return ~has_variation & (raters.rating_counts >= MIN_CONSTANT_RATINGS)
