"""The evidence for each trait's direction, and the parameters that are weakly identified.

Rankings depend only on differences of utility within a block. In a dominance model, a constant can
therefore be added to the intercepts of each linked set of statements, and a combination of traits
is measured only to the extent that the loadings within a block differ along it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from raterstan.core.fit_state import cache_in_state
from raterstan.data.rankings.table import Rankings
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.likelihood import FCRMState
from raterstan.utils.arrays import FloatArray, IntArray, build_count_matrix, factorize_codes

MIN_DIRECTION_PROBABILITY = 0.95
MIN_SIGN_PROBABILITY = 0.99  # for a statement to count as confirming or contradicting its key
KEY_ODDS = 9  # that a key is correct, given that some keys are incorrect
MIN_TIE_STRENGTH = 10.0  # log likelihood lost by reflecting one trait against the tasks
# The smallest eigenvalue of the traits' information matrix, scaled to a unit diagonal, is about
# 0.05 with positive loadings of 0.7 to 1.5, and about 0.8 when half of them are negative.
MIN_RELATIVE_INFORMATION = 0.2
IPSATIVE_NOTE = "ipsative: level poorly identified"


@dataclass(frozen=True)
class DirectionEvidence:
    """Each field has one element per trait."""

    label: IntArray  # "keyed", "assumed", "from tasks", "against keying" or "uncertain"
    probability: FloatArray  # that the rule which set the direction holds for the true parameters
    is_tied: IntArray  # to the other marked traits, by the tasks


@cache_in_state
def assess_directions(state: FCRMState) -> DirectionEvidence:
    """Label each trait's direction, and estimate the probability that it is correct.

    It is correct if the trait's sum of keying times location, or loading, is positive. Traits that
    the tasks tie together share one sum. Contradictory keys bound the probability, since either
    group of keys may be the incorrect one.
    """
    orientation, item_trait = state.data.orientation, state.data.statements.trait
    is_keyed, key_agreement = orientation.is_keyed, compare_keys(state)
    sums = orientation.compute_agreement(get_signed_draws(state), orientation.expected_signs)
    marginal_probability = (sums > 0).mean(axis=0)
    bounds = [_bound_probability(key_agreement[item_trait == d]) for d in range(len(is_keyed))]
    probability = np.minimum(marginal_probability, bounds)
    label = np.where(is_keyed, "keyed", "assumed").astype(object)
    if (is_tied := _find_tied_traits(state)).any():
        is_pooled = is_tied & is_keyed if (is_tied & is_keyed).any() else is_tied
        trait_agreement = _classify_sign(marginal_probability, MIN_DIRECTION_PROBABILITY) * is_keyed
        label[is_tied & ~(is_pooled & (probability >= MIN_DIRECTION_PROBABILITY))] = "from tasks"
        label[is_tied & (trait_agreement < 0)] = "against keying"
        probability[is_tied] = min(
            (sums[:, is_pooled].sum(axis=1) > 0).mean(),
            _bound_probability(key_agreement[is_tied[item_trait]]),
            _bound_probability(trait_agreement[is_tied]),  # a whole trait's key may be reversed
        )
    label[probability < MIN_DIRECTION_PROBABILITY] = "uncertain"
    return DirectionEvidence(label, probability, is_tied)


def compare_keys(state: FCRMState) -> IntArray:
    """Return 1 for each statement that confirms its key, -1 if it contradicts it, and else 0."""
    positive_probability = (get_signed_draws(state) > 0).mean(axis=0)
    sign = _classify_sign(positive_probability, MIN_SIGN_PROBABILITY)
    return sign * state.data.statements.keying.astype(int)


def get_signed_draws(state: FCRMState) -> FloatArray:
    """Return the locations or loadings as (draw, statement)."""
    draws = state.get_draws(state.data.signed_parameter)
    return draws.reshape(-1, draws.shape[-1])


def _classify_sign(positive_probability: FloatArray, threshold: float) -> IntArray:
    return (positive_probability >= threshold).astype(int) - (positive_probability <= 1 - threshold)


def _bound_probability(agreement: IntArray) -> float:
    """Return the probability that the confirmed keys, not the contradicted ones, are correct."""
    return special.expit(np.log(KEY_ODDS) * agreement.sum()) if (agreement < 0).any() else 1.0


def _find_tied_traits(state: FCRMState) -> IntArray:
    """Mark the traits that cannot be reflected alone, because the task difficulties differ."""
    data, trait_count = state.data, state.data.sizes["traits"]
    if not data.spec.tasks:
        return np.zeros(trait_count, bool)
    points = [state.posterior.compute_means()]
    points += [data.orientation.apply_reflection(points[0], x) for x in 1 - 2 * np.eye(trait_count)]
    log_likelihood = np.array([state.likelihood.compute_pointwise(x).sum() for x in points])
    return log_likelihood[0] - log_likelihood[1:] > MIN_TIE_STRENGTH


def find_unidentified_leniencies(data: FCRMData) -> IntArray:
    """Mark the raters for whom alpha * rho is constant within every block, so leniency cancels."""
    rankings, indices = data.rankings, data.indices
    group = indices.item_discrimination if data.spec.discrimination else indices.item_trait
    is_mixed = [
        np.ptp(groups, axis=0) > 0
        for _, groups in rankings.split_by_format(group[rankings.entry_item])
    ]
    return np.bincount(rankings.keys["rater"], np.concatenate(is_mixed)) == 0


def find_relative_loadings(data: FCRMData) -> IntArray:
    """Mark the statements whose set measures one trait, so that their mean loading cancels."""
    (item_set, _), _ = factorize_codes(data.item_set, data.statements.trait)
    return (np.bincount(item_set) == 1)[data.item_set]


@cache_in_state
def find_ipsative_traits(state: FCRMState) -> IntArray:
    """Mark the traits of a dominance model whose common level is weakly identified.

    This occurs when all statements have one keying, up to each trait's direction. Increasing all
    traits then increases a block's utilities about equally. The estimated loadings show this
    without a key, but are imprecise, so a complete and uncontradicted key is also checked.
    """
    data, keying = state.data, state.data.statements.keying
    if not data.spec.is_dominance:
        return np.zeros(data.sizes["traits"], bool)
    loading = state.get_draws("loading").mean(axis=(0, 1))
    is_ipsative = _find_weak_combinations(data, loading, MIN_RELATIVE_INFORMATION)
    if keying.all() and compare_keys(state).min() >= 0:
        is_ipsative |= _find_weak_combinations(data, keying, 1e-9)
    return is_ipsative & (is_ipsative.sum() > 1)


def _find_weak_combinations(data: FCRMData, loading: FloatArray, threshold: float) -> IntArray:
    """Mark the traits in any eigenvector of the scaled information below `threshold`."""
    rankings, item_trait = data.rankings, data.statements.trait
    item, ranking = rankings.entry_item, rankings.entry_ranking
    shape = len(rankings), data.sizes["traits"]
    block_size = np.bincount(ranking)[ranking]
    sums = build_count_matrix(ranking, item_trait[item], loading[item] / np.sqrt(block_size), shape)
    information = np.diag(np.bincount(item_trait[item], loading[item] ** 2)) - sums.T @ sums
    scale = np.sqrt(np.maximum(np.diag(information), 1e-12))
    eigenvalues, eigenvectors = np.linalg.eigh(information / np.outer(scale, scale))
    return np.square(eigenvectors[:, eigenvalues < threshold]).sum(axis=1) > 0.1 / len(scale)


def flag_traits(state: FCRMState) -> dict[str, IntArray]:
    """Return a mask over the traits for each note that applies to every estimate on a trait."""
    is_uncertain = assess_directions(state).label == "uncertain"
    return {"direction uncertain": is_uncertain, IPSATIVE_NOTE: find_ipsative_traits(state)}


def flag_scores(state: FCRMState, rankings: Rankings) -> dict[str, IntArray]:
    """Return, for each note, a mask over the flattened (person, trait) scores of `rankings`."""
    person_count, statements = len(rankings.labels["person"]), state.data.statements
    is_ranked = np.zeros((person_count, len(statements.traits)), bool)
    is_ranked[rankings.get_entry_codes("person"), statements.trait[rankings.entry_item]] = True
    flags = {note: np.tile(mask, person_count) for note, mask in flag_traits(state).items()}
    return {"no statement of this trait was ranked": ~is_ranked.ravel(), **flags}
