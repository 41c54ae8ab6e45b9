"""Reading the lines of a specification's files: text, workbooks and statistical data sets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import pandas as pd

from raterstan.data.columns import format_label, normalize_name
from raterstan.families.mfrm.facets_files.lines import Line
from raterstan.io.read_limits import guard_reading
from raterstan.io.readers import read
from raterstan.io.text_files import decode_file
from raterstan.io.workbooks import WORKBOOK_SUFFIXES, read_sheet_cells
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count

DATA_SET_SUFFIXES = {".sav", ".zsav", ".dta", ".parquet"}
UNSUPPORTED_SUFFIXES = {".rda", ".rdata", ".sas7bdat", ".sdata", ".xpt", ".por"}
_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^;])*')
_PADDED_SEPARATOR = re.compile(r"[ \t]*([,=])[ \t]*")
_INCLUDE = re.compile(r"%(?![\d.]+[\s,])")  # "%3 " is a replication, under Replication=%


def is_include(line: Line) -> bool:
    return bool(_INCLUDE.match(line.text))


@dataclass
class SourceReader:
    """Reads lines from files, and records the paths and notes on their encodings."""

    encoding: str | None
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read_file(
        self, path: Path, parents: tuple[Path, ...] = (), sheet_number: int = 1
    ) -> Iterator[Line]:
        """Yield the lines that are not blank, without their comments."""
        self.paths.append(path)
        suffix, unit, paths = path.suffix.lower(), "row", (*parents, path)
        if suffix in UNSUPPORTED_SUFFIXES:
            raise DataError(
                f"raterstan does not read {suffix} files. Save {path.name} as text, .xlsx or .sav."
            )
        texts: Iterable[tuple[int, str]]
        if suffix in WORKBOOK_SUFFIXES:
            texts = _join_cells(read_sheet_cells(path, _get_sheet_name(path, sheet_number)))
        elif suffix in DATA_SET_SUFFIXES:
            texts = _join_cells(read(path))
        else:
            content, notes = decode_file(path, self.encoding)
            self.notes += [f"{path.name}: {note}" for note in notes]
            texts, unit = enumerate(content.splitlines(), 1), "line"
        for number, text in texts:
            if (text := _clean_line(text)).strip(", \t"):
                yield Line(text, f"{path.name}, {unit} {number}", paths)

    def read_named_files(self, line: Line) -> Iterator[Line]:
        """Yield the lines of the files that a `%` line or the value of Data= names."""
        for name in line.text.lstrip("%").rstrip(",").split("+"):
            name, sheet = name.strip(' "'), "1"
            if match := re.fullmatch(r'(.+\.xls.?)"? *\((\d{1,3})\)', name, re.IGNORECASE):
                name, sheet = match.groups()
            path = _find_file(name, line)
            if any(path.samefile(parent) for parent in line.paths):
                line.raise_error(f"{path.name} would include itself.")
            yield from self.read_file(path, line.paths, int(sheet))

    def expand_includes(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if is_include(line):
                yield from self.expand_includes(self.read_named_files(line))
            else:
                yield line


def _clean_line(text: str) -> str:
    """Remove the comment, and tabs that only pad another separator."""
    if ";" in text and (match := _BEFORE_COMMENT.match(text)):
        text = match[0]
    text = text.replace("\xa0", " ").strip(" \t\x1a")
    if "\t" in text:
        text = _PADDED_SEPARATOR.sub(lambda match: match[1 if "\t" in match[0] else 0], text)
    return text


def _find_file(name: str, line: Line) -> Path:
    """Resolve `name`, a Windows path that may refer to another machine's directories."""
    target, source = PureWindowsPath(name), line.paths[-1]
    directory, key = source.parent, normalize_name(target.name)
    siblings = [path for path in directory.iterdir() if normalize_name(path.name) == key]
    if not (paths := [x for x in [directory / target.as_posix(), *siblings] if x.is_file()]):
        line.raise_error(f"cannot find {target.name} in the directory of {source.name}.")
    return paths[0]


def _get_sheet_name(path: Path, sheet_number: int) -> str:
    from python_calamine import CalamineWorkbook

    with guard_reading(path, may_be_archive=True), CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
    if not 1 <= sheet_number <= len(names):
        sheet_count = format_count(len(names), "sheet")
        raise DataError(f"Cannot read sheet {sheet_number} of {path}: it has {sheet_count}.")
    return names[sheet_number - 1]


def _join_cells(table: pd.DataFrame) -> Iterator[tuple[int, str]]:
    """Yield each row's number and text. A row's only cell may hold a whole line."""
    for number, *values in table.astype(object).fillna("").itertuples():
        cells = [format_label(value).strip() for value in values]
        if any(cells[1:]):
            cells = [f'"{cell}"' if re.match(r"[^;]*,", cell) else cell for cell in cells]
        yield number, ",".join(cells)
