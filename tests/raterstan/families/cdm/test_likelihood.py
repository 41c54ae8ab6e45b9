"""The parameter count, and the statistic of the posterior predictive check."""

import numpy as np
import pytest

import raterstan as rs
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood
from raterstan.families.common.score_counts import ScoreCounts


@pytest.mark.parametrize(
    ("name", "aic", "bic"), [("facets-DINA", 16690, 17331), ("HRM-DINA", 10490, 11167)]
)
def test_parameter_count_matches_the_papers_table_6(name, aic, bic):
    """With 287 persons, BIC - AIC is the parameter count times (log 287 - 2)."""
    simulation = rs.model(name).simulate(seed=1, q="essays", persons=20, raters=9)
    likelihood = CDMLikelihood(rs.model(name).prepare(simulation.data, **simulation.options))
    assert likelihood.free_parameter_count == round((bic - aic) / (np.log(287) - 2))


def test_overall_check_is_pearsons_chi_square_over_single_ratings():
    simulation = rs.CDM().simulate(seed=1, persons=40, raters=4)
    data = rs.CDM().prepare(simulation.data, **simulation.options)
    ratings, scores = data.ratings, data.category_scores
    probabilities = np.random.default_rng(1).dirichlet([2, 2], len(ratings)).T
    counts = ScoreCounts(ratings, scores, lambda point, rng: probabilities, is_unpooled=True)
    observed, replicated = np.transpose(
        [counts.predict({}, rng).overall_chi_squares for rng in np.random.default_rng(2).spawn(200)]
    )
    expected = (((scores == ratings.score) - probabilities) ** 2 / probabilities).sum()
    assert observed == pytest.approx(np.full(200, expected))
    assert replicated.mean() == pytest.approx(len(ratings), rel=0.02)
