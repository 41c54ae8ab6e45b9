"""The tables of a Rasch ipsative fit."""

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import summarize_draws
from raterstan.core.table_notes import attach_notes
from raterstan.evaluation.predictive import compute_ppp
from raterstan.families.common.summaries import (
    add_note_column,
    select_upper_triangle,
    tabulate_parameters,
)
from raterstan.families.rim.data.model_data import RIMData
from raterstan.families.rim.likelihood import RIMState, compute_value_draws
from raterstan.utils.arrays import IntArray

UNLINKED_NOTE = "not identified: statements not linked"


def tabulate_traits(state: RIMState) -> pd.DataFrame:
    """Tabulate the trait distribution, as in the paper's Table 2."""
    variance = np.diag(state.get_draws("covariance").mean(axis=(0, 1)))
    estimates = state.get_draws("trait").mean(axis=(0, 1), dtype=float)
    counts = {"statements": np.bincount(state.data.statements.trait)}
    table = tabulate_parameters(state, counts, ["trait_mean"])
    table = table.rename(columns={"trait_mean": "mean", "sd": "se"})
    table = table.assign(variance=variance, reliability=estimates.var(axis=0) / variance)
    masks = {f"mean {UNLINKED_NOTE}": ~state.data.linked_sets.is_mean_identified}
    note = "Reliability is the variance of persons' posterior means divided by the trait variance."
    return attach_notes(add_note_column(table, masks), [note])


def tabulate_statements(state: RIMState) -> pd.DataFrame:
    data, trait = state.data, state.data.statements.trait
    columns = {
        "trait": data.statements.trait_labels,
        "scale": data.linked_sets.set_index + 1,
        "answers": np.bincount(data.rankings.entry_item),
    }
    codes, comparisons = np.arange(len(trait)), data.comparisons
    masks = {
        UNLINKED_NOTE: ~data.linked_sets.is_utility_identified,
        "always chosen: bounded only by the prior": ~np.isin(codes, comparisons.loser),
        "never chosen: bounded only by the prior": ~np.isin(codes, comparisons.winner),
        "fixed at 0": np.bincount(trait)[trait] == 1,
    }
    table = add_note_column(tabulate_parameters(state, columns, ["utility"]), masks)
    note = "Utilities are centered within each trait. Add the trait means to compare across traits."
    return attach_notes(table, [note] if data.is_multidimensional else [])


def tabulate_linking(state: RIMState) -> pd.DataFrame:
    return state.data.linked_sets.to_table()


def tabulate_pairs(state: RIMState) -> pd.DataFrame:
    """Tabulate the observed and replicated choices of each pair's first statement. `difference`
    is the log odds of that choice at the trait means, and is identified without linking."""
    data, pairs = state.data, state.data.pairs
    assert pairs is not None
    cells = [(block, f"{first} > {second}") for block, first, second in pairs.itertuples()]
    counts = compute_ppp(state).counts.loc[cells]
    first, second = (data.statement_labels.get_indexer(pd.Index(pairs[side])) for side in pairs)
    values = compute_value_draws(data, state.posterior)
    mean, covariance = values.mean(axis=0), np.cov(values.T)
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    table = counts.set_axis(pd.MultiIndex.from_frame(pairs)).assign(
        difference=mean[first] - mean[second], difference_sd=np.sqrt(variance)
    )
    table.insert(0, "answers", np.bincount(data.rankings.keys["block"]))
    is_inside = table["observed"].between(table["lower"], table["upper"])
    return add_note_column(table, {"outside the 95% predictive interval": ~is_inside})


def tabulate_correlations(state: RIMState) -> pd.DataFrame:
    is_compared = _find_compared_traits(state.data)
    masks = {"no person has responses on both traits": ~(is_compared.T @ is_compared).ravel()}
    table = add_note_column(tabulate_parameters(state, {}, ["correlation"]), masks)
    note = (
        "Because the traits sum to 0, their mean correlation is about "
        f"{-1 / (state.data.sizes['traits'] - 1):.2f}. Interpret each correlation relative to it."
    )
    return attach_notes(select_upper_triangle(table), [note])


def tabulate_persons(state: RIMState) -> pd.DataFrame:
    table, linked_sets = state.summarize_parameter("trait"), state.data.linked_sets
    if not linked_sets.has_identified_means:
        means = state.get_draws("trait_mean")[:, :, None].astype(np.float32)
        summary = summarize_draws(state.get_draws("trait") - means, state.data.parameters["trait"])
        summary = summary.add_prefix("from_mean_")
        table = table.join(summary.rename(columns={"from_mean_estimate": "from_mean"}))
    masks = {
        "no response compares this trait with another": ~_find_compared_traits(state.data).ravel(),
        "not linked: use from_mean": np.resize(~linked_sets.is_mean_identified, len(table)),
    }
    return add_note_column(table, masks)


def tabulate_differentiation(state: RIMState) -> pd.DataFrame:
    estimates = state.get_draws("trait").mean(axis=(0, 1), dtype=float)
    table = tabulate_parameters(state, {}, ["differentiation"])
    table = table.assign(of_estimates=estimates.var(axis=1, ddof=1))
    masks = {UNLINKED_NOTE: not state.data.linked_sets.has_identified_means}
    note = (
        "Differentiation is the within-person variance of the traits. Wang et al. (2017) report "
        "the variance of the point estimates (of_estimates), which shrinkage makes smaller when "
        "the responses carry little information."
    )
    return attach_notes(add_note_column(table, masks), [note])


def tabulate_exceedance(state: RIMState) -> pd.DataFrame:
    parameter = state.data.parameters["trait"]
    draws = state.get_draws("trait").reshape(-1, *parameter.shape)
    person_count, trait_count = parameter.shape
    counts = np.zeros((trait_count, trait_count, person_count))
    for draw in draws:
        by_trait = np.ascontiguousarray(draw.T)
        counts += by_trait[:, None] > by_trait
    counts[np.diag_indices(trait_count)] = np.nan
    probabilities = counts.transpose(2, 0, 1).reshape(-1, trait_count) / len(draws)
    columns = [f"P(> {trait})" for trait in parameter.axes[1]]
    notes = ["The posterior probability that the person's row trait exceeds the column trait."]
    if not state.data.linked_sets.has_identified_means:
        notes.append("The statements are not linked, so it depends partly on the priors.")
    return attach_notes(pd.DataFrame(probabilities, parameter.build_index(), columns), notes)


def _find_compared_traits(data: RIMData) -> IntArray:
    """Return the (person, trait) mask of the traits that were compared with another trait."""
    person, winner, loser, _ = data.comparisons
    trait, shape = data.statements.trait, data.parameters["trait"].shape
    is_compared, is_between_traits = np.zeros(shape, bool), trait[winner] != trait[loser]
    for side in [winner, loser]:
        is_compared[person[is_between_traits], trait[side[is_between_traits]]] = True
    return is_compared
