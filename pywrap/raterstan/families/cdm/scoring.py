"""Classification of new persons under a fitted model."""

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import summarize_draws
from raterstan.core.table_notes import attach_notes
from raterstan.data.columns import select_columns
from raterstan.data.ratings.table import index_new_ratings
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.cdm.data.model_data import CDMData
from raterstan.families.cdm.data.validation import validate_size
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood, CDMState

MAX_DRAW_COUNT = 100


def score_persons(state: CDMState, table: pd.DataFrame, options: ScoringOptions) -> PersonScores:
    """Summarize the probabilities of mastery. `profile` holds the most probable profile."""
    spec, items = state.data.spec, state.data.items
    optional = [] if spec.raters else ["rater"]
    facets = [facet for facet in ["rater", "item", *spec.facets] if facet not in optional]
    table = select_columns(table, ["person", *facets, "score"], optional, options.columns)
    labels, scales = {facet: state.data.ratings.labels[facet] for facet in facets}, items.scales
    valid_scores = [
        (minimum + np.arange(step_count + 1) * scales.unit).tolist()
        for minimum, step_count in zip(scales.min_score, scales.step_count, strict=True)
    ]
    ratings = index_new_ratings(table, labels, options.missing, "item", valid_scores)
    data, profiles = CDMData(spec, ratings, items), items.q.profiles
    validate_size(data)
    likelihood = CDMLikelihood(data)
    total, mastery = np.zeros((data.sizes["persons"], len(profiles))), []
    for point in state.iterate_points(MAX_DRAW_COUNT):
        probabilities = likelihood.compute_profile_posterior(point, is_marginal=True)
        total += probabilities
        mastery.append(probabilities @ profiles)
    scores = summarize_draws(np.array([mastery]), data.parameters["mastery"])
    scores["profile"] = profiles[total.argmax(axis=1)].ravel()
    scores = attach_notes(scores, ratings.describe_repeats(table.index))
    return PersonScores(scores, ratings.excluded_row_counts)
