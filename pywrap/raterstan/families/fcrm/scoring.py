"""Scoring new persons' rankings under a fitted forced-choice ranking model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from raterstan.data.rankings.table import index_rankings
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.common import trait_scoring
from raterstan.families.common.summaries import add_note_column
from raterstan.families.fcrm.analysis import flag_scores
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.data.validation import get_modeled_roles, select_model_columns
from raterstan.families.fcrm.likelihood import FCRMState, compute_log_odds, get_trait_sd
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues


def score_persons(
    state: FCRMState, table: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
) -> PersonScores:
    """Sample the new persons' traits, with the other parameters at their posterior means."""
    spec, statements = state.data.spec, state.data.statements
    table = select_model_columns(spec, table, options.columns, options.statements, options.missing)
    labels = {role: state.data.rankings.labels[role] for role in ["item", *get_modeled_roles(spec)]}
    rankings = index_rankings(table, options.missing, options.most).recode_labels(labels)
    data, means = FCRMData(spec, rankings, statements), state.posterior.compute_means()

    sd = get_trait_sd(means)
    mean, covariance = 0 * sd, means["correlation"] * np.outer(sd, sd)
    point = {name: x[:, None].astype(np.float32) for name, x in means.items() if x.ndim == 1}
    trait = point["trait"] = trait_scoring.draw_initial_traits(rankings, mean, covariance, rng)
    precision = np.linalg.inv(covariance)
    blocks = [*trait_scoring.build_trait_blocks(rankings, statements.trait, trait, mean, precision)]
    if spec.leniency == "random":
        prior = point["leniency"][data.pairs.rater], point["leniency_sd"][data.pairs.rater]
        leniency = point["pair_leniency"] = prior[0].repeat(trait.shape[-1], axis=1)
        pair = np.empty(len(rankings), int)
        pair[rankings.entry_ranking] = data.pairs.entry_pair
        blocks.append(trait_scoring.ParameterBlock(leniency, lambda: prior, pair >= 0, pair))

    def build_predictor(entry_mask: IntArray) -> Callable[[ParameterValues], FloatArray]:
        return partial(compute_log_odds, data.indices.select_entries(entry_mask))

    draws = trait_scoring.sample_traits(rankings, point, blocks, build_predictor, rng)
    scores = trait_scoring.summarize_traits(draws, rankings, statements.traits)
    scores = add_note_column(scores, flag_scores(state, rankings))
    return PersonScores(scores, rankings.excluded_row_counts)
