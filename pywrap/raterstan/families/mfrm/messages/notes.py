"""Cautions and notes on a many-facet fit's estimates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raterstan.families.mfrm.analysis.fitted_values import (
    get_calibration,
    get_calibration_errors,
    get_population,
)
from raterstan.families.mfrm.analysis.rater_fit.tables import explain_omitted_rater_fit
from raterstan.families.mfrm.data.parameters import MEASURE_NAMES
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.identification import describe_weak_link
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.arrays import IntArray, softmax
from raterstan.utils.formatting import format_count, format_list

MIN_REPORTED_BIAS = 0.05
MAX_PLAUSIBLE_ABILITY_SD = 8.0  # logits; two raters then agree exactly about 85% of the time
MAX_EXPECTED_UNOBSERVED_COUNT = 12  # of an item's ratings above its highest observed score


def describe_cautions(state: MFRMState) -> list[str]:
    cautions = []
    if stopping_rule := state.data.structure.conventions.stopping_rule:
        cautions.append(
            f"Estimation did not stop at {stopping_rule}, but continued to convergence. Facets "
            "stops before the maximum, so its measures can differ from these, by tenths of a "
            "logit if the design is weakly linked."
        )
    if state.method == "jml":
        cautions += _describe_joint_bias(get_calibration(state).problem)
    elif state.is_converged and (sd := get_population(state).sd) >= MAX_PLAUSIBLE_ABILITY_SD:
        cautions.append(
            f"The ability SD is {sd:.0f} logits, because each person's ratings almost always "
            "agree. If the raters saw or copied each other's scores, the reliability is "
            "overestimated and the tests of fit are invalid. Use only independent ratings."
        )
    return cautions


def describe_estimates(state: MFRMState) -> list[str]:
    calibration, data = get_calibration(state), state.data
    problem = calibration.problem
    notes = data.structure.conventions.describe_units() + describe_extensions(problem)
    for facet in data.ratings.labels:
        notes += _describe_elements(calibration, facet, state.method)
    if excluded_count := (~problem.is_used).sum():
        subject = format_count(excluded_count, "rating is", "ratings are")
        notes.append(f"In total, {subject} excluded from the estimation of the remaining measures.")
    if state.method != "jml":
        notes += _describe_outlying_caseloads(calibration)
    if state.has_draws:
        notes += describe_weak_link(problem, get_calibration_errors(state)[: data.sizes["raters"]])
    notes += problem.describe_anchored_categories()
    if data.spec.scale != "rating" and data.structure.score_limits is None:
        notes.append(_describe_scale_groups(problem))
    notes += _describe_score_gaps(problem)
    if problem.lacks_end_category.any():
        notes.append(
            f"The lowest or highest category is unobserved for these {data.structure.scale_facet}s"
            f": {format_list(problem.scales.labels[problem.lacks_end_category])}. Their thresholds "
            "span other scores, so their measures are not comparable with the others'. Compare "
            "fair averages, or use scale='rating'."
        )
    if data.spec.scale == "rating" and "item" in data.ratings.labels:
        notes += _describe_truncated_items(calibration)
    if reason := explain_omitted_rater_fit(state):
        notes.append(f"The table of rater fit is omitted: {reason}")
    return notes


def describe_extensions(problem: EstimationProblem) -> list[str]:
    weight, partner, notes = problem.ratings.weight, problem.ratings.partner, []
    if weight is not None:
        notes.append(
            f"The ratings have weights from {weight.min():g} to {weight.max():g}, which sum to "
            f"{weight.sum():,g}. Counts, SEs and tests treat them as frequency weights."
        )
    if partner:
        operation = "added to" if partner.sign > 0 else "subtracted from"
        notes.append(
            f"Each rating has two elements of the facet {partner.facet}. The measure of the "
            f"{partner.role} is {operation} that of the {partner.facet}."
        )
    return notes


def _describe_elements(calibration: RaschCalibration, facet: str, method: str) -> Iterator[str]:
    """List the facet's extreme and unmeasurable elements, and those with one rating."""
    problem, is_extreme = calibration.problem, calibration.find_extremes(facet)
    noun = facet if facet in MEASURE_NAMES else f"{facet} element"

    def describe(mask: IntArray, singular: str, plural: str | None = None) -> Iterator[str]:
        if count := int(mask.sum()):
            phrases = f"{noun} has {singular}", f"{noun}s have {plural or singular}"
            labels = problem.ratings.labels[facet][mask]
            yield f"{format_count(count, *phrases)}: {format_list(labels, 5)}."

    if method == "jml":
        adjustment = f"a {problem.extreme_adjustment:g} adjustment"
        singular = f"an extreme score; the measure uses {adjustment}"
        plural = f"extreme scores; their measures use {adjustment}"
        yield from describe(is_extreme, singular, plural)
    elif facet != "person":  # the population distribution bounds an ability
        singular = "an extreme score; the measure is imprecise"
        yield from describe(is_extreme, singular, "extreme scores; their measures are imprecise")
    cause = "every rating involves another extreme element or a scale with one observed score"
    is_unmeasured = np.isnan(calibration.point[problem.spans[facet]])
    yield from describe(is_unmeasured, f"no measure, because {cause}")
    has_one_rating = problem.ratings.count_by_element(facet) == 1
    yield from describe(has_one_rating, "only one rating, and so no fit statistics")


def _describe_joint_bias(problem: EstimationProblem) -> list[str]:
    """Report JML's bias: with n ratings per person, it inflates the scale by about n / (n - 1)."""
    person_count, is_free = problem.design.person_count, problem.is_free
    rating_count, ability_count = problem.is_used.sum(), is_free[:person_count].sum()
    bias = ability_count / max(rating_count - ability_count, 1)
    if bias < MIN_REPORTED_BIAS or not is_free[person_count:].any():
        return []
    if problem.design.pairs_persons:  # n / (n - 1) does not apply to this design
        return [
            f"With {2 * rating_count / ability_count:.1f} ratings per person, joint maximum "
            "likelihood inflates the spread of the measures, and their reliability."
        ]
    size = f"by about {bias:.0%}" if bias < 2 else "severalfold"
    advice = "" if problem.list_extensions() else " method='mml' (--method mml) has no such bias."
    return [
        f"With {rating_count / ability_count:.1f} ratings per person, joint maximum likelihood "
        f"inflates severities, difficulties and thresholds {size}. This also biases the "
        f"intervals, the reliability and the tests.{advice}"
    ]


def _describe_outlying_caseloads(calibration: RaschCalibration) -> list[str]:
    """Severities are estimated from multiply rated persons, so a rater who scores the other
    persons differently appears as an outlying mean ability."""
    problem, person = calibration.problem, calibration.design.person
    pairs = pd.DataFrame({"rater": calibration.get_codes("rater"), "person": person})
    pairs = pairs.assign(ability=calibration.point[person])[~pairs.duplicated()]
    caseloads = pairs.groupby("rater")["ability"].agg(["mean", "size"]).query("size >= 10")
    if len(caseloads) < 5 or problem.structure.random_assignment:
        return []
    deviation, sd = caseloads["mean"] - caseloads["mean"].median(), pairs["ability"].std()
    se = np.maximum(1.5 * deviation.abs().median(), sd / np.sqrt(caseloads["size"]))
    outliers = deviation[deviation.abs() > np.maximum(4 * se, 0.75 * sd)]
    if outliers.empty:
        return []
    labels = problem.ratings.labels["rater"]
    raters = format_list(f"{labels[index]} ({outliers[index]:+.1f})" for index in outliers.index)
    return [
        f"These raters' persons have a mean measure far from other raters', in logits: {raters}. "
        "The model attributes this to ability. If their caseloads were typical, have a sample of "
        "those persons rated again."
    ]


def _describe_score_gaps(problem: EstimationProblem) -> list[str]:
    scales = problem.scales
    follows_gap = (np.diff(scales.score, prepend=0) > scales.unit) & (scales.step > 0)
    gaps = [
        f"{scales.score[index - 1]} to {scales.score[index]}"
        + scales.format_suffix(scales.scale[index])
        for index in np.flatnonzero(follows_gap)
    ]
    if not gaps:
        return []
    rule = "collapsed, as in Facets; unused='keep' keeps them"
    return [
        f"The observed scores jump from {format_list(gaps, 5)}. The unobserved scores are "
        f"{'kept' if problem.structure.keeps_gaps else rule} as steps. See the table of categories."
    ]


def _describe_scale_groups(problem: EstimationProblem) -> str:
    structure, facet = problem.structure, problem.structure.scale_facet
    elements = problem.ratings.labels[facet]
    groups = (
        f"{label} ({format_list(elements[structure.element_scale == scale], 5)})"
        for scale, label in enumerate(structure.scale_labels)
    )
    return f"Thresholds are shared within these groups of {facet}s: {format_list(groups)}."


def _describe_truncated_items(calibration: RaschCalibration) -> list[str]:
    """List the items that lack high scores although their shared scale predicts many."""
    design, item = calibration.design, calibration.get_codes("item")
    labels = calibration.problem.ratings.labels["item"]
    max_step = np.zeros(len(labels), int)
    np.maximum.at(max_step, item, design.step)
    probabilities = softmax(calibration.compute_logits())
    exceedance = (probabilities * (design.get_steps(2) > max_step[item])).sum(axis=0)
    is_truncated = np.bincount(item, exceedance, len(labels)) > MAX_EXPECTED_UNOBSERVED_COUNT
    if not is_truncated.any():
        return []
    return [
        "These items never reach scores that the shared rating scale predicts for them: "
        f"{format_list(labels[is_truncated])}. If their maximum scores are lower, use "
        "scale='partial_credit', or give each item's range with scores={...}."
    ]
