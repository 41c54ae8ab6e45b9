"""Scoring new persons, with all other parameters fixed at a fit's estimates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raterstan.core.results import add_wald_intervals
from raterstan.core.table_notes import attach_notes
from raterstan.data.columns import select_columns
from raterstan.data.ratings.table import Ratings, index_new_ratings
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.mfrm.analysis.elements import compute_fair_averages
from raterstan.families.mfrm.analysis.fitted_values import (
    get_calibration,
    get_calibration_errors,
    get_population,
)
from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.families.mfrm.data.preparation import list_named_roles
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.abilities import estimate_abilities
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration, solve_group_offsets
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.families.mfrm.likelihood.quadrature import AbilityQuadrature
from raterstan.utils.arrays import FloatArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list


def score_persons(state: MFRMState, data: pd.DataFrame, options: ScoringOptions) -> PersonScores:
    calibration, structure = get_calibration(state), state.data.structure
    problem = calibration.problem
    ratings, notes = _index_ratings(state, data, options)
    ratings = _exclude_unmeasured_elements(ratings, calibration)
    design, point = _build_design(ratings, calibration)
    total, max_total = (np.bincount(design.person, x) for x in [design.step, design.max_step])
    if state.method == "jml":
        logits, weight = design.compute_logits(point), ratings.get_weights()
        min_weight = min(problem.min_weight, weight.min())
        adjustment = structure.conventions.extreme_adjustment * min_weight
        ability, information = solve_group_offsets(
            logits, design.step, design.person, adjustment, rating_weight=weight
        )
        scores = add_wald_intervals(pd.DataFrame({"estimate": ability, "sd": information**-0.5}))
    else:
        quadrature = AbilityQuadrature(design, np.full(len(total), np.nan), calibration.rater_slope)
        logits, errors = design.compute_cell_logits(point), get_calibration_errors(state)
        scores = estimate_abilities(design, quadrature, logits, get_population(state), errors).table
    scores = scores.assign(
        measure=scores["estimate"] * (1 if "person" in state.data.positive_facets else -1),
        fair_average=compute_fair_averages(calibration, "person", scores["estimate"].to_numpy()),
        note=np.select([total == max_total, total == 0], ["maximum", "minimum"], ""),
    )
    recoded = problem.scales.build_score_matrix()[design.step, design.scale]
    notes += _describe_recoded_scores(ratings.score, recoded)
    scores = attach_notes(scores.set_axis(ratings.labels["person"]), notes)
    scores = structure.conventions.rescale_table(scores, ["measure"])
    return PersonScores(scores, ratings.excluded_row_counts)


def _index_ratings(
    state: MFRMState, data: pd.DataFrame, options: ScoringOptions
) -> tuple[Ratings, list[str]]:
    """Return the new ratings, indexed by the fit's labels, and the notes on them."""
    fitted, problem = state.data.ratings, get_calibration(state).problem
    labels = {facet: fitted.labels[facet] for facet in state.data.nonperson_facets}
    named_roles = list_named_roles(options.columns, list(fitted.labels))
    if fitted.partner or set(named_roles) - {"weight", "scale"}:
        raise DataError(
            "score does not support a facet entered twice. Fit the new data with anchors instead."
        )
    required = ["person", *labels, "score", *named_roles]
    optional = [role for role in ["item", "group"] if role not in labels]
    table = select_columns(data, required, optional, options.columns)
    if "item" not in labels and "item" in table and table["item"].nunique() > 1:
        raise DataError(
            "The fit had no items, but these data have several. Select the rows of the fitted item."
        )
    scale_facet, allowed = problem.structure.scale_facet, _list_allowed_scores(problem)
    ratings = index_new_ratings(table, labels, options.missing, scale_facet, allowed, named_roles)
    notes = ratings.describe_repeats(table.index)
    if ratings.weight is not None and state.method != "jml":
        raise DataError(f"A fit by method={state.method!r} cannot score ratings with weights.")
    if fitted.weight is not None and "weight" not in named_roles:
        notes.append("The fit had weights, but these data have none, so each rating counts once.")
    return ratings, notes


def _build_design(
    ratings: Ratings, calibration: RaschCalibration
) -> tuple[RatingDesign, FloatArray]:
    """Return the design of the new `ratings`, and the calibration's point with abilities of 0."""
    problem, person_count = calibration.problem, len(ratings.labels["person"])
    fitted, structure = problem.design, problem.structure
    offset, element = person_count - fitted.person_count, [ratings.codes["person"]]
    for facet, span in list(problem.spans.items())[1:]:
        element.append(ratings.codes[facet] + span.start + offset)
    scale = structure.element_scale[ratings.get_codes(structure.scale_facet)]
    design = RatingDesign(
        np.array(element),
        ratings.repeat_index,
        scale,
        problem.scales.find_steps(scale, ratings.score),
        fitted.has_category,
        person_count,
        fitted.element_count + offset,
    )
    structural = np.nan_to_num(calibration.point[fitted.person_count :])
    return design, np.append(np.zeros(person_count), structural)


def _list_allowed_scores(problem: EstimationProblem) -> list[list[float]]:
    """Return the valid scores for each element of the scale facet. They include all of a declared
    range, even where the fitted ratings did not use it."""
    ratings, scales, structure, allowed = problem.ratings, problem.scales, problem.structure, []
    for element, scale in enumerate(structure.element_scale):
        values = scales.score[scales.scale == scale].astype(ratings.score.dtype)
        if ratings.ranges is not None:
            limits = ratings.ranges[element] if structure.scale_facet == "item" else ratings.ranges
            low, high = min(values[0], limits.min()), max(values[-1], limits.max())
            values = np.arange(low, high + ratings.unit, ratings.unit)
        allowed.append(values.tolist())
    return allowed


def _describe_recoded_scores(observed: FloatArray, recoded: FloatArray) -> list[str]:
    is_recoded = observed != recoded
    pairs = np.unique([observed[is_recoded], recoded[is_recoded]], axis=1).T
    if not len(pairs):
        return []
    return [
        f"{format_count(int(is_recoded.sum()), 'rating has', 'ratings have')} a score that is "
        "unobserved in the fitted data. Such a score is recoded to an adjacent category: "
        f"{format_list(f'{x:g} as {y:g}' for x, y in pairs)}."
    ]


def _exclude_unmeasured_elements(ratings: Ratings, calibration: RaschCalibration) -> Ratings:
    """Exclude the ratings of elements without a finite estimate, such as an extreme rater."""
    problem, masks = calibration.problem, {}
    is_measured = (problem.is_active | problem.constraints.is_fixed) & ~calibration.is_unbounded
    is_measured[: problem.design.element_count] &= calibration.extreme_sign == 0
    for facet, span in list(problem.spans.items())[1:]:
        if (mask := ~is_measured[span][ratings.codes[facet]]).any():
            labels = format_list(ratings.labels[facet][np.unique(ratings.codes[facet][mask])])
            masks[f"the fit has no finite estimate for the {facet} {labels}"] = mask
    if not masks:
        return ratings
    is_included, reason = ~np.any(list(masks.values()), axis=0), format_list(masks)
    unrated = ratings.labels["person"][np.bincount(ratings.codes["person"], is_included) == 0]
    if len(unrated):
        raise DataError(f"No rating of {format_list(unrated)} can be used: {reason}.")
    counts = ratings.excluded_row_counts | {reason: int((~is_included).sum())}
    return replace(ratings.select_rows(is_included), excluded_row_counts=counts)
