"""Scoring new persons' responses under a fitted Rasch ipsative model."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from raterstan.data.rankings.pairs import index_pairs, select_responses
from raterstan.data.rankings.table import Rankings, index_rankings
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.common import trait_scoring
from raterstan.families.rim.data.model_data import RIMData
from raterstan.families.rim.likelihood import RIMState
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues
from raterstan.utils.errors import DataError


def score_persons(
    state: RIMState, table: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
) -> PersonScores:
    data = state.data
    if not data.is_multidimensional:
        raise DataError("Persons cannot be scored: with one trait, there are no person parameters.")
    rankings, point = _index_new_responses(data, table, options), state.posterior.compute_means()
    item, item_trait = rankings.entry_item, data.statements.trait
    # Traits are updated one at a time, so their sum drifts. The likelihood does not depend on it.
    mean, covariance = point["trait_mean"], point["covariance"]
    trait = trait_scoring.draw_initial_traits(rankings, mean, covariance, rng)
    precision = np.linalg.pinv(covariance, rcond=1e-8, hermitian=True)
    blocks = list(trait_scoring.build_trait_blocks(rankings, item_trait, trait, mean, precision))
    entry_trait = rankings.get_entry_codes("person") * len(mean) + item_trait[item]

    def build_predictor(entries: IntArray) -> Callable[[ParameterValues], FloatArray]:
        index = entry_trait[entries]
        utility = point["utility"][item[entries], None].astype(np.float32)
        return lambda values: utility + values["trait"].reshape(-1, trait.shape[-1]).take(index, 0)

    draws = trait_scoring.sample_traits(rankings, {"trait": trait}, blocks, build_predictor, rng)
    draws -= draws.mean(axis=-1, keepdims=True)
    scores = trait_scoring.summarize_traits(draws, rankings, data.statements.traits)
    if not data.linked_sets.has_identified_means:
        scores["from_mean"] = scores["estimate"] - np.resize(mean, len(scores))
    return PersonScores(scores, rankings.excluded_row_counts)


def _index_new_responses(data: RIMData, table: pd.DataFrame, options: ScoringOptions) -> Rankings:
    """Index `table` with the statement codes of the calibration `data`."""
    table = select_responses(table, [], options.columns, options.statements, options.missing)
    if "chosen" in table:
        rankings = index_pairs(table, options.missing)[0]
    else:
        rankings = index_rankings(table, options.missing, options.most)
    rankings = rankings.recode_labels({"item": data.statement_labels})
    set_index = pd.Series(data.linked_sets.set_index[rankings.entry_item])
    if (is_unlinked := set_index.groupby(rankings.entry_ranking).nunique().to_numpy() > 1).any():
        raise DataError(
            f"Block {rankings.labels['block'][rankings.keys['block'][is_unlinked][0]]} compares "
            "statements that are not on a common scale in the calibration. Remove its rows."
        )
    return rankings
