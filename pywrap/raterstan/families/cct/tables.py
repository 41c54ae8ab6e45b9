"""The tables of a consensus fit."""

import math

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.families.cct.analysis import analyze_culture, compute_agreement
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.families.cct.estimators.ml import compute_pmax
from raterstan.families.cct.likelihood import CCTState, combine_precisions, get_point_estimates
from raterstan.families.common.summaries import add_note_column, tabulate_parameters
from raterstan.utils.formatting import format_count
from raterstan.utils.validation import validate_number

RESIDUAL_THRESHOLD = 3  # error SDs
MAX_UNEXPECTED_ROWS = 100
MAX_FACTOR_ROWS = 10
_IOTA_DESCRIPTIONS = {
    "iota": "observed scores",
    "iota_competence": "raters weighted by competence",
    "iota_bias": "also corrected for rater bias",
    "iota_easiness": "persons also weighted by easiness; inflated by chance agreement",
}


def build_summary_table(state: CCTState) -> pd.DataFrame:
    """Build one row of the paper's Tables 1 and 2."""
    data, point = state.data, get_point_estimates(state)
    row: dict[str, object] = {"converged": state.is_converged}
    notes = [
        "parameters_paper follows the paper in counting one redundant parameter for each bias "
        "type and for easiness."
    ]
    if state.is_edited:
        notes[0] += (
            " It also counts the variables that the edited program adds. The column parameters "
            "does not, because log_likelihood is that of the original model."
        )
    if state.method == "ml":
        row["pmax"] = compute_pmax(data, point)
    else:
        notes.append(
            "The likelihood is evaluated at these estimates, not at its maximum, so AIC "
            "overpenalizes models with easiness. Prefer LOO, with method='mcmc'."
        )
    row["log_likelihood"] = log_likelihood = state.likelihood.compute_pointwise(point).sum()
    parameters = state.posterior.parameters if state.has_draws else data.parameters
    total_count = sum(math.prod(parameter.shape) for parameter in parameters.values())
    for suffix, count in {"": data.free_parameter_count, "_paper": total_count}.items():
        row |= {f"parameters{suffix}": count, f"aic{suffix}": 2 * count - 2 * log_likelihood}
    for name in data.spec.precision_names:
        row |= {f"min_{name}": point[name].min(), f"max_{name}": point[name].max()}
    return attach_notes(pd.DataFrame(row, pd.Index([data.spec.name], name="model")), notes)


def build_rater_table(state: CCTState) -> pd.DataFrame:
    raters, consensus = state.data.panel.raters, _compute_consensus(state)
    weight = consensus.compute_rater_weights()
    table = _tabulate_margin(state, ["competence", *state.data.spec.bias_names]).assign(
        error_sd=np.sqrt(raters.rating_counts / raters.sum_terms(consensus.precision)),
        weight=weight,
        loading=analyze_culture(state).loadings,
    )
    flags = {
        "constant scores": state.data.panel.find_constant_raters(),
        "prior only: no persons shared with another rater": weight == 0,
    }
    note = (
        "Competence is precision, the inverse of error variance. Weight is the rater's mean share "
        "of a consensus score, and loading is the rater's correlation with the common factor."
    )
    return attach_notes(add_note_column(table, flags), [note])


def build_person_table(state: CCTState) -> pd.DataFrame:
    names = ["consensus", "easiness"] if state.data.spec.easiness else ["consensus"]
    is_uninformed = _compute_consensus(state).find_low_information_persons()
    flags = {"low information: rater scales near 0": is_uninformed}
    return add_note_column(_tabulate_margin(state, names), flags)


def build_agreement_table(state: CCTState) -> pd.DataFrame:
    agreement = compute_agreement(state)
    return agreement.to_frame().assign(meaning=agreement.index.map(_IOTA_DESCRIPTIONS))


def build_culture_table(state: CCTState) -> pd.DataFrame:
    culture = analyze_culture(state)
    eigenvalues = culture.eigenvalues[:MAX_FACTOR_ROWS]
    columns = {"eigenvalue": eigenvalues, "share": eigenvalues / max(len(culture.loadings), 1)}
    table = pd.DataFrame(columns, pd.RangeIndex(1, len(eigenvalues) + 1, name="factor"))
    note = "Eigenvalues of the reduced interrater correlation matrix (one-factor communalities)."
    return attach_notes(table, [note, culture.format_verdict()])


def build_unexpected_table(state: CCTState) -> pd.DataFrame:
    panel = state.data.panel
    expected = state.likelihood.compute_predictor(get_point_estimates(state))[0]
    residual = (panel.score - expected) * np.sqrt(_compute_consensus(state).precision)
    outliers = np.flatnonzero(np.abs(residual) > RESIDUAL_THRESHOLD)
    rows = outliers[np.argsort(-np.abs(residual[outliers]))[:MAX_UNEXPECTED_ROWS]]
    columns = {"score": panel.score, "expected": expected, "standard_residual": residual}
    index = panel.ratings.select_rows(rows).build_index()
    note = (
        f"Of {len(panel):,} ratings, {format_count(len(outliers), 'has', 'have')} an absolute "
        f"standardized residual above {RESIDUAL_THRESHOLD}."
    )
    return attach_notes(pd.DataFrame({n: x[rows] for n, x in columns.items()}, index), [note])


def build_required_raters_table(state: CCTState, target_se: float) -> pd.DataFrame:
    """Count the additional raters of median competence that each person needs for `target_se`."""
    validate_number("The target standard error", target_se, 1e-50, 1e50)
    point, persons = get_point_estimates(state), state.data.panel.persons
    precision = np.full(len(persons), np.median(point["competence"]))
    if form := state.data.spec.easiness:
        precision = combine_precisions(precision, point["easiness"], form)
    se = state.summarize_parameter("consensus")["sd"]
    required_count = np.ceil((target_se**-2 - se**-2) / precision).clip(lower=0)
    columns = {
        "ratings": persons.rating_counts,
        "se": se,
        "more_raters": required_count.clip(upper=1e15).astype(int),
        "se_after": (se**-2 + required_count * precision) ** -0.5,
    }
    table = pd.DataFrame(columns)[required_count > 0].sort_values("se", ascending=False)
    note = (
        f"Of {len(persons):,} persons, {format_count(len(table), 'has', 'have')} a standard error "
        f"above {target_se:g}."
    )
    if len(table):
        ratings = format_count(int(required_count.sum()), "additional rating")
        note += f" The target requires {ratings} by raters with median competence and known bias."
    return attach_notes(table, [note])


def _compute_consensus(state: CCTState) -> ConditionalConsensus:
    point = get_point_estimates(state)
    return ConditionalConsensus(state.data.panel, point, state.data.spec.easiness)


def _tabulate_margin(state: CCTState, names: list[str]) -> pd.DataFrame:
    """Tabulate the parameters `names` after their elements' rating counts and mean scores."""
    panel = state.data.panel
    margin = panel.get_margin(names[0])
    observed = {"ratings": margin.rating_counts, "mean": margin.average_terms(panel.score)}
    return tabulate_parameters(state, observed, names)
