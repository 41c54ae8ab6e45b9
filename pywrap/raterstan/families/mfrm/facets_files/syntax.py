"""Parsing the lines of a specification into keywords, values and lists."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from raterstan.families.mfrm.facets_files.keywords import identify_keyword
from raterstan.families.mfrm.facets_files.lines import Line
from raterstan.families.mfrm.facets_files.sources import SourceReader, is_include

_TERMINATOR = r"[,\s]*\*[,\s]*$"
_MODEL_START = r"[-?#$\d,]|[xX]\s*[,=\t]"


@dataclass(frozen=True)
class Setting:
    keyword: str
    value: Line  # what follows the keyword on the same line
    lists: list[list[Line]]  # each was closed by *


class Specification(list[Setting]):
    def select_settings(self, *keywords: str) -> list[Setting]:
        return [setting for setting in self if setting.keyword in keywords]

    def get_value(self, keyword: str) -> Line:
        """Return the keyword's last value, which is empty if the keyword is absent."""
        settings = self.select_settings(keyword)
        return settings[-1].value if settings else Line("", "")

    def list_entries(self, keyword: str) -> list[Line]:
        """Return the keyword's values and the lines of its lists."""
        settings = self.select_settings(keyword)
        return [line for x in settings for line in chain([x.value], *x.lists) if line.text]


class _LineQueue:
    """A queue of lines that opens an included file when its `%` line is reached."""

    def __init__(self, path: Path, reader: SourceReader) -> None:
        self._reader, self._lines = reader, deque(reader.read_file(path))

    def has_next(self, pattern: str = "") -> bool:
        """Return whether there is a next line, and it starts with `pattern`."""
        while self._lines and is_include(self._lines[0]):
            self._lines.extendleft(reversed(list(self._reader.read_named_files(self.pop_line()))))
        return bool(self._lines and re.match(pattern, self._lines[0].text))

    def pop_line(self) -> Line:
        return self._lines.popleft()

    def pop_list(self, *, expand_includes: bool = True) -> list[Line]:
        """Remove the lines up to and including the next *, and return those before it."""
        lines = []
        while self.has_next() if expand_includes else self._lines:
            if "*" in (line := self.pop_line()).text and re.match(_TERMINATOR, line.text):
                break
            lines.append(line)
        return lines


def parse_specification(path: Path, reader: SourceReader) -> Specification:
    queue, specification = _LineQueue(path, reader), Specification()
    while queue.has_next():
        if not re.match(_TERMINATOR, (line := queue.pop_line()).text):
            name, text = re.split(r"[=,\t]|$", line.text, maxsplit=1)
            keyword = identify_keyword(name, line)
            value = line._replace(text=text.rstrip(",\t ").lstrip())
            specification.append(Setting(keyword, value, _pop_lists(queue, keyword, value)))
    return specification


def _pop_lists(queue: _LineQueue, keyword: str, value: Line) -> list[list[Line]]:
    match keyword:
        case "Labels":
            if value.text and not re.fullmatch(r"no ?b\w*", value.text, re.IGNORECASE):
                value.raise_error("Labels= accepts only Nobuild. Include a file of labels with %.")
            lists = []
            while queue.has_next(r'"?\d'):
                lists.append(queue.pop_list())
            return lists
        case "Data" if not value.text:  # its files are not needed if the caller names another
            return [queue.pop_list(expand_includes=False)]
        case "Models" if not value.text or queue.has_next(_MODEL_START):
            return [queue.pop_list()]
        case "Rating" if queue.has_next(r"[-\d]"):
            return [queue.pop_list()]
        case "Dvalues" | "Glabel" if not value.text:
            return [queue.pop_list()]
    return []
