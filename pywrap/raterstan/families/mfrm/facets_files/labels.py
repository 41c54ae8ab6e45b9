"""The Labels= of a specification: each facet's elements, with their anchors and weights."""

import re
from dataclasses import dataclass, field

import pandas as pd

from raterstan.data.columns import normalize_name
from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.families.mfrm.facets_files.lines import Line
from raterstan.families.mfrm.facets_files.syntax import Specification


@dataclass
class FacetDefinition:
    name: str
    anchor_code: str = ""  # A anchors elements, G anchors group means, D anchors all at the origin
    labels: dict[int, str] = field(default_factory=dict)
    measures: dict[int, float] = field(default_factory=dict)  # in logits
    groups: dict[int, str] = field(default_factory=dict)
    weights: dict[int, float] = field(default_factory=dict)

    def build_element_names(self, numbers: pd.Index) -> pd.Series:
        """Return the labels, prefixed with their element numbers unless they are unique."""
        labels = pd.Series([self.labels.get(n) or str(n) for n in numbers], numbers, dtype=object)
        if labels.map(normalize_name).is_unique:
            return labels
        return pd.Series([f"{n} {self.labels.get(n, '')}".strip() for n in numbers], numbers)

    def list_anchors(self, names: pd.Series) -> list[tuple[str, float, str | None]]:
        """Return the element, measure and group of each anchored element in `names`."""
        if self.anchor_code == "D":
            return [(name, 0.0, None) for name in names]
        measures = {n: self.measures[n] for n in names.index if n in self.measures}
        if self.anchor_code == "A":
            return [(names[n], x, None) for n, x in measures.items()]
        if self.anchor_code == "G":
            return [(names[n], x, self.groups[n]) for n, x in measures.items() if n in self.groups]
        return []


type Facets = dict[int, FacetDefinition]  # by facet number


def read_labels(specification: Specification, facet_count: int, conventions: Conventions) -> Facets:
    facets = {number: FacetDefinition(f"facet {number}") for number in range(1, facet_count + 1)}
    lists = [x for setting in specification.select_settings("Labels") for x in setting.lists]
    for heading, *lines in lists:
        number = heading.parse_integer(heading.get_field(0))
        if number not in facets:
            heading.raise_error(f"under Facets=, the facet number must be from 1 to {facet_count}.")
        facet = facets[number]
        facet.name = heading.get_field(1) or facet.name
        facet.anchor_code = _parse_anchor_code(heading)
        seen_labels: dict[str, str] = {}
        for line in lines:
            label = line.get_field(1)
            if label and seen_labels.setdefault(line.get_field(0), label) != label:
                line.raise_error("this element already has another label. Is a closing * missing?")
            _add_elements(facet, line, conventions)
    return facets


def _parse_anchor_code(heading: Line) -> str:
    """Return A, D, G or "". The code N, which suppresses Facets' reports by group, is ignored."""
    text = heading.get_field(2).upper()
    if not re.fullmatch(r"[A-Z]?N?|N[A-Z]|ANCHOR.*|DUMMY|GROUP.*", text):
        heading.raise_error("expected A, D or G after the name. Quote a name that has a comma.")
    if (code := text.removeprefix("N")[:1]) not in {"", "A", "D", "G"}:
        heading.raise_unsupported(f"the anchor code {code}")
    return code


def _add_elements(facet: FacetDefinition, line: Line, conventions: Conventions) -> None:
    numbers, label, measure, group, weight, target, *_ = [*line.fields, *[""] * 5]
    has_decimal_comma = re.search(r"\t-?\d+,\d", line.text)
    if facet.anchor_code == "A" and has_decimal_comma:
        line.raise_error("write the anchor as number = label, measure, with a decimal point.")
    if facet.anchor_code == "A" and group and not measure:
        line.raise_error("the anchor has no measure. Write number = label, measure, group.")
    if target.strip("0"):
        line.raise_unsupported("merging an element into a target")
    if facet.anchor_code == "G" and group and not group.strip("0"):
        line.raise_unsupported("group 0 under group anchoring")
    for number in line.parse_range(numbers):
        facet.labels[number] = label or facet.labels.get(number, "")
        if measure:
            offset = line.parse_number(measure) - conventions.origin
            facet.measures[number] = offset / conventions.units_per_logit
        if group:
            facet.groups[number] = group.lstrip("0")
        if weight:
            facet.weights[number] = line.parse_weight(weight)
