"""Bias analysis: interactions between facets, estimated from the residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from raterstan.core.table_notes import attach_notes
from raterstan.families.mfrm.analysis.elements import get_element_table
from raterstan.families.mfrm.analysis.fitted_values import get_calibration
from raterstan.families.mfrm.data.model_data import Grouping
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.arrays import FloatArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_p_value
from raterstan.utils.validation import validate_choice

MAX_CONTRAST_COUNT = 2_000_000


def build_bias_table(
    calibration: RaschCalibration, first: Grouping, second: Grouping, for_contrasts: bool = False
) -> pd.DataFrame:
    """Estimate one term per pair of labels, with all measures fixed; a positive term means higher
    scores. `for_contrasts` selects the SEs that combine in a contrast between one element's
    terms."""
    if first.labels.name == second.labels.name:
        raise DataError(f"Bias needs two different facets; got {first.labels.name} twice.")
    problem, conventions = calibration.problem, calibration.problem.structure.conventions
    for name in [str(first.labels.name), str(second.labels.name)]:
        if problem.ratings.has_partner(name):
            raise DataError(f"Bias terms are not available for a facet entered twice ({name}).")
    groupings = [Grouping(x.code[calibration.is_measured], x.labels) for x in [first, second]]
    is_included = calibration.is_used & (groupings[0].code >= 0) & (groupings[1].code >= 0)
    if not is_included.any():
        raise DataError(f"No rating has both a {first.labels.name} and a {second.labels.name}.")
    adjustment = conventions.bias_adjustment * problem.min_weight
    terms = calibration.estimate_terms(groupings, is_included, adjustment)
    term, (mean, variance) = terms.term, terms.fitted
    probabilities, scale = calibration.probabilities, calibration.design.scale
    expected = calibration.compute_expected_scores(probabilities, scale)[is_included]
    weight, score = calibration.rating_weight[is_included], calibration.score[is_included]

    def sum_by_term(values: FloatArray | int) -> FloatArray:
        weighted = values * weight
        return np.bincount(term, weighted).astype(weighted.dtype)

    count, has_residual = sum_by_term(1), calibration.has_residual[is_included]
    residual_count = sum_by_term(has_residual)
    squares = (calibration.design.step[is_included] - mean) ** 2 * has_residual
    se = terms.contrast_se if for_contrasts else terms.se
    columns = {
        "count": count,
        "observed": sum_by_term(score),
        "expected": sum_by_term(expected),
        "difference": sum_by_term(score - expected) / count,
        "size": terms.size,
        "se": se,
        "t": terms.size / se,
        "df": np.maximum(residual_count - 1, 1),
    }
    index = pd.MultiIndex.from_arrays([first.labels[terms.keys[0]], second.labels[terms.keys[1]]])
    is_estimated = ~np.isnan(terms.size)
    table = _add_p_values(pd.DataFrame(columns, index)).assign(
        infit=sum_by_term(squares) / np.where(is_estimated, sum_by_term(variance), np.nan),
        outfit=sum_by_term(squares / variance) / np.where(is_estimated, residual_count, np.nan),
    )
    p = float(special.chdtrc(terms.df, terms.chi_square)) if terms.df else np.nan
    direction = "higher" if conventions.bias_direction == "ability" else "lower"
    notes = [
        f"size is in {conventions.unit_name}, and positive for {direction} scores than expected; "
        "difference is in score points per rating. p_adjusted is by Holm's method."
    ]
    if terms.df:
        notes[0] += (
            f" Omnibus test of no bias: chi-square = {terms.chi_square:,.1f}, df = "
            f"{round(terms.df, 1):,g}, {format_p_value(p)}."
        )
    if ungrouped_count := int((calibration.is_used & ~is_included).sum()):
        notes.append(f"Excluded {format_count(ungrouped_count, 'rating')} without a group.")
    if not is_estimated.all():
        notes.append(
            "A term is blank if its persons have no other ratings, because the bias is then "
            "confounded with their ability."
        )
    return attach_notes(table, notes, chi_square=terms.chi_square, p=p)


def build_contrast_table(table: pd.DataFrame, measures: pd.Series, direction: int) -> pd.DataFrame:
    """Compare each element's measure between pairs of contexts, by Welch's t. `direction` is +1 if
    the measures increase with the score, and otherwise -1."""
    overall = measures.reindex(table.index.get_level_values(0)).to_numpy()
    table = table.assign(measure=overall + direction * table["size"])
    element, context = map(str, table.index.names)
    term_counts = table.groupby(level=0).size()
    if (pair_count := int((term_counts * (term_counts - 1) // 2).sum())) > MAX_CONTRAST_COUNT:
        raise DataError(f"{pair_count:,} contrasts exceed the limit of {MAX_CONTRAST_COUNT:,}.")
    rows = pd.DataFrame({"element": pd.factorize(table.index.get_level_values(0))[0]}).reset_index()
    pairs = rows.merge(rows, on="element").query("index_x < index_y")
    first, second = (table.iloc[pairs[side]] for side in ["index_x", "index_y"])
    measure, se, df = (np.array([first[x], second[x]], float) for x in ["measure", "se", "df"])
    contrast, variance = measure[0] - measure[1], (se**2).sum(axis=0)
    columns = {
        "measure": measure[0],
        "other_measure": measure[1],
        "contrast": contrast,
        "se": np.sqrt(variance),
        "t": contrast / np.sqrt(variance),
        "df": variance**2 / (np.square(se**2) / df).sum(axis=0),
    }
    labels = [*map(first.index.get_level_values, [0, 1]), second.index.get_level_values(1)]
    index = pd.MultiIndex.from_arrays(labels, names=[element, context, f"other_{context}"])
    return attach_notes(_add_p_values(pd.DataFrame(columns, index)), table.attrs["notes"][1:])


def _add_p_values(table: pd.DataFrame) -> pd.DataFrame:
    p = 2 * special.stdtr(table["df"].to_numpy(float), -np.abs(table["t"].to_numpy()))
    return table.assign(p=p, p_adjusted=_adjust_by_holm(p))


def _adjust_by_holm(p: FloatArray) -> FloatArray:
    order, adjusted = np.argsort(p)[: np.count_nonzero(~np.isnan(p))], np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def analyze_bias(
    state: MFRMState, facet: str, by: str | Mapping[Any, Any] | pd.Series, pairwise: bool = False
) -> pd.DataFrame:
    """Return the table of `MFRMFit.bias`, in the direction and units of the fit's conventions."""
    data, conventions = state.data, state.data.structure.conventions
    validate_choice("The facet whose bias is tested", facet, data.ratings.labels)
    first, second = map(data.build_grouping, [facet, by])
    table = build_bias_table(get_calibration(state), first, second, pairwise)
    if pairwise:
        direction = 1 if facet in data.positive_facets else -1
        table = build_contrast_table(table, get_element_table(state, facet)["measure"], direction)
        return conventions.rescale_table(table, ["measure", "other_measure"], ["contrast", "se"])
    if conventions.bias_direction == "difficulty":
        table[["size", "t"]] *= -1
    return conventions.rescale_table(table, differences=["size", "se"])
