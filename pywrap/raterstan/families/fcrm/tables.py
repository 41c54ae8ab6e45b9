"""The tables of a forced-choice ranking fit."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import detect_bimodality
from raterstan.families.common.summaries import (
    add_note_column,
    find_prior_dominated,
    select_upper_triangle,
    tabulate_parameters,
)
from raterstan.families.fcrm import analysis
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.likelihood import FCRMState
from raterstan.utils.arrays import IntArray


def get_table_builders(data: FCRMData) -> dict[str, Callable[[FCRMState], pd.DataFrame]]:
    builders = {
        "traits": _tabulate_traits,
        "raters": _tabulate_raters if data.spec.leniency else None,
        "tasks": _tabulate_tasks if data.spec.tasks else None,
        "items": _tabulate_items,
        "correlations": _tabulate_correlations if data.sizes["traits"] > 1 else None,
        "persons": _tabulate_persons,
    }
    return {name: builder for name, builder in builders.items() if builder}


def compute_reliability(state: FCRMState) -> pd.Series:
    """Return each trait's variance of the estimates, over that plus their mean error variance."""
    scores = state.summarize_parameter("trait")
    variance = scores["estimate"].groupby("trait", sort=False).var()
    error_variance = (scores["sd"] ** 2).groupby("trait", sort=False).mean()
    return variance / (variance + error_variance)


def _tabulate_traits(state: FCRMState) -> pd.DataFrame:
    spec, statements = state.data.spec, state.data.statements
    evidence = analysis.assess_directions(state)
    columns = {
        "statements": np.bincount(statements.trait),
        "reliability": compute_reliability(state),
        "direction": evidence.label,
        "direction_probability": evidence.probability,
    }
    if spec.is_dominance:
        notes = {analysis.IPSATIVE_NOTE: analysis.find_ipsative_traits(state)}
        return add_note_column(pd.DataFrame(columns, statements.traits), notes)
    scale_names = {"item": [], "trait": ["discrimination"], None: ["trait_sd"]}[spec.discrimination]
    is_relative = not spec.discrimination and not spec.leniency
    flags = {"only differences of latitude are identified": is_relative}
    return _build_table(state, columns, ["latitude", *scale_names], flags)


def _tabulate_raters(state: FCRMState) -> pd.DataFrame:
    data, rater = state.data, state.data.rankings.keys["rater"]
    columns = {"persons": np.bincount(data.pairs.rater), "rankings": np.bincount(rater)}
    names = ["leniency", "leniency_sd"] if data.spec.leniency == "random" else ["leniency"]
    is_unidentified = analysis.find_unidentified_leniencies(data)
    return _build_table(state, columns, names, {f"{x}: prior only": is_unidentified for x in names})


def _tabulate_tasks(state: FCRMState) -> pd.DataFrame:
    columns = {"rankings": np.bincount(state.data.rankings.keys["task"])}
    return _build_table(state, columns, ["task_difficulty"], {})


def _tabulate_items(state: FCRMState) -> pd.DataFrame:
    data, trait = state.data, state.data.statements.traits[state.data.statements.trait]
    columns = {"trait": trait, "rankings": np.bincount(data.rankings.entry_item)}
    flags = {"against its keying": analysis.compare_keys(state) < 0}
    if data.spec.is_dominance:
        columns["set"] = data.item_set + 1
        flags["only differences of loading are identified"] = analysis.find_relative_loadings(data)
    return _build_table(state, columns, data.item_level_parameters, flags)


def _tabulate_correlations(state: FCRMState) -> pd.DataFrame:
    flags = {note: (x[:, None] | x).ravel() for note, x in analysis.flag_traits(state).items()}
    return select_upper_triangle(_build_table(state, {}, ["correlation"], flags))


def _tabulate_persons(state: FCRMState) -> pd.DataFrame:
    flags = {"two peaks": detect_bimodality(state.get_draws("trait"))}
    flags |= analysis.flag_scores(state, state.data.rankings)
    return add_note_column(state.summarize_parameter("trait"), flags)


def _build_table(
    state: FCRMState,
    leading_columns: Mapping[str, object],
    parameter_names: list[str],
    flags: Mapping[str, IntArray | bool],
) -> pd.DataFrame:
    """Tabulate the parameters, with a `note` column of `flags` and of prior dominance."""
    flags = dict(flags)
    for name in parameter_names:
        note = f"{name}: prior only"
        flags[note] = flags.get(note, False) | find_prior_dominated(state, name).to_numpy()
    return add_note_column(tabulate_parameters(state, leading_columns, parameter_names), flags)
