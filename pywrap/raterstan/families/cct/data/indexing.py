"""From one row per rating or attribute to one continuous score per person and rater."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    describe_label_collisions,
    drop_blank_columns,
    encode_labels,
    raise_for_invalid_rows,
    recode_labels,
    select_columns,
    validate_label_collisions,
)
from raterstan.data.ratings.scores import parse_scores, validate_measurements
from raterstan.data.scoring import ScoringOptions
from raterstan.families.cct.data.panel import ContinuousRatings, Panel
from raterstan.families.cct.data.rubric import Rubric
from raterstan.utils.arrays import FloatArray, factorize_codes
from raterstan.utils.errors import DataError

_INCOMPLETE_REASON = "the rater did not score all of this person's attributes"


def index_panel(
    data: pd.DataFrame,
    options: ScoringOptions,
    attributes: str = "sum",
    calibration: Panel | None = None,
) -> Panel:
    """Validate and index a table of person, rater and score, and optionally a rubric's item.

    New persons' ratings must share the rubric and the score scale of `calibration`.
    """
    table = select_columns(data, ["person", "rater", "score"], ["item"], options.columns)
    rubric, valid_scores = None, np.empty(0)
    if calibration:
        rubric = calibration.rubric
        valid_scores = rubric.scores.ravel() if rubric else calibration.score
    ratings = _index_rows(table, options, valid_scores, rubric)
    notes = describe_label_collisions(ratings.labels["person"])
    if "item" not in ratings.labels:
        if rubric or attributes != "sum":
            raise DataError("The data require an item column that names each rubric attribute.")
        return Panel(ratings, notes)
    if calibration and not rubric:
        raise DataError(
            "The fitted data had one score per rating, but these data have an item column. "
            "Combine the attributes into one score, as in the fitted data."
        )
    ratings, rubric = _combine_attributes(ratings, rubric, attributes)
    return Panel(ratings, [*notes, rubric.note], rubric)


def _index_rows(
    table: pd.DataFrame, options: ScoringOptions, valid_scores: FloatArray, rubric: Rubric | None
) -> ContinuousRatings:
    """Return one rating for each row that has a score."""
    score, exclusions = parse_scores(table, options.missing)
    position = np.flatnonzero(~np.isnan(score))
    if not len(position):
        raise DataError("The data contain no scores: every score is blank or a missing code.")
    table = table.iloc[position] if exclusions else table
    valid_rows = position if exclusions else slice(None)
    validate_measurements(table, score[valid_rows], options.scores, valid_scores)
    facets = ["person", "rater"]
    if "item" in drop_blank_columns(table, ["item"]):
        facets.append("item")
    codes, labels = {}, {}
    for facet in facets:
        codes[facet], labels[facet] = encode_labels(table, facet)
    if rubric and "item" in facets:
        codes["item"] = recode_labels(labels["item"], rubric.items)[codes["item"]]
        labels["item"] = rubric.items
    for facet in facets[1:]:
        validate_label_collisions(labels[facet])
    sorted_codes, sorted_index = factorize_codes(*codes.values())
    if len(sorted_codes[0]) < len(table):
        raise_for_invalid_rows(
            table,
            pd.Series(sorted_index).duplicated(),
            f"an earlier row has the same {' and '.join(facets)}. Delete the row if it is a "
            "duplicate. If the rows are a rubric's attributes, name their column with "
            "columns={'item': ...} (--column item=NAME).",
        )
    row_position = np.empty_like(position)
    row_position[sorted_index] = position
    codes = dict(zip(facets, sorted_codes, strict=True))
    score, repeat_index = score[row_position], np.zeros(len(table), int)
    return ContinuousRatings(labels, codes, score, repeat_index, row_position, None, exclusions)


def _combine_attributes(
    ratings: ContinuousRatings, rubric: Rubric | None, method: str
) -> tuple[ContinuousRatings, Rubric]:
    """Return one total per person and rater with all attributes, and the rubric that gives it."""
    items = ratings.labels["item"]
    cell = factorize_codes(ratings.codes["person"], ratings.codes["rater"])[1]
    is_complete = np.bincount(cell) == len(items)
    if is_complete.sum() < len(is_complete) / 2:
        raise DataError(
            f"Only {is_complete.sum():,} of {len(is_complete):,} ratings have all {len(items)} "
            "attributes in the item column, so their totals are not comparable. Keep the rows of "
            "one rubric, or fit a many-facet model such as RS-MFR."
        )
    rows = np.flatnonzero(is_complete[cell]).reshape(-1, len(items))
    scores, combined = ratings.score[rows], ratings.select_rows(rows[:, 0])
    if incomplete_count := len(ratings) - rows.size:
        exclusions = ratings.excluded_row_counts | {_INCOMPLETE_REASON: incomplete_count}
        combined = replace(combined, excluded_row_counts=exclusions)
    rubric = rubric or Rubric(items, scores, method)
    codes, labels = {}, {}
    for facet in ["person", "rater"]:
        used_codes, codes[facet] = np.unique(combined.codes[facet], return_inverse=True)
        labels[facet] = combined.labels[facet][used_codes]
    totals = rubric.compute_totals(scores)
    return replace(combined, labels=labels, codes=codes, score=totals), rubric
