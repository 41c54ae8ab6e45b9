"""The tables of a cognitive diagnosis model. Table numbers refer to Li, Wang and Xie (2020)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.evaluation.criteria import compute_dic, compute_information_criterion
from raterstan.evaluation.loo import compute_loo
from raterstan.evaluation.predictive import compute_ppp
from raterstan.families.cdm.analysis import (
    compute_profile_probabilities,
    describe_attribute_identification,
    find_unidentified_profiles,
    find_unreplicated_raters,
)
from raterstan.families.cdm.likelihood.mixture import CDMState
from raterstan.families.common.summaries import (
    add_note_column,
    find_prior_dominated,
    tabulate_parameters,
)

_PRIOR_NOTE = "prior only"
_UNIDENTIFIED_PROFILE_NOTE = "indistinguishable from another profile"


def get_table_builders(state: CDMState) -> dict[str, Callable[[CDMState], pd.DataFrame]]:
    return {
        "attributes": tabulate_attributes,
        **({"raters": tabulate_raters} if "rater" in state.data.ratings.labels else {}),
        "items": tabulate_items,
        "coefficients": tabulate_coefficients,
        **{facet: partial(tabulate_estimates, name=facet) for facet in state.data.spec.facets},
        "criteria": tabulate_criteria,
        "classes": tabulate_classes,
        "profiles": tabulate_profiles,
        "mastery": tabulate_mastery,
        "fair_scores": tabulate_fair_scores,
    }


def tabulate_attributes(state: CDMState) -> pd.DataFrame:
    """`accuracy` is the mean posterior probability that a person's classification is correct."""
    probabilities, q = compute_profile_probabilities(state), state.data.q
    mastery = probabilities @ q.profiles
    table = tabulate_parameters(state, {"items": q.entries.sum(axis=0)}, ["prevalence"])
    table["masters"] = (mastery > 0.5).sum(axis=0)
    table["accuracy"] = np.maximum(mastery, 1 - mastery).mean(axis=0)
    table["note"] = describe_attribute_identification(state.data.items)
    accuracy = float(probabilities.max(axis=1).mean())
    note = f"The expected classification accuracy of whole attribute profiles is {accuracy:.1%}."
    return attach_notes(table, [note], profile_accuracy=accuracy)


def tabulate_raters(state: CDMState) -> pd.DataFrame:
    """Build Tables 5 and 8. `score_sd` is the SD of the rater's item means."""
    data, ratings = state.data, state.data.ratings
    rater, score = ratings.codes["rater"], pd.Series(ratings.score)
    item_means = score.groupby([rater, ratings.codes["item"]]).mean()
    columns = {
        "persons": np.bincount(data.pairs.rater),
        "ratings": np.bincount(rater),
        "score_mean": score.groupby(rater).mean().to_numpy(),
        "score_sd": item_means.groupby(level=0).std().to_numpy(),
    }
    notes = ["score_sd is the SD of the rater's mean scores across items."]
    if not data.spec.raters:
        return attach_notes(pd.DataFrame(columns, ratings.labels["rater"]), notes)
    names = [name for name in ["severity", "severity_sd", "variability"] if name in data.parameters]
    masks = {f"{x}: {_PRIOR_NOTE}": find_prior_dominated(state, x).to_numpy() for x in names}
    if data.spec.raters == "hrm":
        masks = {"variability: no double-scored response": find_unreplicated_raters(data)} | masks
    return attach_notes(add_note_column(tabulate_parameters(state, columns, names), masks), notes)


def tabulate_estimates(state: CDMState, name: str) -> pd.DataFrame:
    masks = {_PRIOR_NOTE: find_prior_dominated(state, name)}
    return add_note_column(state.summarize_parameter(name), masks)


def tabulate_items(state: CDMState) -> pd.DataFrame:
    """Build Table 7."""
    q, ratings, scales = state.data.q, state.data.ratings, state.data.items.scales
    columns = {
        "attributes": [", ".join(q.attributes[row > 0]) for row in q.entries],
        "scores": [f"{scores[0]:g} to {np.nanmax(scores):g}" for scores in scales.scores.T],
        "ratings": np.bincount(ratings.codes["item"]),
    }
    observed_count = pd.Series(ratings.score).groupby(ratings.codes["item"]).nunique().to_numpy()
    masks = {
        "constant score": observed_count == 1,
        "unobserved score category": (observed_count > 1) & (observed_count <= scales.step_count),
    }
    return add_note_column(tabulate_parameters(state, columns, ["guess", "slip"]), masks)


def tabulate_coefficients(state: CDMState) -> pd.DataFrame:
    """List each item's intercepts, and then its effects."""
    intercepts = tabulate_estimates(state, "intercept")
    if intercepts.index.nlevels == 1:
        labels = [(item, "intercept") for item in intercepts.index]
    else:
        labels = [(item, f"intercept {score}") for item, score in intercepts.index]
    intercepts.index = pd.MultiIndex.from_tuples(labels, names=["item", "term"])
    table = pd.concat([intercepts, tabulate_estimates(state, "effects")])
    item_index = state.data.items.labels.get_indexer(table.index.get_level_values("item"))
    return table.iloc[np.argsort(item_index, kind="stable")]


def tabulate_criteria(state: CDMState) -> pd.DataFrame:
    """Build Table 6."""
    columns = {
        "ppp": compute_ppp(state).value,
        "parameters": state.likelihood.free_parameter_count,
        "aic": compute_information_criterion(state, "AIC").value,
        "bic": compute_information_criterion(state, "BIC").value,
        "dic": compute_dic(state).value,
        "elpd": compute_loo(state).value,
    }
    table = pd.DataFrame(columns, pd.Index([state.data.spec.name], name="model"))
    note = f"AIC, BIC, DIC and elpd use the likelihood of {state.likelihood.description}."
    return attach_notes(table, [note])


def tabulate_classes(state: CDMState) -> pd.DataFrame:
    table = tabulate_parameters(state, {}, ["share"])
    modal_profile = compute_profile_probabilities(state).argmax(axis=1)
    table["persons"] = np.bincount(modal_profile, minlength=len(table))
    is_unidentified = find_unidentified_profiles(state.data.items)
    return add_note_column(table, {_UNIDENTIFIED_PROFILE_NOTE: is_unidentified})


def tabulate_profiles(state: CDMState) -> pd.DataFrame:
    """List each person's most probable profile."""
    q, probabilities = state.data.q, compute_profile_probabilities(state)
    modal_profile, persons = probabilities.argmax(axis=1), state.data.ratings.labels["person"]
    table = pd.DataFrame(q.profiles[modal_profile], persons, list(q.attributes))
    table["probability"] = probabilities.max(axis=1)
    is_unidentified = find_unidentified_profiles(state.data.items)[modal_profile]
    return add_note_column(table, {_UNIDENTIFIED_PROFILE_NOTE: is_unidentified})


def tabulate_mastery(state: CDMState) -> pd.DataFrame:
    mean = state.get_draws("mastery").mean(axis=(0, 1), dtype=float)
    return pd.DataFrame(mean, state.data.ratings.labels["person"], list(state.data.q.attributes))


def tabulate_fair_scores(state: CDMState) -> pd.DataFrame:
    """Build Table 9: the expected total of the most probable profile, with no rater effect."""
    data, pairs, model = state.data, state.data.pairs, state.likelihood.response_model
    modal_profile = compute_profile_probabilities(state).argmax(axis=1)
    probabilities = model.compute_fair_probabilities(state.posterior.compute_means(), modal_profile)
    expected_score = (probabilities * np.nan_to_num(data.category_scores)).sum(axis=0)
    fair_total = np.bincount(pairs.rating_pair, expected_score)
    observed_total = np.bincount(pairs.rating_pair, data.ratings.score)
    columns = {
        "profile": data.q.profile_labels[modal_profile[pairs.person]].to_numpy(),
        "observed": observed_total.astype(data.ratings.score.dtype),
        "fair": fair_total,
        "difference": observed_total - fair_total,
    }
    return pd.DataFrame(columns, data.build_pair_labels())
