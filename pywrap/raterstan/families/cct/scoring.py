"""The consensus on new persons, with the rater parameters fixed at a fit's estimates."""

import numpy as np
import pandas as pd

from raterstan.core.results import add_wald_intervals
from raterstan.data.columns import recode_labels
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.cct.data.indexing import index_panel
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.families.cct.estimators.regularized import PRIOR_RATING_COUNT, estimate_easiness
from raterstan.families.cct.likelihood import CCTState, get_point_estimates


def score_persons(
    state: CCTState, table: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
) -> PersonScores:
    spec, estimates = state.data.spec, get_point_estimates(state)
    panel = index_panel(table, options, calibration=state.data.panel)
    rater_index = recode_labels(panel.raters.labels, state.data.panel.raters.labels)
    point = {name: estimates[name][rater_index] for name in ["competence", *spec.bias_names]}
    if state.has_draws or "scale" in point:
        population = state.get_draws("consensus") if state.has_draws else estimates["consensus"]
        point["consensus_mean"] = estimates["consensus"].mean(keepdims=True)
        point["consensus_sd"] = np.array([population.std()])
    if spec.easiness:
        prior_mean = float(np.median(estimates["easiness"]))
        point |= estimate_easiness(panel, point, spec.easiness, prior_mean)

    consensus = ConditionalConsensus(panel, point, spec.easiness)
    is_shrunk = consensus.find_low_information_persons() | state.has_draws  # as in the fit
    estimate = np.where(is_shrunk, consensus.mean, consensus.ml_estimate)
    variance = np.where(is_shrunk, consensus.variance, 1 / consensus.information)
    if spec.easiness == "multiplicative":  # the mean of an inverse gamma distribution
        variance *= 1 + 2 / (panel.persons.rating_counts + PRIOR_RATING_COUNT - 3)
    scores = pd.DataFrame({"estimate": estimate, "sd": np.sqrt(variance)}, panel.persons.labels)
    scores = add_wald_intervals(scores)
    if spec.easiness:
        scores["easiness"] = point["easiness"]
    return PersonScores(scores, panel.ratings.excluded_row_counts)
