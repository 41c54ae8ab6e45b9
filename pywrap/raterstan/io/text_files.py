"""Decoding text files, and parsing delimited text."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd

from raterstan.io.headers import SAMPLE_ROW_COUNT, split_header
from raterstan.io.read_limits import guard_reading, validate_shape
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

DELIMITERS = "\t;|,"  # the comma is last, so it loses a tie: it may be a decimal separator
_ENCODING_HINT = "specify the encoding with encoding=NAME (--encoding NAME)."


def read_text(path: Path) -> str:
    """Return a file's text, decoded with the detected encoding."""
    return decode_file(path)[0]


def decode_file(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, and a note that states its encoding if that is not Unicode."""
    with guard_reading(path):
        content = path.read_bytes()
    encoding = encoding or _detect_encoding(content)
    if encoding is None or "\0" in (text := _decode_strictly(path, content, encoding)):
        raise DataError(
            f"{path} is not a text file. Save it as CSV in UTF-8, or give it the extension of its "
            "format, such as .xlsx, .sav, .dta or .parquet."
        )
    if not any(character.isalnum() for character in text):
        raise DataError(f"{path} is empty.")
    if text.isascii() or codecs.lookup(encoding).name.startswith("utf"):
        return text, []
    words = re.split(rf'[\s"{DELIMITERS}]+', text[:100_000])
    examples = format_list(dict.fromkeys(word for word in words if not word.isascii()), 4)
    return text, [
        f"The text was read as {encoding}. If this misspells {examples or 'any label'}, "
        + _ENCODING_HINT
    ]


def _detect_encoding(content: bytes) -> str | None:
    """Return None for binary content."""
    import chardet

    # ASCII lines carry no evidence, and would outweigh the names in a wide table's header.
    sample = b"".join(line for line in io.BytesIO(content) if not line.isascii()) or content
    return chardet.detect(sample, prefer_superset=True)["encoding"]


def _decode_strictly(path: Path, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise DataError(
            f"encoding={encoding!r} is unknown. Examples: 'utf-8', 'cp1251', 'shift_jis'."
        ) from None
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, line {line_number} is not {encoding} text. Save the file in UTF-8, or "
            + _ENCODING_HINT
        ) from None


def read_delimited_file(path: Path, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the values as text, indexed by row number, and notes on how they were read."""
    text, encoding_notes = decode_file(path, encoding)
    try:
        delimiter, column_count = _detect_delimiter(text)
        validate_shape(path, max(text.count("\n"), text.count("\r")), column_count)
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            names=range(column_count),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{path} cannot be parsed as a table: {str(error).strip()}") from error
    cells = cells.set_axis(range(1, len(cells) + 1))
    if '"' in text and len(cells) < text.count("\n"):
        _validate_quotes(path, cells, delimiter)
    if "'" in text:  # `write_csv` escapes with it a label that would be read as a formula
        cells = cells.replace(r"^'([=+\-@])", r"\1", regex=True)
    table, header_notes = split_header(cells)
    last = table.iloc[:, -1].dropna()
    if delimiter == "," and last.name == "" and table.shape[1] > 2 and last.str.isdigit().all():
        raise DataError(
            f"{path}, row {last.index[0]} has more cells than the header. If it has a decimal "
            "comma, use a decimal point, or separate the columns by semicolons."
        )
    return table, encoding_notes + header_notes


def _validate_quotes(path: Path, cells: pd.DataFrame, delimiter: str) -> None:
    """Reject a multiline cell in which a line has the delimiters of a complete row."""
    row_pattern = f"\n[^\n]*(?:{re.escape(delimiter)}[^\n]*){{{max(cells.shape[1] - 1, 1)}}}"
    contains_row = cells.apply(lambda column: column.str.contains(row_pattern)).any(axis=1)
    if contains_row.any():
        raise DataError(
            f"{path}, row {contains_row.idxmax()}: a quotation mark is not closed, so later rows "
            "would be read as part of one cell. Close or delete it."
        )


def _detect_delimiter(text: str) -> tuple[str, int]:
    """Return the delimiter that gives the most rows one width, and the number of columns."""
    width_counts = {}
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(text[:5_000_000], newline=""), delimiter=delimiter)
        width_counts[delimiter] = Counter(map(len, islice(rows, SAMPLE_ROW_COUNT)))

    def measure_regularity(delimiter: str) -> tuple[int, int]:
        counts = [count for width, count in width_counts[delimiter].items() if width > 1]
        return sum(counts) + max(counts, default=0), max(counts, default=0)

    delimiter = max(DELIMITERS, key=measure_regularity)
    return delimiter, max(width_counts[delimiter])
