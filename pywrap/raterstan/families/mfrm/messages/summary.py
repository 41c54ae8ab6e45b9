"""The key results of a many-facet fit, and its sentences for a methods section."""

from collections.abc import Iterator

from raterstan.core.spec import Reference
from raterstan.families.common.summaries import describe_extremes
from raterstan.families.mfrm.analysis.elements import get_element_table
from raterstan.families.mfrm.analysis.fitted_values import get_calibration, get_marginal_fit
from raterstan.families.mfrm.analysis.rater_fit.tables import (
    build_rater_fit_table,
    explain_omitted_rater_fit,
)
from raterstan.families.mfrm.analysis.separation import build_facet_summary
from raterstan.families.mfrm.data.parameters import get_measure_name
from raterstan.families.mfrm.estimators.marginal_model import MarginalModel
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.families.mfrm.messages.notes import describe_extensions
from raterstan.families.mfrm.spec import GUO_WIND
from raterstan.utils.formatting import format_count, format_list, format_series

_EXTREME_ADJECTIVES = {"rater": ("most severe", "most lenient"), "item": ("hardest", "easiest")}


def describe_key_results(state: MFRMState) -> list[str]:
    results, persons = [], build_facet_summary(state).loc["person"].to_dict()
    if persons["reliability"] >= 0:
        results.append(
            f"The person measures have reliability {persons['reliability']:.2f}, and distinguish "
            f"about {format_count(round(persons['strata']), 'stratum', 'strata')} of ability."
        )
    calibration = get_calibration(state)
    for facet, adjectives in _EXTREME_ADJECTIVES.items():
        if facet not in state.data.ratings.labels:
            continue
        table, name = get_element_table(state, facet), get_measure_name(facet)
        is_included = (table["used"] > 0) & ~calibration.find_extremes(facet)
        if is_included.sum() > 1:
            mean = state.summarize_parameter(name)["estimate"][is_included].mean()
            reference = round(mean, 2) if table["se"][is_included].notna().all() else None
            results.append(describe_extremes(state, name, *adjectives, reference, is_included))
    results += state.data.structure.conventions.describe_units()
    if explain_omitted_rater_fit(state):
        return results
    table = build_rater_fit_table(state)
    if table["p_adjusted"].isna().all():
        return results
    if not table["flagged"].any():
        return [*results, "The test of rater fit flags no rater."]
    return [
        *results,
        f"The test of rater fit flags {format_list(table.index[table['flagged']])}. If all raters "
        f"fit the model, about {table.attrs['expected_false_flags']:.1f} false positives would be "
        "expected.",
    ]


def describe_method(state: MFRMState) -> list[str]:
    problem, anchored = get_calibration(state).problem, state.data.structure.anchors.facets
    centered = [x for x in problem.spans if x not in {*anchored, problem.noncentered_facet}]
    sentences = []
    if centered:
        subject = "facet was" if len(centered) == 1 else "facets were"
        sentences.append(f"The {format_series(centered)} {subject} centered at 0.")
    for facet in sorted(anchored):
        count = sum(anchor.facet == facet for anchor in state.data.structure.anchors.elements)
        total = len(state.data.ratings.labels[facet])
        sentences.append(
            f"In the {facet} facet, anchors applied to {count:,} of {total:,} elements."
        )
    if state.data.spec.scale != "rating":
        unit = "" if problem.structure.score_limits is not None else "scale group of the facet "
        sentences.append(f"Each {unit}{problem.structure.scale_facet} had its own thresholds.")
    if state.method == "jml":
        sentences += describe_extensions(problem)
        adjustment = problem.extreme_adjustment
        sentences.append(f"Extreme scores were adjusted by {adjustment:g} score points.")
    elif state.method == "mml":
        sentences += _describe_marginal_method(get_marginal_fit(state).model)
    return sentences if explain_omitted_rater_fit(state) else [*sentences, _describe_test(state)]


def get_method_references(state: MFRMState) -> list[Reference]:
    """Return the references that `describe_method` cites."""
    is_iterative = state.data.rater_fit_options.method == "iterative"
    return [GUO_WIND] if is_iterative and not explain_omitted_rater_fit(state) else []


def _describe_marginal_method(model: MarginalModel) -> Iterator[str]:
    yield "Abilities were modeled as normal, and integrated out by adaptive quadrature."
    if model.shares.nnz:
        yield (
            "To allow for nonrandom assignment, their mean was regressed on each person's "
            "proportion of ratings from each rater and each element of the other facets."
        )
    if model.shrinks_severities:
        yield f"Severities are empirical Bayes estimates, with prior SD {model.severity_sd:.2f}."
    yield "Standard errors are based on the observed information matrix."
    yield "Person measures are expected a posteriori (EAP) estimates under a common population."


def _describe_test(state: MFRMState) -> str:
    """Describe the test in the table `rater_fit`."""
    options = state.data.rater_fit_options
    if options.method == "slope":
        return "Rater fit was evaluated by a one-sided score test of each rater's slope."
    start = "Rater fit was evaluated by infit and outfit mean squares, with critical values"
    if options.method == "rule_of_thumb":
        return f"{start} of {options.limits[0]:g} and {options.limits[1]:g}."
    procedure = "a parametric bootstrap"
    if options.method == "iterative":
        article = "the" if state.method == "jml" else "an adaptation of the"
        procedure = f"{article} iterative parametric bootstrap ({GUO_WIND.citation})"
    condition = "" if state.method == "jml" else " conditional on each person's total score"
    return f"{start} from {procedure}, using {options.replicates:,} replicates{condition}."
