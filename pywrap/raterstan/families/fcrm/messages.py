"""The key results, cautions, notes and methods sentences of a forced-choice ranking fit."""

import numpy as np

from raterstan.core.diagnostics import detect_bimodality
from raterstan.families.common.summaries import (
    describe_extremes,
    describe_reliability,
    find_prior_dominated,
)
from raterstan.families.fcrm import analysis
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators import remote_locations
from raterstan.families.fcrm.likelihood import FCRMState
from raterstan.families.fcrm.tables import compute_reliability
from raterstan.utils.arrays import IntArray
from raterstan.utils.formatting import format_count, format_list

MAX_SUGGESTION_COUNT = 3


def get_key_results(state: FCRMState) -> list[str]:
    results = [describe_reliability(compute_reliability(state))]
    if state.data.spec.leniency and state.data.sizes["raters"] > 1:
        results.append(describe_extremes(state, "leniency", "most lenient", "most severe"))
    if state.data.spec.tasks:
        results.append(describe_extremes(state, "task_difficulty", "most difficult", "easiest"))
    return results


def get_cautions(state: FCRMState) -> list[str]:
    cautions = _get_direction_cautions(state)
    if len(ipsative := state.data.statements.traits[analysis.find_ipsative_traits(state)]):
        cautions.append(
            f"The scores on {format_list(ipsative)} are nearly ipsative: all or nearly all blocks "
            "contain statements keyed in one direction. Such rankings identify differences "
            "between a person's traits, but only weakly their common level. Between-person "
            "comparisons, the correlations and the loadings therefore depend on the priors. Add "
            "blocks that mix positively and negatively keyed statements, or fit RIM for ipsative "
            "scores."
        )
    return cautions


def get_notes(state: FCRMState) -> list[str]:
    data, notes = state.data, describe_assumed_directions(state)
    if data.spec.is_dominance:
        notes += _describe_item_sets(data)
    if data.spec.leniency and (mask := analysis.find_unidentified_leniencies(data)).any():
        notes.append(
            f"The leniency of {format_list(data.rankings.labels['rater'][mask])} is not "
            "identified: it cancels in every block that they ranked. Since leniencies sum to 0, "
            "only differences between the other raters are interpretable."
        )
    if bimodal_count := int(detect_bimodality(state.get_draws("trait")).sum()):
        notes.append(
            f"The posterior is bimodal for {format_count(bimodal_count, 'trait score')}, marked "
            "'two peaks' in the persons table. A posterior mean may lie between the modes."
        )
    if names := [name for name in data.spec.priors if find_prior_dominated(state, name).any()]:
        notes.append(
            f"The posterior is close to the prior for some elements of {format_list(names)}, which "
            "are marked 'prior only' in their tables."
        )
    return notes


def explain_poor_mixing(state: FCRMState) -> list[str]:
    """If most locations are remote, name the trait with the lowest ESS and the model to use."""
    data, means = state.data, state.posterior.compute_means()
    if not remote_locations.has_remote_locations(data, means):
        return []
    is_remote = remote_locations.find_remote_items(data, means)
    ess = state.posterior.convergence.table["ess_bulk"]
    trait_ess = ess["latitude"].to_numpy(copy=True)
    np.fmin.at(trait_ess, data.statements.trait, ess["location"].to_numpy())
    model_name = "2PL-MF-RANK, the form of 2PL-RANK with tasks," if data.spec.tasks else "2PL-RANK"
    return [
        f"The latitude and locations of {data.statements.traits[int(trait_ess.argmin())]} have the "
        f"lowest ESS. The statements lie outside the range of the persons ({is_remote.sum()} of "
        f"{len(is_remote)} locations are over {remote_locations.MIN_REMOTE_DISTANCE} SD from the "
        "mean), so the rankings behave as dominance data, which only weakly identify an "
        f"ideal-point model. Fit {model_name} instead."
    ]


def describe_method(state: FCRMState) -> list[str]:
    spec = state.data.spec
    if spec.discrimination == "trait":
        return ["The statements of each trait shared one discrimination."]
    if not spec.is_dominance:
        return []
    trait = "(trait - task difficulty)" if spec.tasks else "trait"
    return [f"The utility of a statement was linear in the {trait} (a dominance process)."]


def _describe_item_sets(data: FCRMData) -> list[str]:
    notes = []
    if (set_count := data.item_set.max() + 1) > 1:
        notes.append(
            f"The blocks link the statements into {set_count} sets, numbered in the items table. "
            "Intercepts sum to 0 within each set, and are not comparable between sets."
        )
    if len(items := data.rankings.labels["item"][analysis.find_relative_loadings(data)]):
        notes.append(
            f"The statements {format_list(items)} are compared only with statements of the same "
            "trait, so only differences between their loadings are identified."
        )
    return notes


def _get_direction_cautions(state: FCRMState) -> list[str]:
    """Return a caution per trait, or set of tied traits, with an uncertain direction or key."""
    evidence = analysis.assess_directions(state)
    trait_masks = [evidence.is_tied] if evidence.is_tied.any() else []
    trait_masks += [*np.eye(len(evidence.is_tied), dtype=bool)[~evidence.is_tied]]
    cautions = [_describe_direction(state, trait_mask) for trait_mask in trait_masks]
    return [" ".join(sentences) for sentences in cautions if sentences]


def describe_assumed_directions(state: FCRMState) -> list[str]:
    traits = state.data.statements.traits[analysis.assess_directions(state).label == "assumed"]
    if traits.empty:
        return []
    return [
        f"Rankings do not identify the direction of a trait. For {format_list(traits)}, the mean "
        f"{state.data.signed_parameter} was assumed to be positive; fit with keying to set it."
    ]


def _describe_direction(state: FCRMState, trait_mask: IntArray) -> list[str]:
    evidence, statements = analysis.assess_directions(state), state.data.statements
    item_mask, names = trait_mask[statements.trait], format_list(statements.traits[trait_mask])
    is_keyed = item_mask & (statements.keying != 0)
    is_contradicted, sentences = is_keyed & (analysis.compare_keys(state) < 0), []
    if is_uncertain := "uncertain" in evidence.label[trait_mask]:
        clause = ", which the tasks tie together," if trait_mask.sum() > 1 else ""
        sentences.append(
            f"The direction of {names}{clause} is uncertain, so scores and correlations may be "
            "reversed."
        )
    if is_contradicted.any():
        labels = state.data.rankings.labels["item"]
        others = format_list(labels[is_keyed & ~is_contradicted]) or "the other traits"
        sentences.append(
            f"The rankings show that the keying of {format_list(labels[is_contradicted])} "
            f"contradicts that of {others}. The direction of {names} follows the latter. Check "
            "the key."
        )
    elif is_uncertain:
        claim = "It agrees with the keying"
        if not is_keyed.any():
            claim = f"There is no keying, and the mean {state.data.signed_parameter} is positive"
        sentences.append(f"{claim} with probability {evidence.probability[trait_mask][0]:.3f}.")
        sentences.append(_suggest_keys(state, item_mask))
    return sentences


def _suggest_keys(state: FCRMState, item_mask: IntArray) -> str:
    """Name unkeyed statements whose key, of either sign, would dominate the existing keys."""
    draws, labels = analysis.get_signed_draws(state), state.data.rankings.labels["item"]
    keying, mean = state.data.statements.keying, draws.mean(axis=0)
    keyed_sum = draws[:, item_mask] @ keying[item_mask]
    probability = (np.sign(mean) * draws > np.abs(keyed_sum)[:, None]).mean(axis=0)
    is_unkeyed = item_mask & (keying == 0)
    is_decisive = probability >= analysis.MIN_DIRECTION_PROBABILITY
    if len(candidates := np.flatnonzero(is_unkeyed & is_decisive)):
        z_score = np.abs(mean / draws.std(axis=0))
        best = candidates[np.argsort(-z_score[candidates])[:MAX_SUGGESTION_COUNT]]
        names = format_list(labels[best])
        return f"Refitting with a key for any of these would resolve it: {names}."
    if is_unkeyed.any():
        names = format_list(labels[is_unkeyed])
        return f"No single key would resolve it. Refit with keys for {names}."
    return (
        f"Its statements ({format_list(labels[item_mask])}) are all keyed, but are too few or too "
        "uninformative. Add statements or persons."
    )
