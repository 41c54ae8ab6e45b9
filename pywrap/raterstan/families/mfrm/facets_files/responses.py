"""The Data= of a specification, as one row per rating.

Facets=, Entered= and Dvalues= give the facet at each position in a line of data, and Delements=
determines how its identifiers are matched to elements.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product, zip_longest

import pandas as pd

from raterstan.data.columns import normalize_name
from raterstan.families.mfrm.facets_files.labels import FacetDefinition, Facets
from raterstan.families.mfrm.facets_files.lines import Line, match_range, normalize_score
from raterstan.families.mfrm.facets_files.sources import SourceReader
from raterstan.families.mfrm.facets_files.syntax import Specification
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list
from raterstan.utils.limits import validate_table_size

MAX_FACET_COUNT = 20
UNLISTED_ELEMENT = range(-1, 0)  # the element number of a label that is not in Labels=
_SEPARATOR = re.compile(r" *[,=\t] *| +")


@dataclass(frozen=True)
class EntryOrder:
    facet_count: int  # the highest facet number that Labels= may have
    facets: list[int]  # by position; 0 for a position to skip
    constants: dict[int, range]  # by position: the elements that Dvalues= adds to every line

    @property
    def term_facets(self) -> list[int]:
        """The facet of each term of a model. Skipped positions have no term."""
        return [facet for facet in self.facets if facet]


def read_entry_order(specification: Specification) -> EntryOrder:
    line, entered = map(specification.get_value, ["Facets", "Entered"])
    counts = [line.parse_integer(word) for word in line.words[:2]] or [2]
    if not all(1 <= count <= MAX_FACET_COUNT for count in counts):
        line.raise_error(f"raterstan supports 2 to {MAX_FACET_COUNT} facets.")
    facets = [entered.parse_integer(word) for word in entered.words] or [*range(1, counts[-1] + 1)]
    source = entered if entered.text else line
    if max(facets) > counts[0] or any(count != len(facets) for count in counts[1:]):
        source.raise_error(f"Entered= does not match Facets={line.text or 2}.")
    term_counts = Counter(facet for facet in facets if facet)
    if term_counts.total() < 2:
        source.raise_error("at least 2 facets must be entered in the data.")
    if term_counts.total() > len(term_counts) + 1:
        source.raise_unsupported("an Entered= with more than one repetition of a facet")
    constants = dict(_parse_constant(x, len(facets)) for x in specification.list_entries("Dvalues"))
    return EntryOrder(counts[0], facets, constants)


def _parse_constant(line: Line, position_count: int) -> tuple[int, range]:
    """Parse one entry. Dvalues= numbers the positions in the data, not the facets of Labels=."""
    if any(line.fields[2:]) or "$" in line.text:
        line.raise_unsupported("a Dvalues= other than an element or a range")
    if not 1 <= (position := line.parse_integer(line.get_field(0))) <= position_count:
        line.raise_error(f"the position must be from 1 to {position_count}; got {position}.")
    return position - 1, line.parse_range(line.get_field(1))


class _ElementMatcher:
    """Converts one facet's identifiers to element numbers.

    `code` is N for numbers, L for labels, or both in the order in which they are tried.
    """

    def __init__(self, facet: FacetDefinition, code: str) -> None:
        self.facet, self.code = facet, code
        self._cache: dict[str, range] = {}
        self._by_label: dict[str, list[int]] = defaultdict(list)
        self._by_label_prefix: dict[str, list[int]] = defaultdict(list)
        for number, label in facet.labels.items() if "L" in code else []:
            self._by_label[normalize_name(label or number)].append(number)
            self._by_label_prefix[normalize_name(label.partition(":")[0] or number)].append(number)

    def has_label(self, text: str) -> bool:
        return normalize_name(text) in self._by_label

    def match_identifier(self, text: str, line: Line) -> range:
        if text not in self._cache:
            self._cache[text] = self._find_elements(text, line)
        return self._cache[text]

    def _find_elements(self, text: str, line: Line) -> range:
        numbers, key = match_range(text), normalize_name(text)
        if self.code == "N" or not self.facet.labels:
            return numbers or line.raise_error(
                f"expected an element number of {self.facet.name} or a range such as 1-5; got "
                f"{text!r}. Start a heading with a semicolon. Labels require both Delements= and "
                "Labels=."
            )
        if self.code == "NL" and numbers and (len(numbers) > 1 or numbers[0] in self.facet.labels):
            return numbers
        if matches := self._by_label.get(key) or self._by_label_prefix.get(key):
            if len(matches) > 1:
                elements = format_list(matches)
                line.raise_error(f"{text!r} is ambiguous: it is the label of elements {elements}.")
            return range(matches[0], matches[0] + 1)
        if numbers and "N" in self.code:
            return numbers
        if len(numbers) > 1:
            line.raise_error(f"under Delements=L, {text} is a label. For a range, use LN or N.")
        if not numbers and any(label.startswith(key) for label in self._by_label):
            line.raise_unsupported(f"matching {text!r} to a part of a label under Delements=")
        return UNLISTED_ELEMENT


def _build_matchers(specification: Specification, facets: Facets) -> dict[int, _ElementMatcher]:
    """Return a matcher for each facet of Labels=."""
    line, codes = specification.get_value("Delements"), dict.fromkeys(facets, "N")
    words = re.sub(r"(?<=\d) +", "", line.text.upper()).replace(",", " ").split()
    if sum(not word[0].isdigit() for word in words) > 1:
        line.raise_error("put the facet's number before each code, as in Delements=1N,2L.")
    for word in words:
        if not (match := re.fullmatch(r"(\d{0,3})(NL|LN|[NLB]|NUMBERS?|LABELS?|BOTH)", word)):
            line.raise_unsupported(f"the Delements= code {word}")
        code = {"NL": "NL", "LN": "LN"}.get(match[2], match[2][0].replace("B", "NL"))
        if match[1] and int(match[1]) > len(facets):
            line.raise_error(f"the facet number must be at most {len(facets)}; got {match[1]}.")
        codes |= dict.fromkeys([int(match[1])] if match[1] else facets, code)
    return {number: _ElementMatcher(facet, codes[number]) for number, facet in facets.items()}


def iterate_data_lines(specification: Specification, reader: SourceReader) -> Iterator[Line]:
    """Yield the lines under Data=, and those of the files that it names."""
    for setting in specification.select_settings("Data"):
        yield from setting.lists[0] if setting.lists else reader.read_named_files(setting.value)


def read_responses(
    lines: Iterable[Line], specification: Specification, order: EntryOrder, facets: Facets
) -> pd.DataFrame:
    """Return each rating's element number by term, its `score` as text, and its line's `weight`.

    The index holds each line's location.
    """
    matchers = _build_matchers(specification, facets)
    characters = re.escape(specification.get_value("Replication").text.strip('"') or "R")
    prefix = re.compile(rf"([{characters}]+(\d+\.?\d*|\.\d+))(?:{_SEPARATOR.pattern})", re.I)
    field_facets = [x for index, x in enumerate(order.facets) if index not in order.constants]
    first_matcher = matchers.get(field_facets[0]) if field_facets else None
    has_labels = any(matcher.code != "N" for matcher in matchers.values())
    normalize = cache(normalize_score)
    rows: list[tuple[object, ...]] = []
    locations: list[str] = []
    for line in lines:
        text, weight = line.text, 1.0
        match = prefix.match(text)
        if match and not (first_matcher and first_matcher.has_label(match[1])):
            text, weight = text[match.end() :], float(match[2])
        fields = _split_fields(text, has_labels)
        if len(fields) < len(field_facets):
            line.raise_error(
                f"expected {format_count(len(field_facets), 'element')} and then the ratings, "
                "separated by commas. A semicolon starts a comment."
            )
        elements = _match_elements(line, fields, order, matchers)
        rating_count, scores = max(map(len, elements)), fields[len(field_facets) :]
        if any(scores[rating_count:]):
            expected = format_count(rating_count, "rating")
            line.raise_error(f"its elements specify {expected}, but it has more.")
        validate_table_size(len(rows) + rating_count)
        rows += [
            (*numbers, normalize(score), weight)
            for numbers, score in zip_longest(product(*elements), scores, fillvalue="")
            if numbers
        ]
        locations += [line.location] * rating_count
    if not rows:
        raise DataError("The specification has no ratings under Data=.")
    return pd.DataFrame(rows, locations, [*range(len(order.term_facets)), "score", "weight"])


def _split_fields(text: str, has_labels: bool) -> list[str]:
    """Split a line of data. Spaces are separators too, unless they may be part of a label."""
    if (has_labels or '"' in text) and re.search(r"[,=\t]", re.sub(r'"[^"]*"', "", text)):
        return Line(text, "").fields
    if '"' in text:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]
    return _SEPARATOR.split(text)


def _match_elements(
    line: Line, fields: list[str], order: EntryOrder, matchers: dict[int, _ElementMatcher]
) -> list[range]:
    """Return the element numbers of each term."""
    identifiers, elements = iter(fields), []
    for position, facet in enumerate(order.facets):
        constant = order.constants.get(position)
        identifier = "" if constant else next(identifiers)
        if facet:
            elements.append(constant or matchers[facet].match_identifier(identifier, line))
    if sum(len(numbers) > 1 for numbers in elements) > 1:
        line.raise_error("only one facet may have a range of elements.")
    return elements
