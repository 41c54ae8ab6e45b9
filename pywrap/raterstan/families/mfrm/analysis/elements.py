"""Each element's measure, averages and fit, in the terms of Facets' Table 7."""

import numpy as np
import pandas as pd

from raterstan.core.fit_state import cache_in_state
from raterstan.families.mfrm.analysis.fitted_values import get_calibration
from raterstan.families.mfrm.data.design import reverse_steps
from raterstan.families.mfrm.data.model_data import Grouping
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration, solve_group_offsets
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes, softmax

MAX_ABSOLUTE_Z = 9


@cache_in_state
def get_element_table(state: MFRMState, facet: str) -> pd.DataFrame:
    """Return the columns of a facet's table that every method has, in logits."""
    calibration = get_calibration(state)
    problem = calibration.problem
    orientation = 1 if (facet in state.data.positive_facets) == (facet == "person") else -1
    span, labels = problem.spans[facet], problem.ratings.labels[facet]
    columns = {
        **_sum_scores(problem, facet),
        "fair_average": compute_fair_averages(calibration, facet),
        "measure": orientation * calibration.point[span] + 0.0,
        "se": calibration.se[span],
        **_compute_fit_statistics(calibration, facet),
    }
    if facet == "rater":
        columns |= _compute_agreement(calibration)
    if facet in problem.structure.anchors.facets:
        displacement, error = _estimate_displacement(calibration, facet)
        columns |= {"displacement": orientation * displacement, "displacement_se": error}
    return pd.DataFrame({**columns, "note": _build_notes(calibration, facet)}, labels)


def _sum_scores(problem: EstimationProblem, facet: str) -> dict[str, FloatArray]:
    """Return weighted totals and counts. An opposing element's scores are reversed."""
    ratings, size = problem.ratings, len(problem.ratings.labels[facet])
    rating, code, is_opposing = ratings.get_occurrences(facet)
    score, weight = ratings.score[rating], ratings.get_weights()[rating]
    if is_opposing.any():
        scores = pd.Series(np.append(problem.scales.score, ratings.score))
        by_scale = scores.groupby(np.append(problem.scales.scale, problem.scale))
        end_sum = (by_scale.min() + by_scale.max()).to_numpy()[problem.scale[rating]]
        score = np.where(is_opposing, end_sum - score, score)

    def sum_by_element(values: FloatArray) -> FloatArray:
        return np.bincount(code, values, size).astype(values.dtype)

    used_weight = weight * problem.is_used[rating]
    used_count = sum_by_element(used_weight)
    if problem.structure.conventions.totals == "used":  # an extreme element keeps its ratings
        weight = np.where(used_count[code] > 0, used_weight, weight)
    total, count = sum_by_element(weight * score), sum_by_element(weight)
    return {"total": total, "count": count, "used": used_count, "observed_average": total / count}


def _divide_or_nan(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    return numerator / np.where(denominator > 1e-12, denominator, np.nan)


def _compute_fit_statistics(calibration: RaschCalibration, facet: str) -> dict[str, FloatArray]:
    rating, code, _ = calibration.ratings.get_occurrences(facet)
    is_testable = calibration.is_testable[calibration.problem.spans[facet]]
    weight = calibration.rating_weight * calibration.has_residual

    def sum_by_element(values: FloatArray | float = 1.0) -> FloatArray:
        return np.bincount(code, (values * weight)[rating], len(is_testable)) * is_testable

    variance, fourth_moment = calibration.moments.variance, calibration.fourth_moment
    squares, count = calibration.residual**2, sum_by_element()
    infit = _divide_or_nan(sum_by_element(squares), sum_by_element(calibration.residual_variance))
    outfit = _divide_or_nan(sum_by_element(squares / calibration.residual_variance), count)
    square_variance = (fourth_moment - variance**2) * calibration.compute_variance_inflation(facet)
    infit_variance = _divide_or_nan(sum_by_element(square_variance), sum_by_element(variance) ** 2)
    outfit_variance = _divide_or_nan(sum_by_element(square_variance / variance**2), count**2)
    return {
        "infit": infit,
        "infit_z": _standardize_mean_square(infit, infit_variance),
        "outfit": outfit,
        "outfit_z": _standardize_mean_square(outfit, outfit_variance),
        "point_measure": np.where(is_testable, _compute_point_measure(calibration, facet), np.nan),
    }


def _compute_point_measure(calibration: RaschCalibration, facet: str) -> FloatArray:
    """Correlate steps with summed measures. As in Facets, extreme elements' ratings count."""
    design, size = calibration.design, len(calibration.ratings.labels[facet])
    rating, code, is_opposing = calibration.ratings.get_occurrences(facet)
    weight = (calibration.rating_weight * (design.max_step > 0))[rating]
    step = np.where(is_opposing, (design.max_step - design.step)[rating], design.step[rating])
    logit = np.where(is_opposing, -1, 1) * calibration.logit[rating]

    def sum_by_element(values: FloatArray | float) -> FloatArray:
        return np.bincount(code, values * weight, size)

    def center(values: FloatArray) -> FloatArray:
        mean = _divide_or_nan(sum_by_element(values), sum_by_element(1.0))
        return values - np.nan_to_num(mean)[code]

    x, y = center(step), center(logit)
    norm = np.sqrt(sum_by_element(x * x) * sum_by_element(y * y))
    return _divide_or_nan(sum_by_element(x * y), norm)


def _standardize_mean_square(mean_square: FloatArray, variance: FloatArray) -> FloatArray:
    """Return Wilson and Hilferty's normal deviate (ZSTD), with at least one degree of freedom."""
    q = np.sqrt(variance.clip(1e-12, 2))
    return ((np.cbrt(mean_square) - 1) * 3 / q + q / 3).clip(-MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z)


def compute_fair_averages(
    calibration: RaschCalibration, facet: str, abilities: FloatArray | None = None
) -> FloatArray:
    """Return each element's expected score with every other facet at its mean measure, or by
    convention at 0. `abilities`, of new persons, replace those of the calibration.

    With several scales, each element of the scale facet uses its own scale. For other facets, the
    expected scores are averaged over the scales, weighted by their numbers of ratings."""
    problem, design = calibration.problem, calibration.design
    signed = design.sign * calibration.point[: design.element_count]
    means = {x: signed[span][problem.is_active[span]].mean() for x, span in problem.spans.items()}
    logit = signed[problem.spans[facet]] if abilities is None else abilities
    if problem.structure.conventions.fair_average == "mean":
        logit = logit + sum(means.values()) - means[facet]
        if partner := problem.ratings.partner:
            logit += partner.sign * means[partner.facet]
    slope: FloatArray | float = 1.0
    if facet == "rater" and calibration.rater_slope is not None:
        slope = calibration.rater_slope
    thresholds = calibration.cumulative_thresholds

    def compute_expected(scale: IntArray) -> FloatArray:
        logits = slope * (design.get_steps(2) * np.nan_to_num(logit) - thresholds[:, scale])
        expected = calibration.compute_expected_scores(softmax(logits), scale)
        return np.where(np.isnan(logit), np.nan, expected)

    if facet == problem.structure.scale_facet:
        return compute_expected(problem.structure.element_scale)
    share = np.bincount(design.scale, calibration.rating_weight) / calibration.rating_weight.sum()
    terms = (x * compute_expected(np.full(len(logit), scale)) for scale, x in enumerate(share))
    return np.asarray(sum(terms))


def _compute_agreement(calibration: RaschCalibration) -> dict[str, FloatArray]:
    """Count each rater's pairings with another who scored the same person on the same elements of
    the other facets, and the observed and expected proportions of exact agreement. Raters who score
    in pairs have no individual scores, and so no pairings."""
    problem, rater = calibration.problem, calibration.get_codes("rater")
    matching_facets = problem.structure.conventions.agreement_facets or problem.spans
    codes = [calibration.get_codes(facet) for facet in matching_facets if facet != "rater"]
    if partner := calibration.ratings.partner:
        codes.append(partner.code)
    rating_weight = calibration.rating_weight * (not problem.ratings.has_partner("rater"))
    match = factorize_codes(*codes)[1]
    match_and_rater = factorize_codes(match, rater)[1]

    def sum_over_pairs(values: FloatArray) -> FloatArray:
        values = values * rating_weight
        same_rater = np.bincount(match_and_rater, values)[match_and_rater]
        partners = np.bincount(match, values)[match] - same_rater
        return np.bincount(rater, values * partners, len(problem.ratings.labels["rater"]))

    scores, scale = problem.scales.build_score_matrix(), calibration.design.scale
    score = calibration.score
    observed = sum(sum_over_pairs(1.0 * (score == x)) for x in np.unique(score))
    expected = sum(
        weight * sum_over_pairs(np.einsum("kn,kn->n", probabilities, (scores == x)[:, scale]))
        for weight, probabilities in calibration.iterate_ability_nodes()
        for x in np.unique(problem.scales.score)
    )
    count = sum_over_pairs(np.ones(len(rater)))
    return {
        "pairings": count.astype(rating_weight.dtype),
        "agreement": _divide_or_nan(np.asarray(observed), count),
        "expected_agreement": _divide_or_nan(np.asarray(expected), count),
    }


def _build_notes(calibration: RaschCalibration, facet: str) -> IntArray:
    problem, constraints = calibration.problem, calibration.problem.constraints
    span, structure = problem.spans[facet], problem.structure
    has_own_scales = facet == structure.scale_facet and structure.score_limits is not None
    group, extreme_sign = constraints.group[span], calibration.extreme_sign[span]
    masks: dict[str, IntArray | bool] = {
        "not measurable": np.isnan(calibration.point[span]),
        "maximum": extreme_sign > 0,
        "minimum": extreme_sign < 0,
        "no finite estimate": calibration.is_unbounded[span],
        "lacks an end score": has_own_scales and problem.lacks_end_category,
        "anchored": constraints.is_fixed[span],
        "group-anchored": (group >= 0) & (group < constraints.anchored_group_count),
        "one rating": problem.ratings.count_by_element(facet) == 1,
    }
    return np.select(list(masks.values()), list(masks), "")


def _estimate_displacement(
    calibration: RaschCalibration, facet: str
) -> tuple[FloatArray, FloatArray]:
    """Return the change in each measure if it alone were reestimated, and the SE of that change,
    which includes the anchor's SE."""
    problem = calibration.problem
    grouping = Grouping(calibration.get_codes(facet), problem.ratings.labels[facet])
    displacement, error = np.full((2, len(grouping.labels)), np.nan)
    if problem.ratings.has_partner(facet):
        code, size, se = _estimate_paired_offsets(calibration, facet)
    else:
        adjustment = problem.extreme_adjustment
        terms = calibration.estimate_terms([grouping], calibration.is_used, adjustment)
        code, size, se = terms.keys[0], terms.size, terms.contrast_se
    displacement[code], error[code] = size, se
    for anchor in problem.structure.anchors.elements:
        if anchor.facet == facet and anchor.group < 0:
            error[anchor.code] = np.hypot(error[anchor.code], anchor.se)
    return displacement * calibration.design.sign[problem.spans[facet]], error


def _estimate_paired_offsets(
    calibration: RaschCalibration, facet: str
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the codes of the elements with used ratings, each one's offset, and its SE."""
    is_used = calibration.is_used
    rating, code, is_opposing = calibration.ratings.select_rows(is_used).get_occurrences(facet)
    index = np.flatnonzero(is_used)[rating]
    logits = calibration.compute_logits()[:, index]
    logits, step = reverse_steps(logits, calibration.design.step[index], is_opposing)
    code, group = np.unique(code, return_inverse=True)
    adjustment, weight = calibration.problem.extreme_adjustment, calibration.rating_weight[index]
    offset, information = solve_group_offsets(logits, step, group, adjustment, rating_weight=weight)
    return code, offset, information**-0.5
