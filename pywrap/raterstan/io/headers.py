"""Cleaning a file's cells, and separating its header from its data rows."""

from statistics import median_low

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    LEVEL_SEPARATOR,
    format_label,
    format_rows,
    normalize_name,
    parse_numbers,
)
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

ROLE_NAMES = ["person", "rater", "item", "score", "rank", "statement"]
SAMPLE_ROW_COUNT = 100
QUALTRICS_LABELS = {"Start Date", "End Date", "Recorded Date", "Response ID", "Response Type"}


def convert_to_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return the values as a text file would hold them, with rows numbered from 1."""

    def convert_column(column: pd.Series) -> pd.Series:
        if column.dtype == object:  # lists and records are not hashable
            column = column.map(format_label, na_action="ignore")
        codes, values = pd.factorize(column)
        texts = np.array([*map(format_label, np.asarray(values)), ""], object)
        return pd.Series(texts[codes], column.index, dtype=str)

    return table.apply(convert_column).set_axis(range(1, len(table) + 1))


def strip_cells(cells: pd.DataFrame, keep_empty_columns: bool = False) -> pd.DataFrame:
    """Strip whitespace, make blank cells missing, and drop empty rows and columns."""
    cells = cells.apply(lambda column: column.str.strip())
    is_filled = cells.ne("") & cells.notna()
    return cells.where(is_filled).loc[is_filled.any(axis=1), is_filled.any() | keep_empty_columns]


def split_header(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows below the header, with its headings, and notes on any skipped rows."""
    cells = strip_cells(cells)
    if cells.empty:
        raise DataError("The table is empty.")
    start, level_count = _find_header_index(cells.head(SAMPLE_ROW_COUNT)), 1
    for index in [start - 1, start]:
        if 0 <= index < len(cells) - 2 and _is_two_row_header(cells, index):
            start, level_count = index, 2
            break
    cells = cells.iloc[start:].dropna(axis=1, how="all")
    stop = level_count + _count_qualtrics_rows(cells.iloc[level_count:])
    header, body, notes = cells.iloc[:stop], cells.iloc[stop:], []
    if len(header) > 1:
        notes.append(f"Rows {header.index[0]} to {header.index[-1]} were read as the header.")
    if len(repeats := _find_header_repeats(header, body)):
        body = body.drop(index=repeats)
        notes.append(f"The header is repeated, and was skipped, in {format_rows(repeats)}.")
    _validate_single_header(header.iloc[level_count - 1], body)
    headings = _join_headings(header) if level_count == 2 else header.iloc[0].fillna("").tolist()
    return body.set_axis(headings, axis=1), notes


def _find_header_index(sample: pd.DataFrame) -> int:
    """Return the index of the first row with about the median number of filled cells. If one of the
    first 10 rows has more and names a role, return its index. Rows above the header are a title."""
    filled_count = sample.notna().sum(axis=1)
    median_count = median_low(filled_count.tolist())
    # A header may have one blank cell, above a column of row names.
    allows_blank = sample.iloc[:, 0].isna() | (median_count > 3)
    is_full = filled_count >= np.maximum(median_count - allows_blank, min(2, filled_count.max()))
    has_role = is_full & sample.map(normalize_name).isin(ROLE_NAMES).any(axis=1)
    has_role &= (np.arange(len(sample)) < 10) & (filled_count > filled_count.iloc[is_full.argmax()])
    index = int((has_role if has_role.any() else is_full).argmax())
    # Both rows of a merged header can be sparse; `index` is then the first row of data.
    return index - 2 if index >= 2 and _is_two_row_header(sample, index - 2) else index


def _is_two_row_header(cells: pd.DataFrame, index: int) -> bool:
    """Whether two or more headings in row `index` each span several recurring headings below."""
    pairs = pd.DataFrame({"upper": cells.iloc[index].ffill(), "lower": cells.iloc[index + 1]})
    pairs = pairs.dropna()
    pairs = pairs[pairs["upper"].duplicated(keep=False)]
    if pairs["upper"].nunique() < 2 or not pairs["lower"].duplicated().any():
        return False
    # Numbered criteria resemble scores, but scores would not repeat under every heading.
    is_text = parse_numbers(pairs["lower"])[1].all()
    is_crossed = len(pairs) == pairs["upper"].nunique() * pairs["lower"].nunique()
    return bool(not pairs.duplicated().any() and (is_text or is_crossed))


def _join_headings(header: pd.DataFrame) -> list[str]:
    upper, lower = header.iloc[0], header.iloc[1]
    spanning = upper.ffill().where(lower.notna())
    is_spanned = spanning.notna() & spanning.duplicated(keep=False)
    joined = spanning + LEVEL_SEPARATOR + lower
    return lower.fillna(upper).fillna("").mask(is_spanned, joined).tolist()


def _count_qualtrics_rows(body: pd.DataFrame) -> int:
    """Count the rows that Qualtrics adds to a header: question texts, and usually import ids."""
    for index in reversed(range(min(len(body), 2))):
        if body.iloc[index].str.startswith('{"ImportId"').any():
            return index + 1
    return int(len(body) > 0 and body.iloc[0].isin(QUALTRICS_LABELS).sum() >= 2)


def _find_header_repeats(header: pd.DataFrame, body: pd.DataFrame) -> pd.Index:
    """Return the numbers of the rows that copy a header row, as in concatenated files."""
    repeats = body.index[:0]
    for _, headings in header.iterrows():
        rows, headings = body, headings.dropna()
        for column, heading in headings.items():
            texts = rows[column].str.lstrip("\N{BYTE ORDER MARK}").str.lower()
            rows = rows[texts == heading.lower()]
        if len(headings) > 1 and parse_numbers(headings)[1].any():
            repeats = repeats.union(rows.index)
    return repeats


def _validate_single_header(headings: pd.Series, body: pd.DataFrame) -> None:
    """Reject a later header with other or reordered columns: its scores would be mislabeled."""
    names = headings.dropna().str.lower()
    if len(names) < 2 or not parse_numbers(names)[1].all():
        return
    candidates = body[body[names.index[0]].str.lower().isin(names)].head(SAMPLE_ROW_COUNT)
    for row_number, row in candidates.iterrows():
        cells = row.dropna().str.lower()
        has_same_start = cells.iloc[0] == names.iloc[0] and parse_numbers(cells)[1].all()
        if len(cells) > 1 and (has_same_start or set(cells) == set(names)):
            raise DataError(
                f"Row {row_number} is a second header, and differs from the first: "
                f"{format_list(row.dropna())}. Use one header and one column order for all rows."
            )
