"""Formatting and printing results for the terminal."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import click
import pandas as pd

from raterstan.api.fit import Fit
from raterstan.core.table_notes import get_notes
from raterstan.io.cells import format_p_columns
from raterstan.reporting.overview import describe_model_fit

MAX_PRINTED_ROW_COUNT = 40


def wrap_lines(paragraphs: Iterable[str]) -> list[str]:
    return [textwrap.fill(paragraph, 100) for paragraph in paragraphs]


def format_summary(fit: Fit[Any]) -> str:
    statistics = describe_model_fit(fit.state)
    return "\n".join([str(fit), *wrap_lines(["", *fit.highlights(), "", *statistics])])


def format_table(table: pd.DataFrame, columns: Iterable[str] | None = None) -> str:
    """Format `columns`: by default `attrs["brief"]`, or else all but the intervals' bounds."""
    if columns is None:
        is_bound = table.columns.str.endswith(("_lower", "_upper"))
        columns = table.attrs.get("brief", table.columns[~is_bound])
    selection = table.filter([name for name in columns if name != "note" or table["note"].any()])
    selection = format_p_columns(selection).reset_index(allow_duplicates=True)
    text = selection.to_string(index=False, float_format="{:z.2f}".format, na_rep="")
    return "\n".join([text, *wrap_lines(get_notes(table))])


def print_tables(tables: Mapping[str, pd.DataFrame]) -> None:
    """Print those tables that are neither empty nor too long for a terminal."""
    for name, table in tables.items():
        if 0 < len(table) <= MAX_PRINTED_ROW_COUNT:
            click.echo(f"\n{name.replace('_', ' ').capitalize()}\n{format_table(table)}")
