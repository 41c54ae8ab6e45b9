"""Cleaning and validating a table before a model indexes it.

Only new input is screened. A saved fit stores the result, so a stricter check in a later release
cannot prevent it from loading.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    NUMERIC_ROLES,
    SOURCE_NOTES,
    MissingCodes,
    find_column_indices,
    find_missing_codes,
    format_label,
    normalize_label,
    normalize_name,
    parse_numbers,
)
from raterstan.data.derived_scores import choose_sample_size, find_derived_columns
from raterstan.data.spelling import LabelColumn, align_spellings, factorize_columns, merge_spellings
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list

ACCEPTED_LABELS = "accepted"  # the key, in a table's attrs, of the labels in `from_wide(accept=)`
SUMMARY_WORDS = "total|sum|mean|average|avg|median"
SUMMARY_LABEL = re.compile(
    r"((grand|sub|class|group|cohort|overall)[ _-]?)?"
    rf"({SUMMARY_WORDS}|percent(age)?|%|mittelwert|moyenne|promedio)s?([ _]?(score|mark))?:?"
    r"|max(imum)?[ _](point|score|mark)s?|points[ _]possible|out[ _]of|pass(ed|/fail)?|band"
)
# These labels, such as "range", can name a criterion but not a rater.
_DERIVED_RATER_LABEL = re.compile(
    r"(resolved|adjudicated|agreed|final|consensus|highest|lowest|maximum|minimum|difference"
    r"|diff|discrepancy|range|sd|grade|level|rank|result|n[ _]raters)([ _]?(score|mark))?"
)


def list_labels(labels: object) -> list[str]:
    """Return one label, several, or None as a list of texts."""
    if isinstance(labels, Iterable) and not isinstance(labels, str):
        return list(map(format_label, labels))
    return [] if labels is None else [format_label(labels)]


def is_summary_label(label: object, role: str) -> bool:
    name = normalize_name(label)
    is_derived_rater = role == "rater" and _DERIVED_RATER_LABEL.fullmatch(name)
    return bool(SUMMARY_LABEL.fullmatch(name) or is_derived_rater)


def coerce_scores(column: pd.Series, missing: MissingCodes) -> FloatArray:
    """Return the column as numbers, with NaN for anything else and for the `missing` codes."""
    values = parse_numbers(column)[0].to_numpy()
    return np.where(find_missing_codes(column, missing) | ~(np.abs(values) < 1e30), np.nan, values)


def screen_table(
    data: pd.DataFrame,
    roles: Sequence[str],
    options: Mapping[str, Any],
    checked_roles: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, dict[str, Any], list[str]]:
    """Exclude the `drop` labels, merge variant spellings, and reject derived scores such as totals.

    Return the table, the options other than `drop` and `accept`, and notes for the fit. The model
    itself rejects a missing column or a malformed option. `checked_roles` limits the search for
    derived scores; in scoring, only the persons are new.
    """
    options = dict(options)
    drop, accept = (list_labels(options.pop(name, ())) for name in ["drop", "accept"])
    names = options.get("columns") or {}
    if not isinstance(data, pd.DataFrame) or not isinstance(names, Mapping):
        return data, options, []
    tables = {name: value for name, value in options.items() if isinstance(value, pd.DataFrame)}
    notes = [note for x in [data, *tables.values()] for note in x.attrs.get(SOURCE_NOTES, [])]
    accepted = set(map(normalize_name, [*accept, *data.attrs.get(ACCEPTED_LABELS, [])]))
    positions = {role: x[0] for role in roles if (x := find_column_indices(data, role, names))}
    label_positions = {role: x for role, x in positions.items() if role not in NUMERIC_ROLES}
    if drop:
        data, drop_notes = _drop_rows(data, factorize_columns(data, label_positions), drop)
        notes += drop_notes
    columns = factorize_columns(data, label_positions)
    data, merge_notes = merge_spellings(data, columns)
    columns = factorize_columns(data, label_positions) if merge_notes else columns
    options |= {name: align_spellings(table, columns) for name, table in tables.items()}
    if "score" in positions and len(data):
        columns.pop("group", None)
        score = coerce_scores(data.iloc[:, positions["score"]], options.get("missing", ()))
        _validate_elements(columns, checked_roles or list(columns), score, accepted)
    return data, options, notes + merge_notes


def _drop_rows(
    data: pd.DataFrame, columns: Mapping[str, LabelColumn], drop: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    is_dropped, notes = np.zeros(len(data), bool), []
    keys = {role: list(map(normalize_label, column.labels)) for role, column in columns.items()}
    for label in drop:
        key = normalize_name(label)
        roles = [role for role in columns if key in keys[role]]
        if not roles:
            raise DataError(f"drop names '{label}', which is not a label in the data.")
        if len(roles) > 1:
            raise DataError(
                f"drop names '{label}', which is a label in several columns: {format_list(roles)}. "
                "Delete its rows from the table."
            )
        [role] = roles
        is_match = np.append(np.equal(keys[role], key), False)[columns[role].codes]
        is_dropped |= is_match
        count = format_count(int(is_match.sum()), "row was", "rows were")
        notes.append(f"{count} excluded: the {role} {label} was dropped.")
    return data[~is_dropped], notes


def _validate_elements(
    columns: Mapping[str, LabelColumn], roles: Sequence[str], score: FloatArray, accepted: set[str]
) -> None:
    is_rated = ~np.isnan(score) & np.all([column.codes >= 0 for column in columns.values()], axis=0)
    if len(columns) < 2 or not is_rated.any():
        return
    codes = {role: column.codes[is_rated] for role, column in columns.items()}
    for role in reversed([role for role in roles if role in columns]):
        context = factorize_codes(*(code for other, code in codes.items() if other != role))[1]
        sample = _tabulate_sample(context, codes[role], score[is_rated])
        reasons, labels = find_derived_columns(sample, role == "person"), columns[role].labels
        for index, label in enumerate(labels):
            is_word = isinstance(label, str) and label[-1:] not in "0123456789"
            if is_word and is_summary_label(label, role):
                reasons.setdefault(index, "is named like a summary")
        for index, reason in reasons.items():
            if normalize_name(label := format_label(labels[index])) not in accepted:
                raise DataError(
                    f"The {role} '{label}' {reason}, so it would bias the estimates. Exclude it "
                    f"with drop=[{label!r}] (--drop={label!r}). If it is an independent {role}, "
                    f"pass accept=[{label!r}] (--accept={label!r})."
                )


def _tabulate_sample(context: IntArray, element: IntArray, score: FloatArray) -> FloatArray:
    """Return the (context, element) scores of a sample of the contexts with 3 or more ratings."""
    element_count = int(element.max()) + 1
    eligible = np.flatnonzero(np.bincount(context) >= 3)
    sample = eligible[:: max(len(eligible) // choose_sample_size(element_count), 1)]
    row = np.full(context.max() + 1, -1)
    row[sample] = np.arange(len(sample))
    table, is_sampled = np.full((len(sample), element_count), np.nan), row[context] >= 0
    table[row[context[is_sampled]], element[is_sampled]] = score[is_sampled]
    return table
