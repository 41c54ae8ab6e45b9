"""Exporting tables. In every format, a user's label stays text."""

import ntpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pandas as pd

from raterstan.io.cells import flatten_index
from raterstan.io.latex import format_latex
from raterstan.io.workbooks import write_workbook
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike, replace_files, write_csv, write_text

MAX_STEM_LENGTH = 200  # file systems allow 255 bytes in a name


def export_tables(tables: pd.DataFrame | Mapping[str, pd.DataFrame], path: PathLike) -> None:
    """Write tables to an Excel, LaTeX or CSV file, or to a directory of CSV files.

    A named index is written as columns. Excel and LaTeX files include the tables' notes. LaTeX
    rounds numbers for reading, and prints a p-value below 0.001 as "<0.001"; Excel and CSV files
    keep the numbers. A label such as "=A1" never becomes a spreadsheet formula.

    Parameters
    ----------
    tables : DataFrame or dict of str to DataFrame
        One table, which is named after the file, or several by name.
    path : str or path-like
        The extension selects the format: .xlsx has a sheet per table, .tex has longtables, and .csv
        takes one table. A path without an extension is a directory, which receives a CSV file per
        table. Existing files are replaced, and are left unchanged if writing fails.

    Raises
    ------
    DataError
        If the extension is unsupported, a file's directory does not exist, or a workbook would
        exceed the free memory.
    OSError
        If writing fails.

    See Also
    --------
    Fit.export : Export all tables of a fit.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> import raterstan as rs
    >>> table = pd.DataFrame({"measure": [0.25, -0.25]}, pd.Index(["Kim", "Lee"], name="rater"))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     rs.export_tables(table, path := pathlib.Path(directory, "raters.csv"))
    ...     path.read_text().split()
    ['rater,measure', 'Kim,0.25', 'Lee,-0.25']
    """
    path = Path(path)
    tables = {path.stem: tables} if isinstance(tables, pd.DataFrame) else tables
    match path.suffix.lower():
        case ".xlsx":
            write_workbook(path, {name: flatten_index(table) for name, table in tables.items()})
        case ".tex":
            write_text(path, "\n".join(format_latex(*item) for item in tables.items()))
        case ".csv" if len(tables) == 1:
            write_csv(path, flatten_index(*tables.values()))
        case "":
            _write_csv_files(path, tables)
        case _:
            raise DataError(
                f"Cannot export to {path.name}. Use .xlsx, .tex, a directory, or .csv (one table)."
            )


def _write_csv_files(directory: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    file_names = make_csv_names(tables)
    with TemporaryDirectory(prefix=".raterstan-", dir=directory) as staging_directory:
        for file_name, table in zip(file_names, tables.values(), strict=True):
            write_csv(Path(staging_directory, file_name), flatten_index(table))
        replace_files(Path(staging_directory), directory, file_names)


def make_csv_names(table_names: Iterable[str]) -> list[str]:
    """Return file names that are valid on every platform, and distinct even if case is ignored."""
    file_names: list[str] = []
    for table_name in table_names:  # it may be the name of a user's column
        stem = quote(table_name, safe=" ")[:MAX_STEM_LENGTH]
        if ntpath.isreserved(f"{stem}.csv"):  # a device, such as AUX or NUL
            stem = f"_{stem}"
        while f"{stem}.csv".lower() in map(str.lower, file_names):
            stem += "_"
        file_names.append(f"{stem}.csv")
    return file_names
