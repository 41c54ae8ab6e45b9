"""The tables of a many-facet fit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.data.ratings.table import PLURALS
from raterstan.families.common.summaries import find_prior_dominated
from raterstan.families.mfrm.analysis.bias import analyze_bias
from raterstan.families.mfrm.analysis.categories import build_category_table
from raterstan.families.mfrm.analysis.elements import get_element_table
from raterstan.families.mfrm.analysis.fitted_values import get_calibration
from raterstan.families.mfrm.analysis.rater_fit.tables import build_rater_fit_table
from raterstan.families.mfrm.analysis.separation import build_facet_summary
from raterstan.families.mfrm.data.model_data import MFRMData
from raterstan.families.mfrm.data.parameters import get_measure_name
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.formatting import format_count

GAP_THRESHOLD = 25.0  # logits; makes the unobserved scores in a kept gap impossible
_BRIEF_COLUMNS = ["count", "observed_average", "fair_average", "measure", "se", "slope", "infit"]
_BRIEF_COLUMNS += ["outfit", "displacement", "note"]


def get_table_builders(data: MFRMData) -> dict[str, Callable[[MFRMState], pd.DataFrame]]:
    builders: dict[str, Callable[[MFRMState], pd.DataFrame]] = {"facets": build_facet_summary}
    for facet in [*data.nonperson_facets, "person"]:
        builders[PLURALS.get(facet, facet)] = partial(_tabulate_measures, facet=facet)
    builders["rater_fit"] = build_rater_fit_table
    builders |= {"categories": _tabulate_categories, "agreement": _tabulate_agreement}
    for by in data.grouping_names[2:]:
        is_paired = data.ratings.has_partner("rater") or data.ratings.has_partner(by)
        if len(data.build_grouping(by).labels) > 1 and not is_paired:
            builders[f"bias_rater_{by}"] = partial(analyze_bias, facet="rater", by=by)
    return builders | {"unexpected": _tabulate_unexpected_ratings, "anchors": _tabulate_anchors}


def _tabulate_categories(state: MFRMState) -> pd.DataFrame:
    differences = ["average_measure", "expected_measure", "threshold", "se", "displacement"]
    differences += ["measure_at", "measure_from", "most_probable_from", "thurstone"]
    table = build_category_table(get_calibration(state))
    return state.data.structure.conventions.rescale_table(table, differences=differences)


def _tabulate_measures(state: MFRMState, facet: str) -> pd.DataFrame:
    table, parameter_by_note = get_element_table(state, facet).copy(), {}
    if state.has_draws and facet != "person":
        parameter_by_note["prior only"] = get_measure_name(facet)
    if facet == "rater" and state.data.spec.slopes:
        parameter_by_note["slope: prior only"] = "slope"
        slope = state.summarize_parameter("slope")
        columns = {"slope": "estimate", "slope_lower": "lower", "slope_upper": "upper"}
        for index, (name, source) in enumerate(columns.items(), list(table).index("se") + 1):
            table.insert(index, name, slope[source])
    for note, parameter in parameter_by_note.items():
        is_marked = (table["note"] == "") & find_prior_dominated(state, parameter)
        table["note"] = table["note"].mask(is_marked, note)
    table.attrs["brief"] = list(_BRIEF_COLUMNS)
    differences = ["se", "displacement", "displacement_se"]
    return state.data.structure.conventions.rescale_table(table, ["measure"], differences)


def _tabulate_agreement(state: MFRMState) -> pd.DataFrame:
    """Count exact agreements over all pairs of ratings that differ only in the rater."""
    raters = get_element_table(state, "rater")
    pair_count = (raters["pairings"].sum() / 2).astype(raters["pairings"].dtype)
    by_rater = raters[["agreement", "expected_agreement"]].mul(raters["pairings"], axis=0)
    counts = by_rater.sum().to_numpy() / 2
    columns = {"pairs": pair_count, "agreements": counts, "share": counts / (pair_count or np.nan)}
    return pd.DataFrame(columns, pd.Index(["observed", "expected"], name="agreement"))


def _tabulate_unexpected_ratings(state: MFRMState) -> pd.DataFrame:
    """List the ratings with large standardized residuals, the largest first."""
    calibration, data = get_calibration(state), state.data
    min_z = data.structure.conventions.unexpected_z
    z = calibration.residual / np.sqrt(calibration.moments.variance) * calibration.has_residual
    outliers = np.flatnonzero((np.abs(z) >= min_z) & calibration.has_residual)
    outliers = outliers[np.argsort(-np.abs(z[outliers]), kind="stable")]
    rating = np.flatnonzero(calibration.is_measured)[outliers]
    expected = calibration.compute_expected_scores(
        calibration.probabilities[:, outliers], calibration.design.scale[outliers]
    )
    columns = {
        "row": data.row_labels[data.ratings.row_position[rating]].to_flat_index(),
        "score": calibration.score[outliers],
        "expected": expected,
        "residual": calibration.score[outliers] - expected,
        "z": z[outliers],
    }
    note = (
        f"The absolute standardized residual is at least {min_z:g} for {len(outliers):,} of "
        f"{format_count(calibration.has_residual.sum(), 'rating')}."
    )
    return attach_notes(pd.DataFrame(columns).set_axis(data.ratings.build_index()[rating]), [note])


def _tabulate_anchors(state: MFRMState) -> pd.DataFrame:
    """List the thresholds and all measures but the persons', in the form that `anchors=` reads."""
    calibration = get_calibration(state)
    scales, parts = calibration.problem.scales, []
    for facet in state.data.nonperson_facets:
        table, is_extreme = get_element_table(state, facet), calibration.find_extremes(facet)
        table = table[(table["used"] > 0) & ~is_extreme | (table["note"] == "anchored")]
        columns = ["measure"] if state.method == "jml" else ["measure", "se"]
        parts.append(table[columns].reset_index(names="element").assign(facet=facet))
    rows, (categories,) = [], np.nonzero(scales.step)
    for category, measure in zip(categories, calibration.point[-len(categories) :], strict=True):
        score, label = scales.score[category], scales.labels[scales.scale[category]]
        gap, values = scales.step[category] - scales.step[category - 1] - 1, [measure]
        if gap:  # as in Facets, a large threshold enters the gap and its negative leaves it
            values = [GAP_THRESHOLD, *[0] * (gap - 1), measure - GAP_THRESHOLD]
        for index, value in enumerate(values):
            rows.append(("threshold", score - (gap - index) * scales.unit, value, label))
    parts.append(pd.DataFrame(rows, columns=["facet", "element", "measure", "scale"]))
    table = pd.concat([part.astype({"element": object}) for part in parts]).set_index("facet")
    return table if len(scales.labels) > 1 else table.drop(columns="scale")
