"""LaTeX tables that fit the page, using only the packages booktabs and longtable.

A wide table is split by columns into panels, each of which repeats the key columns. Widths are in
em of \\footnotesize.
"""

import re
from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple, Self

import pandas as pd

from raterstan.core.table_notes import get_notes
from raterstan.io.cells import flatten_index, format_column

LINE_WIDTH = 38.5  # the narrowest in the standard classes, at 10, 11 or 12 pt, is 38.9
COLUMN_GAP = 0.9
MAX_WORD_WIDTH = 25.0  # in a caption or note; a wider word may break anywhere
# Upper bounds for Computer Modern, with kerning. Any other character counts as 1.05.
_CHARACTER_WIDTHS = (
    dict.fromkeys(ascii_uppercase.replace("M", "").replace("W", "") + "+=<>@&w", 0.8)
    | dict.fromkeys(ascii_lowercase.replace("m", "").replace("w", ""), 0.56)
    | dict.fromkeys(digits + "acegz", 0.505)
    | {"b": 0.59, "p": 0.59, "o": 0.53}
    | dict.fromkeys("rst()", 0.4)
    | dict.fromkeys("fij- ", 0.34)
    | dict.fromkeys("l.,:;", 0.29)
)
_ESCAPES = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " "}  # after \\ the first two would be options
)


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    is_numeric: bool
    width: float  # until it is narrowed, the width at which only the heading wraps

    @classmethod
    def from_series(cls, values: pd.Series) -> Self:
        heading, cells = str(values.name).replace("_", " "), format_column(values)
        width = max(map(_measure_text, {*heading.split(), *cells}), default=0.0)
        return cls(heading, cells, pd.api.types.is_numeric_dtype(values), width)

    def limit_width(self, max_width: float) -> Self:
        return self._replace(width=min(self.width, max_width))


def format_latex(name: str, table: pd.DataFrame) -> str:
    """Return a longtable per panel, then the notes. The keys are the index, or the first column."""
    flat_table, notes = flatten_index(table), get_notes(table)
    columns = [_Column.from_series(x) for _, x in flat_table.items() if x.name != "note" or x.any()]
    key_count = max(flat_table.shape[1] - table.shape[1], 1)
    lines = [
        r"% Needs \usepackage{booktabs,longtable}",
        rf"\begingroup\footnotesize\frenchspacing\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}em}}",
    ]
    caption = _escape_text(name.replace("_", " ").capitalize(), MAX_WORD_WIDTH)
    for index, panel in enumerate(_split_columns(columns[:key_count], columns[key_count:])):
        if index == 0:
            lines += _format_panel(panel, rf"\caption{{{caption}}}")
        else:
            lines.append(r"\addtocounter{table}{-1}")
            lines += _format_panel(panel, rf"\caption[]{{{caption} (continued)}}")
    lines += [rf"{{\raggedright {_escape_text(note, MAX_WORD_WIDTH)}\par}}" for note in notes]
    return "\n".join([*lines, r"\endgroup", ""])


def _split_columns(keys: list[_Column], values: list[_Column]) -> Iterator[list[_Column]]:
    """Yield the panels. Keys wrap if they would take over half the line from the value columns."""
    keys = _allocate_widths(keys, max(LINE_WIDTH / 2, LINE_WIDTH - _sum_widths(values)))
    available_width = LINE_WIDTH - _sum_widths(keys)
    panel: list[_Column] = []
    for column in values:
        column = column.limit_width(available_width - COLUMN_GAP)
        if panel and _sum_widths(panel) + column.width + COLUMN_GAP > available_width:
            yield keys + panel
            panel = []
        panel.append(column)
    yield keys + panel


def _sum_widths(columns: list[_Column]) -> float:
    return sum(column.width + COLUMN_GAP for column in columns)


def _allocate_widths(columns: list[_Column], total_width: float) -> list[_Column]:
    """Narrow the widest columns to one width, so that all fit in `total_width` with their gaps."""
    widths = sorted(column.width for column in columns)
    text_width = total_width - COLUMN_GAP * len(columns)
    limits = [(text_width - sum(widths[:i])) / (len(widths) - i) for i in range(len(widths))]
    return [column.limit_width(max(limits)) for column in columns]


def _format_panel(panel: list[_Column], caption: str) -> Iterator[str]:
    def format_row(texts: Sequence[str], position: str) -> str:
        cells = (_format_cell(*cell, position) for cell in zip(texts, panel, strict=True))
        return " & ".join(cells) + r" \\"

    alignments = "".join("r" if column.is_numeric else "l" for column in panel)
    header = [r"\toprule", format_row([column.heading for column in panel], "b"), r"\midrule"]
    yield rf"\begin{{longtable}}{{{alignments or 'l'}}}"
    yield from [rf"{caption} \\", *header, r"\endfirsthead", *header, r"\endhead"]
    for row in zip(*(column.cells for column in panel), strict=True):
        yield format_row(row, "t")
    yield from [r"\bottomrule", r"\end{longtable}"]


def _format_cell(text: str, column: _Column, position: str) -> str:
    """Wrap text wider than its column. `position` is the line that aligns with the row: t or b."""
    width = column.width
    if _measure_text(text) <= width:
        return text.translate(_ESCAPES)
    alignment = r"\raggedleft" if column.is_numeric else r"\raggedright"
    return rf"\parbox[{position}]{{{width:.2f}em}}{{{alignment} {_escape_text(text, width)}\strut}}"


def _escape_text(text: str, max_word_width: float) -> str:
    """Escape `text`, and allow line breaks inside the words that exceed `max_word_width`."""
    return "".join(
        r"\allowbreak{}".join(character.translate(_ESCAPES) for character in word)
        if _measure_text(word) > max_word_width
        else word.translate(_ESCAPES)
        for word in re.split("( )", text)
    )


def _measure_text(text: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(character, 1.05) for character in text)
