"""The items: their score ranges, and their design matrices under a condensation rule."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from raterstan.data.columns import raise_for_invalid_rows
from raterstan.data.ratings.table import Ratings
from raterstan.families.cdm.data.q_matrix import QMatrix, format_labels
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

MAX_LCDM_ATTRIBUTE_COUNT = 6  # per item, which then has 2^6 - 1 effects
MAX_CATEGORY_COUNT = 11
MIN_END_SCORE_SHARE = 0.02  # of an item's ratings, below which an end score may be an error
_RANGE_HINT = "declare the range with scores=(LOW, HIGH) (--scores LOW:HIGH), or one per item."


@dataclass(frozen=True, eq=False)
class ItemScales:
    """Each item's score range. An incorrect range would silently bias guess and slip."""

    min_score: FloatArray  # by item
    step_count: IntArray  # by item: one fewer than its score categories
    unit: float  # score points per step

    @cached_property
    def scores(self) -> FloatArray:
        """The (category, item) scores in the user's units; NaN above an item's highest."""
        category = np.arange(self.step_count.max() + 1)[:, np.newaxis]
        return np.where(category <= self.step_count, self.min_score + self.unit * category, np.nan)

    @cached_property
    def has_step(self) -> IntArray:
        """The (item, step) mask of the steps that exist, each of which has an intercept."""
        return np.arange(self.step_count.max()) < self.step_count[:, np.newaxis]


def build_item_scales(ratings: Ratings, table: pd.DataFrame) -> ItemScales:
    """Use the declared ranges, or else infer them. `table` is the source of `ratings`."""
    minimum, maximum = _infer_ranges(ratings, table) if ratings.ranges is None else ratings.ranges.T
    step_count = np.maximum((maximum - minimum) // ratings.unit, 1).astype(int)
    if step_count.max() >= MAX_CATEGORY_COUNT:
        raise DataError(
            f"Item {ratings.labels['item'][int(step_count.argmax())]} has {step_count.max() + 1} "
            f"score categories, and the limit is {MAX_CATEGORY_COUNT}. Collapse adjacent ones."
        )
    return ItemScales(minimum, step_count, ratings.unit)


def _infer_ranges(ratings: Ratings, table: pd.DataFrame) -> tuple[FloatArray, FloatArray]:
    """Return each item's minimum, which is the lowest score in the data, and its observed maximum.
    Raise DataError if the data make those ranges ambiguous."""
    score, item, labels = ratings.score, ratings.codes["item"], ratings.labels["item"]
    scores_by_item, values = pd.Series(score).groupby(item), np.unique(score)
    minimum, maximum = scores_by_item.min().to_numpy(), scores_by_item.max().to_numpy()
    if np.gcd.reduce((np.diff(values) // ratings.unit).astype(int)) > 1:
        raise DataError(f"The scores are {format_list(values)}. Recode them to be consecutive.")
    for end_score in values[[0, -1]]:
        share = np.bincount(item, score == end_score) / np.bincount(item)
        if len(values) > 2 and share.max() < MIN_END_SCORE_SHARE and (share > 0).mean() <= 0.5:
            raise_for_invalid_rows(
                table,
                np.isin(np.arange(len(table)), ratings.row_position[score == end_score]),
                f"this score is in under {MIN_END_SCORE_SHARE:.0%} of any item's ratings. If it "
                f"is not a data entry error, {_RANGE_HINT}",
            )
    if (is_shifted := (minimum > values[0]) & (maximum > values[0] + ratings.unit)).any():
        raise DataError(
            f"The lowest score, {values[0]}, is never observed for "
            f"{format_labels('item', labels[is_shifted])}. To specify where the scale starts, "
            f"{_RANGE_HINT}"
        )
    return np.full(len(labels), values[0]), maximum


@dataclass(frozen=True, eq=False)
class ItemDesign:
    """An item partitions the profiles into classes to which the same effects apply.

    Classes are numbered consecutively over all items. An item's first class has none of its
    effects, and its last has all of them.
    """

    labels: pd.Index
    q: QMatrix
    rule: str
    scales: ItemScales
    terms: list[list[tuple[int, ...]]]  # by item and effect: the indices of its attributes
    profile_class: IntArray  # (item, profile)
    design_blocks: list[FloatArray]  # by item: 1 where a (class, effect) applies

    @classmethod
    def from_q_matrix(cls, labels: pd.Index, q: QMatrix, rule: str, scales: ItemScales) -> Self:
        exceeds_limit = q.entries.sum(axis=1) > MAX_LCDM_ATTRIBUTE_COUNT
        if rule == "lcdm" and exceeds_limit.any():
            raise DataError(
                f"The Q-matrix assigns more than {MAX_LCDM_ATTRIBUTE_COUNT} attributes, the "
                f"LCDM's limit, to {format_labels('item', labels[exceeds_limit])}. Use DINA, DINO "
                "or C-RUM."
            )
        terms = [_list_terms(rule, np.flatnonzero(row).tolist()) for row in q.entries]
        combine = np.any if rule == "dino" else np.all
        profile_class, blocks = [], list[FloatArray]()
        for item_terms in terms:
            design = np.column_stack([combine(q.profiles[:, term], axis=1) for term in item_terms])
            # Profiles are in binary order, so a class follows all the classes that it dominates.
            codes = pd.factorize(np.unique(design, axis=0, return_inverse=True)[1].ravel())[0]
            profile_class.append(codes + sum(map(len, blocks)))
            blocks.append(design[np.unique(codes, return_index=True)[1]].astype(float))
        return cls(labels, q, rule, scales, terms, np.array(profile_class), blocks)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def design_matrix(self) -> FloatArray:
        """The (class, effect) indicators of all items."""
        return block_diag(*self.design_blocks)

    @cached_property
    def class_item(self) -> IntArray:
        return np.repeat(range(len(self)), list(map(len, self.design_blocks)))

    @cached_property
    def class_membership(self) -> FloatArray:
        """The (class, profile) indicators: 1 where the class contains the profile."""
        membership = np.zeros((len(self.class_item), len(self.q.profiles)))
        membership[self.profile_class, np.arange(len(self.q.profiles))] = 1
        return membership

    @cached_property
    def effect_count(self) -> IntArray:
        """The number of effects of each item."""
        return np.array(list(map(len, self.terms)))

    @cached_property
    def effect_order(self) -> IntArray:
        """The number of attributes in each effect: 1 for a main effect."""
        return np.array([len(term) for item_terms in self.terms for term in item_terms])

    def build_intercept_labels(self) -> pd.Index:
        """Label by item, and if any item is polytomous also by the score that the step reaches."""
        if self.scales.step_count.max() == 1:
            return self.labels
        item, step = np.nonzero(self.scales.has_step)
        score = pd.Index(self.scales.min_score[item] + (step + 1) * self.scales.unit, name="score")
        return pd.MultiIndex.from_arrays([self.labels[item], score])

    def build_effect_labels(self) -> pd.MultiIndex:
        separator = " or " if self.rule == "dino" else ":"
        labels = [
            (item, separator.join(self.q.attributes[list(term)]))
            for item, item_terms in zip(self.labels, self.terms, strict=True)
            for term in item_terms
        ]
        return pd.MultiIndex.from_tuples(labels, names=["item", "term"])

    def compute_category_logits(self, point: ParameterValues) -> FloatArray:
        """Return the (category, class) log odds against category 0, with no rater effect."""
        intercepts = np.full(self.scales.scores.shape, -np.inf)
        intercepts[0] = 0
        intercepts[1:].T[self.scales.has_step] = point["intercept"]
        category = np.arange(len(intercepts))[:, np.newaxis]
        gain = self.design_matrix @ point["effects"]
        return intercepts.cumsum(axis=0)[:, self.class_item] + category * gain


def _list_terms(rule: str, attributes: list[int]) -> list[tuple[int, ...]]:
    """Return the attributes in each effect of an item that requires `attributes`."""
    orders = {"lcdm": range(1, len(attributes) + 1), "crum": [1]}.get(rule, [len(attributes)])
    return [term for order in orders for term in combinations(attributes, order)]
