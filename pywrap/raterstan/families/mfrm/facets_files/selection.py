"""Applying the models to the data: which ratings are included, with their scores and weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.data.ratings.scores import MIN_FRACTION_SHARE, SCORE_UNITS, find_unit
from raterstan.families.mfrm.facets_files.labels import FacetDefinition
from raterstan.families.mfrm.facets_files.lines import Line, normalize_score
from raterstan.families.mfrm.facets_files.model_statements import ModelStatement
from raterstan.families.mfrm.facets_files.syntax import Specification
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count


class RatingSelection(NamedTuple):
    table: pd.DataFrame  # element numbers by term, score, weight, and the `model` number
    statements: list[ModelStatement]  # those that match an included rating
    notes: list[str]


def select_ratings(
    table: pd.DataFrame,
    term_facets: Sequence[FacetDefinition],
    statements: list[ModelStatement],
    specification: Specification,
) -> RatingSelection:
    """Select the ratings that Facets would include. Each uses the first model that matches it."""
    missing_codes = ["", ".", *map(normalize_score, specification.get_value("Missing").words)]
    null_line = specification.get_value("Keepasnull")
    null_element = null_line.parse_integer(null_line.get_field(0) or "0")
    model, score = np.zeros(len(table), int), np.full(len(table), np.nan)
    weight = table["weight"].to_numpy(copy=True)
    is_blank = table["score"].isin(missing_codes).to_numpy()
    is_unlisted = np.zeros(len(table), bool)
    for statement in statements:
        is_matched = (model == 0) & statement.match_rows(table)
        model[is_matched] = statement.number
        score[is_matched] = statement.scale.parse_scores(table["score"][is_matched])
        weight[is_matched] *= statement.weight
        for term in statement.signs if statement.scale.code != "M" else []:
            facet, elements = term_facets[term], table[term][is_matched]
            if len(locations := elements.index[(elements == null_element) & ~is_blank[is_matched]]):
                line = Line(f"element {null_element}", locations[0])
                line.raise_unsupported("a facet that does not apply to a rating")
            if facet.labels:
                is_unlisted[is_matched] |= ~elements.isin(list(facet.labels)).to_numpy()
            if facet.weights:
                weight[is_matched] *= elements.map(facet.weights).fillna(1).to_numpy()
    reasons = {
        "the score is blank or a Missing= code": is_blank,
        "an element is not in Labels=": is_unlisted,
        "no model in Models= matches": model == 0,
        "the score is outside its scale, or is modeled as missing": np.isnan(score),
        "the weight is 0": weight == 0,
    }
    is_included, notes = np.ones(len(table), bool), []
    for reason, is_excluded in reasons.items():
        if len(locations := table.index[is_excluded & is_included]):
            count = format_count(len(locations), "rating was", "ratings were")
            notes.append(f"{count} excluded: {reason} (first in {locations[0]}).")
        is_included &= ~is_excluded
    # Paired comparisons may all list the winner first.
    has_opponents = all(-1 in x.signs.values() and x.scale.code == "D" for x in statements)
    if len(np.unique(score[is_included])) < (1 if has_opponents else 2):
        problem = "The included ratings have fewer than 2 distinct scores."
        raise DataError(" ".join([problem, *notes]))
    table = table.assign(score=score, weight=weight, model=model)[is_included]
    statements = [statements[number - 1] for number in np.unique(table["model"])]
    return RatingSelection(table, statements, notes + _validate_fractions(table, statements))


def _validate_fractions(table: pd.DataFrame, statements: list[ModelStatement]) -> list[str]:
    """Reject fractional scores that cannot be categories. Return a note on any that can."""
    score = table["score"].to_numpy()

    def raise_for_rows(is_invalid: IntArray, problem: str) -> None:
        if is_invalid.any():
            index = int(is_invalid.argmax())
            Line(f"rating {score[index]:g}", table.index[index]).raise_error(
                f"{problem} Correct it, list it under Missing=, or recode it under Rating scale=."
            )

    raise_for_rows(score % SCORE_UNITS[-1] > 0, "it is not a whole, half or quarter point.")
    if (unit := find_unit(score)) == 1:
        return []
    integer_models = [x.number for x in statements if x.scale.code == "D" or x.scale.thresholds]
    raise_for_rows(
        (score % 1 > 0) & table["model"].isin(integer_models).to_numpy(),
        "its scale is dichotomous or anchored, and so has only integer categories.",
    )
    if (is_odd_multiple := score % (2 * unit) > 0).mean() < MIN_FRACTION_SHARE:
        problem = f"fewer than {MIN_FRACTION_SHARE:.0%} of the ratings are in steps of {unit:g}"
        raise_for_rows(is_odd_multiple, f"{problem}, so it may be an error.")
    return [
        f"The ratings are in steps of {unit:g}, and each score is a category. Facets accepts only "
        f"integers; to compare with it, multiply the ratings by {1 / unit:g}."
    ]
