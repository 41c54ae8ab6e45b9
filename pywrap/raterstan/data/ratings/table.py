"""Validating and indexing a table with one row per rating."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    MISSING_CODE_HINT,
    MissingCodes,
    describe_label_collisions,
    encode_labels,
    format_rows,
    parse_numeric_column,
    raise_for_invalid_rows,
    recode_labels,
    validate_label_collisions,
    validate_not_blank,
)
from raterstan.data.ratings import scores
from raterstan.data.ratings.scores import ScoreRange
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list, format_series
from raterstan.utils.hashing import compute_digest

MAX_ZERO_CODE_SHARE = 0.02  # of the ratings, for zeros to be suspected as a missing code
PLURALS = {"person": "persons", "rater": "raters", "item": "items"}
RESERVED_NAMES = {"score", "convergence", "priors", *PLURALS, *PLURALS.values()}  # in every model
MIN_WEIGHT, MAX_WEIGHT = 1e-3, 1e6
PARTNER_PREFIXES = {1: "second_", -1: "opposing_"}  # of the column's role, by `Partner.sign`


class Partner(NamedTuple):
    """A second element of one facet in every rating."""

    facet: str
    sign: int  # +1 if its measure is added to the first element's, -1 if subtracted
    code: IntArray

    @property
    def role(self) -> str:
        return PARTNER_PREFIXES[self.sign] + self.facet


class Occurrences(NamedTuple):
    """Where a facet's elements occur: once in each rating, and again as its `Partner`."""

    rating: IntArray | slice  # indexes an array of ratings
    code: IntArray
    is_opposing: IntArray  # a higher score is then a worse result for the element


@dataclass(frozen=True)
class Ratings:
    """Indexed ratings, sorted by their facets so that the order of the input rows has no effect."""

    labels: dict[str, pd.Index]  # by facet, the persons first
    codes: dict[str, IntArray]
    score: FloatArray  # integers, unless `unit` is a fraction
    repeat_index: IntArray  # how many earlier ratings have the same elements
    row_position: IntArray  # in the user's table
    ranges: FloatArray | None  # each item's lowest and highest score, if they were declared
    excluded_row_counts: dict[str, int]  # rows, by reason
    unit: float = 1  # of the scores: a whole, half or quarter point
    weight: FloatArray | None = None  # how many times each rating counts, if not once
    partner: Partner | None = None

    def __len__(self) -> int:
        return len(self.score)

    def get_codes(self, facet: str) -> IntArray:
        """Return each rating's element; all 0 if the data lack the facet."""
        return self.codes[facet] if facet in self.codes else np.zeros(len(self), int)

    def get_weights(self) -> FloatArray:
        """Return `weight`, or integer ones."""
        return np.ones(len(self), int) if self.weight is None else self.weight

    def has_partner(self, facet: str) -> bool:
        return self.partner is not None and self.partner.facet == facet

    def get_occurrences(self, facet: str) -> Occurrences:
        if self.partner is None or self.partner.facet != facet:
            return Occurrences(slice(None), self.codes[facet], np.zeros(len(self), bool))
        return Occurrences(
            np.tile(np.arange(len(self)), 2),
            np.append(self.codes[facet], self.partner.code),
            np.repeat([False, self.partner.sign < 0], len(self)),
        )

    def count_by_element(self, facet: str) -> IntArray:
        """Return the unweighted number of ratings of each element."""
        return np.bincount(self.get_occurrences(facet).code, minlength=len(self.labels[facet]))

    def select_rows(self, mask: IntArray) -> Self:
        """Return the ratings that `mask` selects. The labels are unchanged."""
        return replace(
            self,
            codes={facet: code[mask] for facet, code in self.codes.items()},
            score=self.score[mask],
            repeat_index=self.repeat_index[mask],
            row_position=self.row_position[mask],
            weight=None if self.weight is None else self.weight[mask],
            partner=self.partner and self.partner._replace(code=self.partner.code[mask]),
        )

    def refine_unit(self, unit: float) -> Self:
        """Return the ratings on a scale that has steps of `unit`, if that is finer than theirs."""
        if unit >= self.unit:
            return self
        return replace(self, score=self.score.astype(float), unit=unit)

    def count_observations_and_elements(self) -> dict[str, int]:
        return {"ratings": len(self)} | {
            PLURALS.get(facet, f"levels of {facet}"): len(labels)
            for facet, labels in self.labels.items()
        }

    def build_index(self) -> pd.MultiIndex:
        levels = [self.labels[facet][code] for facet, code in self.codes.items()]
        if partner := self.partner:
            levels.append(self.labels[partner.facet][partner.code].rename(partner.role))
        return pd.MultiIndex.from_arrays(levels)

    def get_notes(self, row_labels: pd.Index) -> list[str]:
        """Return notes on possible input errors. `row_labels` is the index of the user's table."""
        return self.describe_repeats(row_labels) + self._describe_rare_zeros(row_labels)

    def describe_repeats(self, row_labels: pd.Index) -> list[str]:
        """Return notes on repeated ratings, and on person labels that differ only in case."""
        notes = describe_label_collisions(self.labels["person"])
        if len(rows := row_labels[np.sort(self.row_position[self.repeat_index > 0])]):
            roles = [*self.labels, self.partner.role] if self.partner else list(self.labels)
            notes.append(
                f"{format_count(len(rows), 'rating has', 'ratings have')} the same "
                f"{format_series(roles)} as another ({format_rows(rows)}). Each counts as a "
                "separate rating. "
                "Delete any duplicates, or add the column that distinguishes them."
            )
        return notes

    def _describe_rare_zeros(self, row_labels: pd.Index) -> list[str]:
        is_zero = self.score == 0
        if self.ranges is not None or not 0 < is_zero.mean() < MAX_ZERO_CODE_SHARE:
            return []
        others, rows = self.score[~is_zero], row_labels[np.sort(self.row_position[is_zero])]
        if others.min() < 1 or others.max() < 3:
            return []
        return [
            f"{len(rows):,} of {len(self):,} scores {'is' if len(rows) == 1 else 'are'} 0 "
            f"({format_rows(rows)}), and the rest range from {others.min():g} to {others.max():g}. "
            "0 was fitted as the lowest category. " + MISSING_CODE_HINT.format(0)
        ]

    def compute_fingerprint(self) -> str:
        """Return a digest of the scores, weights, persons, raters and items.

        It is exact for continuous scores, and independent of `unit` and the arrays' dtypes.
        """
        facets = [facet for facet in ["person", "rater", "item"] if facet in self.labels]
        labels = [list(map(str, self.labels[facet])) for facet in facets]
        columns = [self.score, *map(self.get_codes, facets)]
        columns += [x for x in [self.weight, self.partner and self.partner.code] if x is not None]
        return compute_digest(repr(labels), np.array(columns, float) + 0.0)  # -0.0 becomes 0.0


def validate_facet_names(facets: Sequence[str] | None, reserved: Sequence[str]) -> tuple[str, ...]:
    """Return the names of further facets. Each will name a parameter and a table."""
    names = (facets,) if isinstance(facets, str) else tuple(() if facets is None else facets)
    used_names = {*RESERVED_NAMES, *reserved}
    for name in names:
        if not isinstance(name, str) or not name.strip() or name.casefold() in used_names:
            raise DataError(
                f"facets lists the columns beyond person, rater and item, and {name!r} cannot be "
                "one: the name is reserved, repeated or invalid. Choose another, and map it with "
                "columns={'NAME': ...}."
            )
        used_names.add(name.casefold())
    return names


def index_ratings(
    table: pd.DataFrame,
    facets: Sequence[str],
    missing: MissingCodes = (),
    ranges: ScoreRange | Mapping[object, ScoreRange] | None = None,
    named_roles: Sequence[str] = (),
) -> Ratings:
    """Validate and index a table of `facets` and a categorical score. `named_roles` may add the
    column "weight", and that of a `Partner`."""
    table = table[[*facets, "score", *named_roles]]
    score, excluded = scores.parse_scores(table, missing)
    scores.validate_categorical(table, score)
    weight = _read_weights(table, ~np.isnan(score)) if "weight" in named_roles else None
    if weight is not None and (is_zero := (weight == 0) & ~np.isnan(score)).any():
        score[is_zero], excluded["the weight is 0"] = np.nan, int(is_zero.sum())
    position = np.flatnonzero(~np.isnan(score))
    if not len(position):
        raise DataError("The data contain no scores.")
    table, score = table.iloc[position] if excluded else table, score[position]
    codes, labels, partner = _encode_facets(table, facets)
    item = codes.get("item", np.zeros(len(score), int))
    limits = None if ranges is None else scores.parse_item_ranges(ranges, labels.get("item"))
    unit = min(scores.find_unit(score), 1 if limits is None else scores.find_unit(limits))
    score = score.astype(type(unit))
    if limits is None:
        scores.validate_inferred_scale(table, score, item, unit)
    else:
        limits = limits.astype(type(unit))
        scores.validate_range(table, score, limits[item])

    # Sorting by score before further facets aligns the ratings of fits with and without them.
    keys = list(codes.values())
    keys.insert(3 if "item" in codes else 2, ((score - score.min()) // unit).astype(int))
    order = _argsort_codes([*keys, partner.code] if partner else keys)
    codes = {facet: code[order] for facet, code in codes.items()}
    if partner:
        partner = partner._replace(code=partner.code[order])
        repeat_index = _number_repeats([*codes.values(), partner.code], is_sorted=False)
    else:
        repeat_index = _number_repeats(list(codes.values()), is_sorted=set(facets) <= set(PLURALS))
    position = position[order]
    weight = None if weight is None or (weight[position] == 1).all() else weight[position]
    return Ratings(
        labels, codes, score[order], repeat_index, position, limits, excluded, unit, weight, partner
    )


def _read_weights(table: pd.DataFrame, has_score: IntArray) -> FloatArray:
    weight = parse_numeric_column(table, "weight").to_numpy()
    is_valid = (weight == 0) | ((weight >= MIN_WEIGHT) & (weight <= MAX_WEIGHT))
    problem = f"the weight must be 0, or from {MIN_WEIGHT:g} to {MAX_WEIGHT:,.0f}."
    raise_for_invalid_rows(table, has_score & ~is_valid, problem)
    return weight


def _encode_facets(
    table: pd.DataFrame, facets: Sequence[str]
) -> tuple[dict[str, IntArray], dict[str, pd.Index], Partner | None]:
    """Return the codes and labels by facet. A partner column shares the labels of its facet."""
    codes, labels, partner = {}, {}, None
    for facet in facets:
        codes[facet], labels[facet] = encode_labels(table, facet)
    for facet, (sign, prefix) in product(facets, PARTNER_PREFIXES.items()):
        if (role := prefix + facet) in table and role not in facets:
            validate_not_blank(table, role)
            stacked = pd.concat([table[name].astype(object) for name in [facet, role]])
            stacked_codes, labels[facet] = encode_labels(stacked.to_frame(facet), facet)
            codes[facet], partner_code = stacked_codes.reshape(2, -1)
            raise_for_invalid_rows(
                table, codes[facet] == partner_code, f"the {facet} and the {role} must differ."
            )
            partner = Partner(facet, sign, partner_code)
    for facet in facets[1:]:
        validate_label_collisions(labels[facet])
    return codes, labels, partner


def index_new_ratings(
    table: pd.DataFrame,
    fitted_labels: Mapping[str, pd.Index],
    missing: MissingCodes,
    scale_facet: str,
    categories: Sequence[Sequence[float]],
    named_roles: Sequence[str] = (),
) -> Ratings:
    """Validate and index new persons' ratings with a calibration's labels. `categories` holds the
    calibrated scores of each element of `scale_facet`."""
    widest_range = -scores.MAX_CATEGORY_SCORE, scores.MAX_CATEGORY_SCORE
    ratings = index_ratings(table, ["person", *fitted_labels], missing, widest_range, named_roles)
    codes = ratings.codes | {
        facet: recode_labels(ratings.labels[facet], labels)[ratings.codes[facet]]
        for facet, labels in fitted_labels.items()
    }
    ratings = replace(ratings, labels={**ratings.labels, **fitted_labels}, codes=codes, ranges=None)
    element, score = ratings.get_codes(scale_facet), ratings.score
    valid_pairs = [(code, value) for code, values in enumerate(categories) for value in values]
    if not (is_valid := pd.MultiIndex.from_arrays([element, score]).isin(valid_pairs)).all():
        index = is_valid.argmin()
        raise_for_invalid_rows(
            table,
            np.arange(len(table)) == ratings.row_position[index],
            f"the fit has only the scores {format_list(categories[element[index]], 12)} on this "
            f"scale. {MISSING_CODE_HINT.format(f'{score[index]:g}')} If it is a valid score, fit "
            "old and new data together, with scores=(LOW, HIGH) (--scores LOW:HIGH).",
        )
    return ratings


def _argsort_codes(keys: list[IntArray]) -> IntArray:
    """Sort lexicographically. For small integer dtypes, NumPy uses radix sort."""
    return np.lexsort([key.astype(np.min_scalar_type(key.max())) for key in reversed(keys)])


def _number_repeats(codes: list[IntArray], is_sorted: bool) -> IntArray:
    """Return, for each row, the number of earlier rows with the same codes."""
    order = slice(None) if is_sorted else _argsort_codes(codes)
    is_repeat = np.all([code[order][1:] == code[order][:-1] for code in codes], axis=0)
    repeat_index = np.zeros(len(codes[0]), int)
    if is_repeat.any():
        index = np.arange(len(repeat_index))
        repeat_index[order] = index - np.maximum.accumulate(index * np.append(False, ~is_repeat))
    return repeat_index
