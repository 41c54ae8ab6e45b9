"""Reading a table from a file of any supported format."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from raterstan.data.columns import NUMERIC_ROLES, SOURCE_NOTES, normalize_name, parse_numbers
from raterstan.io.headers import convert_to_cells, split_header, strip_cells
from raterstan.io.read_limits import guard_reading, validate_shape
from raterstan.io.text_files import read_delimited_file
from raterstan.io.workbooks import WORKBOOK_SUFFIXES, read_sheet_cells
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike


def read(path: PathLike, *, sheet: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    r"""Read a table from a text, Excel, OpenDocument, SPSS, Stata or Parquet file.

    Empty rows, a title above the header and repeated headers are skipped. A fit to the table
    reports any repeated or multirow header, and any encoding other than Unicode.

    Parameters
    ----------
    path : str or path-like
        The file. Its extension selects the format: .xlsx, .xlsm, .xlsb, .xls, .ods, .sav, .zsav,
        .dta or .parquet. Any other file is text, delimited by commas, semicolons, tabs or bars.
    sheet : str, optional
        The name of a workbook's sheet. It is required if several sheets have content.
    encoding : str, optional
        The encoding of a text file, such as "cp1251". By default it is detected.

    Returns
    -------
    DataFrame
        Columns named score, rank or keying are numeric if all their values are. Other columns are
        text, so "007", "NA" and "none" remain ids. Blank cells are missing. The index holds the row
        numbers that a spreadsheet or statistics program shows, which error messages quote.

    Raises
    ------
    DataError
        If the file is missing, empty, malformed or too large, or `sheet` or `encoding` is invalid.

    See Also
    --------
    from_wide : Convert a table with a column per rater, item or statement to long form.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import raterstan as rs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "ratings.csv")
    ...     _ = path.write_text("person;rater;score\n007;Kim;4,5\n7;Lee;3\n")
    ...     rs.read(path)
      person rater  score
    2    007   Kim    4.5
    3      7   Lee    3.0
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        table, notes = split_header(read_sheet_cells(path, sheet))
    elif sheet is not None:
        raise DataError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    elif suffix in _DATASET_READERS:
        with guard_reading(path):
            table = _DATASET_READERS[suffix](path)
        table, notes = strip_cells(convert_to_cells(table), keep_empty_columns=True), []
    else:
        table, notes = read_delimited_file(path, encoding)
    for index, name in enumerate(table.columns):
        if normalize_name(name) in NUMERIC_ROLES:
            numbers, is_invalid = parse_numbers(table.iloc[:, index])
            if not is_invalid.any():
                table.isetitem(index, numbers.to_numpy())
    if notes:
        table.attrs[SOURCE_NOTES] = [f"{path.name}: {note}" for note in notes]
    return table


def _read_spss(path: Path) -> pd.DataFrame:
    from pyreadstat import read_sav

    metadata = read_sav(path, metadataonly=True)[1]
    validate_shape(path, metadata.number_rows or 0, metadata.number_columns)
    return read_sav(path)[0]


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    validate_shape(path, metadata.num_rows, metadata.num_columns)
    table = pd.read_parquet(path, dtype_backend="numpy_nullable")  # long ids lose no digits
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


_DATASET_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".sav": _read_spss,
    ".zsav": _read_spss,
    ".dta": lambda path: pd.read_stata(path, convert_categoricals=False),
    ".parquet": _read_parquet,
}
