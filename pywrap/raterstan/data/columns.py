"""Selecting a model's columns from the user's table, parsing numbers and encoding labels."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.limits import validate_table_size

NUMERIC_ROLES = {"rank", "keying", "score"}
BLANK_VALUES = ["", "na", "n/a", "#n/a", "nan", "null", "."]
SOURCE_NOTES = "source_notes"  # the key, in a table's attrs, of notes on how it was read
LEVEL_SEPARATOR = " | "  # between the parts of a heading from a two-row header
MISSING_CODE_HINT = "If it is a missing code, pass missing=[{0}] (--missing={0})."
_BOOLEAN_SCORES = {"true": "1", "false": "0"}
_NUMBER_SYMBOLS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-"})
_DIGITS = re.compile(r"([0-9]{1,30})")

MissingCodes = Iterable[float | str] | float | str  # values that denote a missing response


def select_columns(
    data: pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Return the columns of the `required` and `optional` roles, named by role."""
    if not isinstance(data, pd.DataFrame):
        raise DataError(f"Expected a DataFrame, got {type(data).__name__}. Use raterstan.read().")
    validate_table_size(len(data))
    columns, roles = columns or {}, [*required, *optional]
    if not isinstance(columns, Mapping):
        raise DataError(f"columns maps roles to names, as in {{'person': 'id'}}; got {columns!r}.")
    if unknown := [role for role in columns if role not in roles]:
        raise DataError(f"'{unknown[0]}' is not a column role. Use one of {format_list(roles)}.")
    index_by_role: dict[str, int] = {}
    for role in roles:
        name, indices = columns.get(role, role), find_column_indices(data, role, columns)
        if len(indices) > 1:
            raise DataError(f"The data have {len(indices)} columns named '{name}'. Keep one.")
        if indices and indices[0] in index_by_role.values():
            raise DataError(f"The column '{name}' is mapped to two roles. Use a column per role.")
        if indices:
            index_by_role[role] = indices[0]
        elif role in required or role in columns:
            message = (
                f"The data have no column '{name}'; they have {format_list(data.columns, 12)}. "
                f"Name the {role} column with columns={{'{role}': ...}} or --column {role}=NAME."
            )
            if role in {"rater", "item", "score", "rank", "block"}:
                message += " For a table in wide form, use raterstan.from_wide or --across."
            raise DataError(message)
    table = data.iloc[:, list(index_by_role.values())].set_axis(list(index_by_role), axis=1)
    return table.apply(_strip_column).rename_axis([None] * table.index.nlevels)


def find_column_indices(data: pd.DataFrame, role: str, columns: Mapping[str, str]) -> list[int]:
    """Return the indices of the columns that match `role`, ignoring case and padding."""
    if role not in columns and role in map(normalize_name, columns.values()):
        return []  # the column of that name is mapped to another role
    expected = normalize_name(columns.get(role, role))
    return [index for index, name in enumerate(data.columns) if normalize_name(name) == expected]


def _strip_column(column: pd.Series) -> pd.Series:
    """Strip text, and make blank text missing. It becomes categorical, to be hashed only once."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, values = pd.factorize(column)
    stripped = [(x.strip() or None) if isinstance(x, str) else x for x in values.tolist()]
    new_codes, labels = pd.factorize(np.array([*stripped, None], dtype=object))
    categories = pd.Index(labels, dtype=object)
    return pd.Series(pd.Categorical.from_codes(new_codes[codes], categories), column.index)


def drop_blank_columns(table: pd.DataFrame, optional: Iterable[str]) -> pd.DataFrame:
    """Drop the `optional` columns in which every value is missing."""
    return table.drop(columns=[x for x in optional if x in table and table[x].isna().all()])


def get_column_names(data: pd.DataFrame) -> set[str]:
    """Return the normalized names; none for a non-table, which `select_columns` rejects."""
    return set(map(normalize_name, getattr(data, "columns", [])))


def merge_options(
    options: Mapping[str, Any], fitted: Mapping[str, Any], names: Sequence[str], data: pd.DataFrame
) -> dict[str, Any]:
    """Return the options for reading new `data`. The options `names` default to those in `fitted`.

    The missing codes of both apply, and so do the fitted column names that `data` has.
    """
    defaults = {name: fitted[name] for name in names if fitted.get(name) is not None}
    column_names, fitted_columns = get_column_names(data), fitted.get("columns") or {}
    columns = {role: x for role, x in fitted_columns.items() if normalize_name(x) in column_names}
    columns.update(options.get("columns") or {})
    missing = normalize_missing_codes(fitted.get("missing", ()))
    missing += normalize_missing_codes(options.get("missing", ()))
    return {**defaults, **options, "columns": columns, "missing": missing}


def normalize_name(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def format_label(label: object) -> str:
    """Return a label as text, with 7.0 as "7": a column with blanks stores ids as floats."""
    is_integer = isinstance(label, float | np.floating) and float(label).is_integer()
    return f"{label:z.0f}" if is_integer else str(label)


def normalize_label(label: object) -> str:
    return normalize_name(format_label(label))


def find_label_indices(labels: Iterable[object], reference: Iterable[object]) -> IntArray:
    """Return the index of each label in `reference`, or -1."""
    return pd.Index(map(format_label, reference)).get_indexer(pd.Index(map(format_label, labels)))


def recode_labels(labels: pd.Index, fitted_labels: pd.Index) -> IntArray:
    """Return the index of each label of new data in `fitted_labels`."""
    indices = find_label_indices(labels, fitted_labels)
    if (indices < 0).any():
        raise DataError(
            f"The fit has no {fitted_labels.name} {format_list(labels[indices < 0])}; it has "
            f"{format_list(fitted_labels)}. Correct the labels, exclude those rows, or fit old and "
            "new data together."
        )
    return indices


def parse_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the column as floats, and a mask of the values that are neither numbers nor blank."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float), pd.Series(False, index=column.index)
    codes, values = pd.factorize(column)
    texts = pd.Series([*map(normalize_name, values), ""])
    numerals = texts.replace(_BOOLEAN_SCORES).str.translate(_NUMBER_SYMBOLS)
    numbers = pd.to_numeric(numerals, errors="coerce").astype(float)
    _validate_decimal_separator(texts[numbers.notna()], numbers.dropna(), column.name)
    is_invalid = numbers.isna() & ~texts.isin(BLANK_VALUES)
    return numbers.take(codes).set_axis(column.index), is_invalid.take(codes).set_axis(column.index)


def _validate_decimal_separator(texts: pd.Series, numbers: pd.Series, name: object) -> None:
    """Reject 1,234 beside values such as 987, where it more probably means 1234 than 1.234."""
    for separator in ",.":
        has_separator = texts.str.contains(separator, regex=False)
        separated, pattern = texts[has_separator], rf"-?[1-9]\d{{0,2}}[{separator}]\d{{3}}"
        if len(separated) and separated.str.fullmatch(pattern).all():
            threshold = max(100, 5 * numbers[has_separator].abs().max())
            if numbers[~has_separator].abs().median() > threshold:
                raise DataError(
                    f"In the column '{name}', the '{separator}' in {separated.iloc[0]} may mark "
                    "decimals or thousands. Save the numbers without a thousands separator."
                )


def normalize_missing_codes(missing: MissingCodes) -> list[str]:
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    return list(map(normalize_label, codes))


def find_missing_codes(column: pd.Series, missing: MissingCodes) -> IntArray:
    """Return a mask of the cells that equal a missing code, as text or numerically."""
    if not (codes := normalize_missing_codes(missing)):
        return np.zeros(len(column), bool)
    inverse_index, values = pd.factorize(column)
    texts = pd.Series(list(map(normalize_label, values)), dtype=object)
    is_equal = np.isin(parse_numbers(texts)[0], parse_numbers(pd.Series(codes))[0])
    return np.append(is_equal | texts.isin(codes), False)[inverse_index]


def find_missing_values(column: pd.Series, missing: MissingCodes) -> IntArray:
    """Return a mask of the cells that are NaN, one of `BLANK_VALUES` or a missing code."""
    codes = [*BLANK_VALUES, *normalize_missing_codes(missing)]
    return column.isna().to_numpy() | find_missing_codes(column, codes)


def parse_numeric_column(table: pd.DataFrame, role: str) -> pd.Series:
    values, is_invalid = parse_numbers(table[role])
    raise_for_invalid_rows(
        table, is_invalid, f"the {role} is not a number. Leave a missing {role} blank."
    )
    return values


def format_rows(row_labels: pd.Index) -> str:
    """Return "row 7" or "rows 7, 9"."""
    return f"{'row' if len(row_labels) == 1 else 'rows'} {format_list(row_labels, 5)}"


def raise_for_invalid_rows(
    table: pd.DataFrame, is_invalid: pd.Series | IntArray, problem: str
) -> None:
    """Raise a DataError that shows the first invalid row, if there is one."""
    if len(indices := np.flatnonzero(is_invalid)):
        row = table.iloc[indices[:1]].astype(object).iloc[0].dropna()
        cells = ", ".join(
            f"{role} {value:g}" if isinstance(value, float) else f"{role} {value}"
            for role, value in row.items()
        )
        other_rows = table.index[indices].unique()[1:]
        suffix = f" Also in {format_rows(other_rows)}." if len(other_rows) else ""
        raise DataError(f"Row {row.name} ({cells}): {problem}{suffix}")


def validate_not_blank(table: pd.DataFrame, role: str) -> None:
    raise_for_invalid_rows(
        table, table[role].isna(), f"the {role} is blank. Fill it in or delete the row."
    )


def encode_labels(table: pd.DataFrame, role: str) -> tuple[IntArray, pd.Index]:
    """Return a column's 0-based codes and its labels, in natural order whatever the rows' order."""
    validate_not_blank(table, role)
    column = table[role].astype("category").cat
    values, used_codes = column.categories.tolist(), np.flatnonzero(np.bincount(column.codes))
    order = sorted(used_codes.tolist(), key=lambda code: _make_sort_key(values[code]))
    rank = np.zeros(len(values), int)
    rank[order] = range(len(order))
    return rank[column.codes], pd.Index([values[code] for code in order], name=role)


def _make_sort_key(label: object) -> str:
    """Sort "r2" before "r10". String keys sort several times faster than lists."""
    return _DIGITS.sub(lambda number: "\0" + number[0].zfill(30), str(label)) + f"\0\0{label!r}"


def describe_label_collisions(labels: pd.Index) -> list[str]:
    """Return a note on the first labels, such as "Kim" and "kim", that may denote one element."""
    keys = pd.Index(normalize_name("\0".join(map(str, labels.tolist()))).split("\0"), dtype=object)
    if not keys.has_duplicates:
        return []
    variants = format_list(map(repr, labels[keys == keys[keys.duplicated()][0]]))
    return [
        f"The {labels.name} labels {variants} differ only in case or type. If they denote one "
        f"{labels.name}, use one spelling."
    ]


def validate_label_collisions(labels: pd.Index) -> None:
    if notes := describe_label_collisions(labels):
        raise DataError(f"{notes[0]} If not, rename one.")
