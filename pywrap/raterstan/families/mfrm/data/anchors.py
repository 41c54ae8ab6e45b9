"""Parsing anchors: measures, group means and thresholds that are fixed in advance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    find_label_indices,
    parse_numeric_column,
    raise_for_invalid_rows,
    select_columns,
)
from raterstan.data.ratings.scores import SCORE_UNITS, find_unit
from raterstan.data.ratings.table import Ratings
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

AnchorChoice = pd.DataFrame | Mapping[str, Mapping[Any, float] | pd.Series]
type Category = tuple[int, float]  # a scale and a score
THRESHOLD = "threshold"
ANCHOR_COLUMNS = ["facet", "element", "measure", "group", "scale", "se"]
MAX_ANCHOR = 50  # logits


class ElementAnchor(NamedTuple):
    facet: str
    code: int
    measure: float
    group: int  # from 0, or -1 if the element itself is fixed
    se: float = 0.0  # the SE of `measure` in the fit that produced it


class ThresholdAnchor(NamedTuple):
    scale: int
    score: float  # of the category above the threshold
    measure: float


@dataclass(frozen=True)
class Anchors:
    elements: Sequence[ElementAnchor] = ()
    thresholds: Sequence[ThresholdAnchor] = ()
    notes: Sequence[str] = ()

    @property
    def facets(self) -> set[str]:
        return {anchor.facet for anchor in self.elements}

    def drop_groups(self) -> Self:
        return replace(self, elements=[anchor for anchor in self.elements if anchor.group < 0])


def parse_anchors(
    anchors: AnchorChoice,
    labels: Mapping[str, pd.Index],
    scales: pd.Index,
    reversed_facets: Sequence[str],
) -> Anchors:
    """Match `anchors` to the data's labels, as text. Anchors for absent elements are ignored with a
    note. The measures of `reversed_facets` are given with their signs reversed."""
    table = _build_anchor_table(anchors)
    if table.empty and isinstance(anchors, pd.DataFrame):
        raise DataError("The table of anchors has no rows.")
    facet_by_name = {facet.casefold(): facet for facet in [*labels, THRESHOLD]}
    facet = table["facet"].astype(str).str.casefold().map(facet_by_name)
    facets = format_list(facet_by_name.values())
    raise_for_invalid_rows(table, facet.isna(), f"the facet must be one of {facets}.")
    table = table.assign(facet=facet, measure=parse_numeric_column(table, "measure"))
    is_in_range = table["measure"].abs() <= MAX_ANCHOR
    for message, is_invalid in [
        ("the element is blank.", table["element"].isna()),
        (f"the measure must be in logits, within {MAX_ANCHOR} of 0.", ~is_in_range),
        ("the element is anchored twice.", table.duplicated(["facet", "scale", "element"])),
    ]:
        raise_for_invalid_rows(table, is_invalid, message)

    is_threshold = (table["facet"] == THRESHOLD).to_numpy()
    codes, notes = pd.Series(-1, table.index), []
    for name, rows in table.groupby("facet", sort=False):
        anchor_labels, index = rows["element"], labels.get(str(name), scales)
        if name == THRESHOLD:
            anchor_labels = rows["scale"].fillna(scales[0]) if len(scales) == 1 else rows["scale"]
            raise_for_invalid_rows(
                rows, anchor_labels.isna(), f"a threshold needs its scale: {format_list(scales)}."
            )
        code = find_label_indices(anchor_labels, index)
        if (code < 0).all():
            raise DataError(
                f"The {name} anchors name {format_list(anchor_labels.unique())}, but the data have "
                f"{format_list(index)}."
            )
        if (code < 0).any():
            absent = format_list(anchor_labels[code < 0].unique())
            notes.append(f"These {name} anchors are not in the data, and are ignored: {absent}.")
        codes[rows.index] = code

    is_matched = codes.to_numpy() >= 0
    elements, thresholds = table[is_matched & ~is_threshold], table[is_matched & is_threshold]
    score = parse_numeric_column(thresholds, "element")
    raise_for_invalid_rows(
        thresholds, score % SCORE_UNITS[-1] != 0, "name a threshold by the score just above it."
    )
    group = elements.groupby(["facet", "group"]).ngroup().fillna(-1).astype(int)
    measure = elements["measure"] * np.where(elements["facet"].isin(reversed_facets), -1, 1)
    se = parse_numeric_column(elements, "se").fillna(0)
    element_rows = zip(elements["facet"], codes[elements.index], measure, group, se, strict=True)
    scores = score.astype(type(find_unit(score))).tolist()
    threshold_rows = zip(codes[thresholds.index], scores, thresholds["measure"], strict=True)
    element_anchors = [ElementAnchor(*row) for row in element_rows]
    return Anchors(element_anchors, [ThresholdAnchor(*row) for row in threshold_rows], notes)


def find_anchored_categories(
    thresholds: Sequence[ThresholdAnchor], observed: set[Category], unit: float
) -> set[Category]:
    """Return the categories that `thresholds` imply: each one's own, and a lower one where neither
    `observed` nor another threshold supplies it."""
    anchored = {(anchor.scale, anchor.score) for anchor in thresholds}
    lowest = dict(sorted(observed | anchored, reverse=True))
    return anchored | {(scale, score - unit) for scale, score in anchored if score == lowest[scale]}


def reconcile_thresholds(
    anchors: Anchors, scale: IntArray, ratings: Ratings, labels: pd.Index
) -> Anchors:
    """Drop the placeholder 0 that Facets writes for a bottom category. Reject thresholds that would
    add a category to a partly anchored scale, unless it lies in the declared range."""
    if not anchors.thresholds:
        return anchors
    ranges = ratings.ranges
    observed = set(pd.MultiIndex.from_arrays([scale, ratings.score]).unique())
    lowest = dict(sorted(observed | {anchor[:2] for anchor in anchors.thresholds}, reverse=True))
    count = Counter(anchor.scale for anchor in anchors.thresholds)
    thresholds = [
        a for a in anchors.thresholds if a[1:] != (lowest[a.scale], 0) or count[a.scale] == 1
    ]
    implied = find_anchored_categories(thresholds, observed, ratings.unit)
    lowest_score = dict(sorted(observed | implied, reverse=True))
    partly_anchored = {s for s, x in observed - {a[:2] for a in thresholds} if x != lowest_score[s]}
    for s, x in sorted(implied - observed):
        if s in partly_anchored and (ranges is None or not ranges.min() <= x <= ranges.max()):
            raise DataError(
                f"The anchors imply a score of {x}{f' on {labels[s]}' if len(labels) > 1 else ''}, "
                "which no rating has. Name each threshold by the score just above it; to keep an "
                "unused score, declare the range with scores=(LOW, HIGH) (--scores LOW:HIGH)."
            )
    return replace(anchors, thresholds=thresholds)


def _build_anchor_table(anchors: AnchorChoice) -> pd.DataFrame:
    required, optional = ANCHOR_COLUMNS[:3], ANCHOR_COLUMNS[3:]
    if isinstance(anchors, Mapping):
        rows = []
        for facet, measures in anchors.items():
            if not isinstance(measures, Mapping | pd.Series):
                raise DataError(f"Give anchors as {{{facet!r}: {{label: measure}}}}.")
            for label, measure in measures.items():
                scale, element = label if isinstance(label, tuple) else (None, label)
                rows.append((facet, element, measure, None, scale, None))
        anchors = pd.DataFrame(rows, np.arange(len(rows)) + 1, ANCHOR_COLUMNS, object)
    elif isinstance(anchors, pd.DataFrame) and "facet" in anchors.index.names:
        anchors = anchors.reset_index()  # the form of fit.table("anchors")
    try:
        table = select_columns(anchors, required, optional)
    except DataError as error:
        raise DataError(
            f"Anchors are a table with the columns {format_list(required)}, and optionally "
            f"{format_list(optional)}; or a dictionary such as {{'rater': {{'R1': 0.5}}}}."
        ) from error
    row_labels = pd.Index([f"{row} of the anchors" for row in table.index])
    if row_labels.has_duplicates:
        row_labels = pd.Index([f"{row + 1} of the anchors" for row in range(len(table))])
    return table.reindex(columns=ANCHOR_COLUMNS).astype(object).set_axis(row_labels)
