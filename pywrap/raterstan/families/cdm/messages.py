"""The key results, notes and methods sentences of a cognitive diagnosis model."""

from raterstan.families.cdm.analysis import (
    describe_attribute_identification,
    find_unreplicated_raters,
)
from raterstan.families.cdm.data.q_matrix import format_labels
from raterstan.families.cdm.likelihood.mixture import CDMState
from raterstan.families.cdm.tables import tabulate_attributes
from raterstan.families.common.summaries import describe_extremes
from raterstan.utils.formatting import format_list


def get_key_results(state: CDMState) -> list[str]:
    data, results = state.data, list(tabulate_attributes(state).attrs["notes"])
    if len(data.q.attributes) > 1:
        labels = "most prevalent", "least prevalent"
        results.append(describe_extremes(state, "prevalence", *labels, reference=None))
    if data.spec.raters and data.sizes["raters"] > 1:
        results.append(describe_extremes(state, "severity", "most severe", "most lenient"))
    return results


def get_notes(state: CDMState) -> list[str]:
    data, notes = state.data, []
    reasons = zip(data.q.attributes, describe_attribute_identification(data.items), strict=True)
    if attributes := [f"{name} ({reason})" for name, reason in reasons if reason]:
        notes.append(f"The Q-matrix does not identify {format_labels('attribute', attributes)}.")
    if data.spec.raters == "hrm" and (is_unreplicated := find_unreplicated_raters(data)).any():
        raters = format_labels("rater", data.ratings.labels["rater"][is_unreplicated])
        notes.append(
            f"No response scored by {raters} has a second rating, so only the priors separate "
            "their variability from the items' guess and slip parameters."
        )
    if not data.spec.raters and data.sizes.get("raters", 1) > 1:
        notes.append(
            "The model has no rater effect: each rating is treated as a conditionally independent "
            "response to its item."
        )
    return notes


def describe_method(state: CDMState) -> list[str]:
    data = state.data
    sentences = [
        "The attribute, association and profile priors are on the main effects, pairwise "
        "interactions and residuals of a log-linear model of the profile probabilities.",
        "Each person was classified into their most probable attribute profile.",
    ]
    if data.caseload_regressors.shape[1]:
        sentences.append(
            "To allow for nonrandom assignment, the log odds of each person's profiles were "
            f"regressed on the shares of their ratings by {format_list(data.caseload_facets)}."
        )
    return sentences
