"""Reading and writing spreadsheet workbooks."""

import math
import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import pandas as pd

from raterstan.core.table_notes import get_notes
from raterstan.data.columns import normalize_name
from raterstan.io.headers import convert_to_cells
from raterstan.io.read_limits import guard_reading, validate_shape
from raterstan.utils.errors import DataError
from raterstan.utils.files import write_bytes
from raterstan.utils.formatting import format_list
from raterstan.utils.limits import validate_memory

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MAX_SHEET_ROW_COUNT = 1_000_000  # a longer table continues in another sheet
BYTES_PER_CELL = 300  # of memory, while a workbook is assembled


def read_sheet_cells(path: Path, sheet: str | None) -> pd.DataFrame:
    """Return the cells of `sheet`, or of the only nonempty sheet, as text indexed by row number."""
    from python_calamine import CalamineWorkbook

    with guard_reading(path, may_be_archive=True), CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if sheet is not None:
            names = [name for name in names if normalize_name(name) == normalize_name(sheet)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        nonempty_sheets = [candidate for candidate in sheets if candidate.height]
        if names and not nonempty_sheets:
            raise DataError(f"{path} is empty.")
        if len(nonempty_sheets) != 1:
            raise DataError(
                f"{path} has the sheets {format_list(book.sheet_names, 20)}. Select one with "
                f"sheet=NAME, or as '{path.name}#NAME' on the command line."
            )
        [content] = nonempty_sheets
        validate_shape(path, content.total_height, content.total_width)
        values = pd.DataFrame(content.to_python(skip_empty_area=False), dtype=object)
    return convert_to_cells(values)


def write_workbook(path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table's columns and notes to a sheet. Text never becomes a formula or a link."""
    from xlsxwriter import Workbook

    required_bytes = BYTES_PER_CELL * sum(table.size for table in tables.values())
    validate_memory(required_bytes, f"Writing {path.name}", "Export CSV files instead.")
    # In memory, because XlsxWriter leaves its temporary files open after a failed write.
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with Workbook(buffer := BytesIO(), options) as book:
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for start in range(0, max(len(table), 1), MAX_SHEET_ROW_COUNT):
                rows = table.iloc[start : start + MAX_SHEET_ROW_COUNT].astype(object)
                sheet = book.add_worksheet(_make_sheet_name(name, list(book.sheetnames)))
                # Otherwise text such as {=1+1} would still become a formula.
                sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, rows.shape[1], 14)
                sheet.write_row(0, 0, map(str, rows.columns), bold)
                for row_index, row in enumerate(rows.where(rows.notna(), None).to_numpy(), 1):
                    sheet.write_row(row_index, 0, map(_convert_value, row))
                sheet.write_column(len(rows) + 2, 0, get_notes(table))
    write_bytes(path, buffer.getbuffer())


def _convert_value(value: object) -> object:
    if isinstance(value, float) and math.isfinite(value):
        return value + 0.0  # -0.0 becomes 0.0
    return value if value is None or isinstance(value, int) else str(value)


def _make_sheet_name(name: str, existing_names: list[str]) -> str:
    valid_name = re.sub(r"[\[\]:*?/\\']", "_", name)[:27] or "table"
    is_duplicate = valid_name.lower() in map(str.lower, existing_names)
    return f"{valid_name} {len(existing_names) + 1}" if is_duplicate else valid_name
