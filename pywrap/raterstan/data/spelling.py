"""Merging labels that differ only in spacing, invisible characters or number format."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raterstan.data.columns import format_label, normalize_name
from raterstan.utils.arrays import IntArray
from raterstan.utils.formatting import format_list

STATEMENT_ROLES = {"item", "first", "second", "chosen", "winner", "loser", "most", "least"}
REFERENCE_COLUMNS = {"element", "scale", "statement", "item", "block"}  # of an option's table
_IRREGULAR_SPELLING = re.compile(r"[^ -~]|  |\.0* ?(\||$)")  # in labels that are joined by "|"


class LabelColumn(NamedTuple):
    position: int
    codes: IntArray  # in order of appearance; -1 for a blank
    labels: list[Any]


def factorize_columns(data: pd.DataFrame, positions: Mapping[str, int]) -> dict[str, LabelColumn]:
    columns = {}
    for role, position in positions.items():
        codes, labels = pd.factorize(data.iloc[:, position])
        columns[role] = LabelColumn(position, codes, labels.tolist())
    return columns


def _normalize_spelling(label: object) -> str:
    """Remove invisible characters and repeated spaces, and write 1.0 as 1."""
    text = format_label(label)
    if not text.isascii():
        text = "".join(character for character in text if unicodedata.category(character) != "Cf")
        text = unicodedata.normalize("NFC", text)
    integer_part, point, decimals = (text := " ".join(text.split())).partition(".")
    return integer_part if point and integer_part.isdigit() and not decimals.strip("0") else text


def merge_spellings(
    data: pd.DataFrame, columns: Mapping[str, LabelColumn]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with variants replaced by their normalized spelling, and notes on them."""
    statement_roles, notes = [role for role in columns if role in STATEMENT_ROLES], []
    for roles in [statement_roles, *([role] for role in columns if role not in STATEMENT_ROLES)]:
        labels = list(dict.fromkeys(label for role in roles for label in columns[role].labels))
        if not (groups := _group_variants(labels)):
            continue
        data = data.copy()
        spelling = {label: key for key, group in groups.items() for label in group}
        for column in (columns[role] for role in roles):
            merged = [spelling.get(label, format_label(label)) for label in column.labels]
            data.isetitem(column.position, np.array([*merged, None], object)[column.codes])
        examples = format_list((" and ".join(map(repr, group)) for group in groups.values()), 3)
        notes.append(
            f"These {roles[0] if len(roles) == 1 else 'statement'} labels differ only in "
            f"spacing or number format, and were merged: {examples}."
        )
    return data, notes


def _group_variants(labels: list[Any]) -> dict[str, list[Any]]:
    """Return the groups of labels that need merging, by normalized spelling."""
    if not _IRREGULAR_SPELLING.search("|".join(x for x in labels if isinstance(x, str))):
        return {}
    groups: dict[str, list[Any]] = {}
    for label in labels:
        groups.setdefault(_normalize_spelling(label), []).append(label)
    # Padding, and 7 beside "7" in another column, need no merging.
    return {
        key: group
        for key, group in groups.items()
        if len(group) > 1 and len({format_label(label).strip() for label in group}) > 1
    }


def align_spellings(table: pd.DataFrame, columns: Mapping[str, LabelColumn]) -> pd.DataFrame:
    """Give the labels of anchors, a key or a Q-matrix the spelling that they have in the data."""
    labels = {format_label(label).strip() for column in columns.values() for label in column.labels}
    spelling, table = {_normalize_spelling(label): label for label in sorted(labels)}, table.copy()

    def align_label(label: object) -> object:
        is_variant = isinstance(label, str) and label not in labels
        return spelling.get(_normalize_spelling(label), label) if is_variant else label

    for index, name in enumerate(table.columns):
        if normalize_name(name) in REFERENCE_COLUMNS:
            table.isetitem(index, table.iloc[:, index].map(align_label).array)
    return table
