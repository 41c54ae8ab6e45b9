"""One line of a Facets file, and its fields."""

import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from raterstan.utils.errors import DataError

MAX_RANGE_SIZE = 5_000_000
_FIELD = re.compile(r' *(?:"([^"]*)" *|([^,=\t]*))[,=\t]')


class Line(NamedTuple):
    text: str
    location: str  # for messages
    paths: tuple[Path, ...] = ()  # the files that include its file, and then that file

    @property
    def fields(self) -> list[str]:
        """The text split at commas, equals signs and tabs, except within quotes."""
        return [quoted or bare.strip() for quoted, bare in _FIELD.findall(self.text + ",")]

    @property
    def words(self) -> list[str]:
        """The text split at spaces too, without empty fields."""
        return re.findall(r"[^\s,=]+", self.text)

    def get_field(self, index: int) -> str:
        return next(iter(self.fields[index:]), "")

    def raise_error(self, problem: str) -> NoReturn:
        raise DataError(f"{self.location} ({self.text[:60]}): {problem}")

    def raise_unsupported(self, feature: str) -> NoReturn:
        self.raise_error(f"{feature} would change the results, and raterstan does not support it.")

    def parse_number(self, text: str) -> float:
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text):
            self.raise_error(f"expected a number; got {text!r}.")
        return float(text)

    def parse_weight(self, text: str) -> float:
        """Parse a non-negative number. An empty field is a weight of 1."""
        if (weight := self.parse_number(text or "1")) < 0:
            self.raise_error(f"a weight cannot be negative; got {text}.")
        return weight

    def parse_range(self, text: str) -> range:
        if not (numbers := match_range(text)):
            self.raise_error(f"expected an element number or a range such as 1-5; got {text!r}.")
        return numbers

    def parse_integer(self, text: str) -> int:
        if len(numbers := match_range(text)) != 1:
            self.raise_error(f"expected an integer; got {text!r}.")
        return numbers[0]


def match_range(text: str) -> range:
    """Parse an element number or a range of them. Return an empty range for any other text."""
    match = re.fullmatch(r"(\d{1,10})(?:\.0+| *[-_] *(\d{1,10})[a-zA-Z]?)?", text)
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    return numbers if len(numbers) <= MAX_RANGE_SIZE else range(0)


def normalize_score(text: str) -> str:
    """Remove redundant zeros: 05 and 5.0 become 5, and 2.50 becomes 2.5."""
    match = re.fullmatch(r"0*(\d+?)(?:\.0*|(\.\d+?)0*)?", text := text.strip())
    return match[1] + (match[2] or "") if match else text
