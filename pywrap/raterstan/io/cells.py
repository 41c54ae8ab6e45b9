"""Formatting a table's cells as text, for reports, the terminal, Markdown and LaTeX."""

import re

import pandas as pd

from raterstan.data.columns import format_label

_P_COLUMN_NAME = re.compile(r"p|ppp|p_(?!loo$).+|.+_p")


def flatten_index(table: pd.DataFrame) -> pd.DataFrame:
    """Convert a named index to columns, and drop an unnamed one, which holds row numbers."""
    result = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    for index in range(result.shape[1] - table.shape[1]):
        if result.dtypes.iloc[index].kind == "f":  # rounding would merge distinct ids
            result.isetitem(index, result.iloc[:, index].map(format_label).to_numpy())
    return result


def format_p_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with the p-values as text, "0.043" or "<0.001". Missing values stay NaN."""
    result = table.copy(deep=False)
    for index, (_, column) in enumerate(table.items()):
        result.isetitem(index, _format_p_column(column).array)
    return result


def _format_p_column(column: pd.Series) -> pd.Series:
    """Return a column of p-values as text, and any other column unchanged."""
    has_p_name = _P_COLUMN_NAME.fullmatch(str(column.name))
    if has_p_name and column.dtype.kind == "f" and column.dropna().between(0, 1).all():
        return column.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}", na_action="ignore")
    return column


def format_cells(table: pd.DataFrame) -> list[list[str]]:
    """Return each row's cells as text, rounded for reading."""
    columns = [format_column(column) for _, column in table.items()]
    return [[column[index] for column in columns] for index in range(len(table))]


def format_column(column: pd.Series) -> list[str]:
    """Use three decimals; one from 100 upward; and scientific notation if all values are small."""
    column = _format_p_column(column)
    is_small = column.dtype.kind == "f" and 1e-9 < column.abs().max() < 0.005

    def format_value(value: object, is_missing: bool) -> str:
        if is_missing:
            return ""
        if not isinstance(value, float):
            return str(value)
        return f"{value:z.1e}" if is_small else f"{value:z,.{1 if abs(value) >= 100 else 3}f}"

    return list(map(format_value, column.tolist(), column.isna(), strict=True))


def format_markdown(table: pd.DataFrame) -> str:
    """Return a Markdown table with aligned columns."""
    table = flatten_index(table)
    rows = [list(map(str, table.columns)), *format_cells(table)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths, strict=True)) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)
