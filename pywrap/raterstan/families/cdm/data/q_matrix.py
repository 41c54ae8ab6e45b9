"""Validation of a Q-matrix, whose rows are matched to the rated items by name."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    format_label,
    normalize_name,
    parse_numbers,
    validate_label_collisions,
)
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list

MAX_ATTRIBUTE_COUNT = 10
_RESERVED_NAMES = ["person", "probability", "note"]  # the other columns of the table of profiles


@dataclass(frozen=True, eq=False)
class QMatrix:
    attributes: pd.Index
    entries: IntArray  # (item, attribute): 1 if the item requires the attribute, otherwise 0
    unrated_items: pd.Index  # in the user's Q-matrix, but not in the ratings or in `entries`

    @cached_property
    def profiles(self) -> IntArray:
        """The (profile, attribute) mastery indicators, in ascending binary order."""
        count = len(self.attributes)
        return np.arange(2**count)[:, np.newaxis] >> np.arange(count)[::-1] & 1

    @cached_property
    def profile_labels(self) -> pd.Index:
        return pd.Index([",".join(map(str, profile)) for profile in self.profiles], name="profile")


def encode_profiles(mastery: IntArray) -> IntArray:
    """Return the index in `QMatrix.profiles` of each row of (person, attribute) indicators."""
    return mastery.astype(int) @ (1 << np.arange(mastery.shape[1])[::-1])


def format_labels(noun: str, labels: Collection[object]) -> str:
    """Return "item i1" or "items i1, i2"."""
    return f"{noun if len(labels) == 1 else noun + 's'} {format_list(labels)}"


def parse_q_matrix(q: pd.DataFrame | None, items: pd.Index, item_column: str) -> QMatrix:
    """Validate `q`, and order its rows as `items`. `item_column` is their column in the ratings."""
    if not isinstance(q, pd.DataFrame):
        raise DataError(
            "A Q-matrix is required: a DataFrame with an 'item' column and a 0/1 column per "
            f"attribute; got {type(q).__name__}. Pass q=raterstan.read(FILE), or --q FILE."
        )
    rated_items = pd.Index(map(format_label, items))
    q_items, cells = _split_item_column(q, rated_items, item_column)
    if len(duplicates := q_items[q_items.duplicated()].unique()):
        names = format_labels("item", duplicates)
        raise DataError(f"The Q-matrix has duplicate rows for {names}. Keep one row per item.")
    if len(missing_items := rated_items.difference(q_items, sort=False)):
        names = format_labels("item", missing_items)
        raise DataError(f"The Q-matrix has no row for {names}. It lists {format_list(q_items)}.")
    attributes = pd.Index([str(name).strip() for name in cells.columns], name="attribute")
    _validate_attributes(attributes)
    entries = np.column_stack([parse_numbers(column)[0] for _, column in cells.items()])
    if len(invalid_cells := np.argwhere(~np.isin(entries, [0, 1]))):
        row, column = map(int, invalid_cells[0])
        cell = cells.iloc[row, column]
        raise DataError(
            f"The Q-matrix has {'a blank' if pd.isna(cell) else repr(str(cell))} for item "
            f"{q_items[row]} and attribute {attributes[column]}. Every entry must be 0 or 1."
        )
    entries = entries[q_items.get_indexer(rated_items)].astype(int)
    if len(zero_rows := items[entries.sum(axis=1) == 0]):
        raise DataError(
            f"The Q-matrix has only zeros for {format_labels('item', zero_rows)}. Assign at least "
            "one attribute to each item, or exclude its ratings."
        )
    if len(zero_columns := attributes[entries.sum(axis=0) == 0]):
        raise DataError(
            f"In the Q-matrix, no rated item requires {format_labels('attribute', zero_columns)}. "
            "Delete the column of each unmeasured attribute."
        )
    return QMatrix(attributes, entries, q_items.difference(rated_items, sort=False))


def _split_item_column(
    q: pd.DataFrame, rated_items: pd.Index, item_column: str
) -> tuple[pd.Index, pd.DataFrame]:
    """Return the item names and the other columns. The names are in the column "item" or
    `item_column`, or else in a labeled index, or else in the first column."""
    headings = {"item", normalize_name(item_column)}
    matches = [index for index, name in enumerate(q.columns) if normalize_name(name) in headings]
    if not matches and (normalize_name(q.index.name) == "item" or q.index.dtype.kind not in "iu"):
        q, matches = q.reset_index(names="item", allow_duplicates=True), [0]
    if q.empty:
        raise DataError("The Q-matrix is empty. It requires one row per item.")
    column_index = matches[0] if matches else 0
    q_items = pd.Index([format_label(name).strip() for name in q.iloc[:, column_index]])
    row_match_count = rated_items.isin(q_items).sum() if q_items.is_unique else 0
    if rated_items.isin([format_label(x).strip() for x in q.columns]).sum() > row_match_count:
        raise DataError(
            "The Q-matrix is transposed: its columns are items. It requires one row per item, "
            "with the item's name in a column 'item'."
        )
    if not matches and not row_match_count:
        raise DataError(
            f"The Q-matrix has no column 'item'; its columns are {format_list(q.columns)}. Items "
            "are matched by name, never by position."
        )
    return q_items, q.iloc[:, np.arange(q.shape[1]) != column_index]


def _validate_attributes(attributes: pd.Index) -> None:
    if not 1 <= len(attributes) <= MAX_ATTRIBUTE_COUNT:
        raise DataError(
            f"The Q-matrix has {format_count(len(attributes), 'attribute')} "
            f"({format_list(attributes)}); 1 to {MAX_ATTRIBUTE_COUNT} are supported, because each "
            "attribute doubles the profiles to sum over."
        )
    if (is_invalid := attributes.duplicated() | attributes.isin(["", *_RESERVED_NAMES])).any():
        raise DataError(
            f"The Q-matrix has the attribute name {attributes[is_invalid][0]!r}, which is blank, "
            "duplicated or reserved. Rename the column, or delete it if it is not an attribute."
        )
    validate_label_collisions(attributes)
