from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from raterstan.data.rankings.plackett_luce import RankingFormat, compute_log_probability, draw_ranks
from textbook.rim import compute_ranking_probability

FORMATS = [RankingFormat(0, 0, size) for size in range(2, 7)] + [
    RankingFormat(bottom, unranked, top)
    for unranked in range(2, 6)
    for bottom in range(7 - unranked)
    for top in range(7 - unranked - bottom)
    if top + bottom
]


@pytest.mark.parametrize("ranking_format", FORMATS, ids=str)
@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.lists(st.floats(-30, 30), min_size=6, max_size=6))
def test_probabilities_of_all_responses_sum_to_one(ranking_format, log_odds):
    unranked, size = ranking_format.unranked_positions, ranking_format.size
    orders = [x for x in permutations(range(size)) if [*x[unranked]] == sorted(x[unranked])]
    by_position = np.array(log_odds)[np.array(orders).T]
    probabilities = np.exp(compute_log_probability(by_position, ranking_format))
    assert probabilities.sum() == pytest.approx(1, abs=1e-10)


def test_drawn_ranks_have_plackett_luce_distribution():
    odds, count = np.array([0.5, 1, 3]), 20_000
    ranking = np.tile(np.arange(count), 3)
    ranks = draw_ranks(np.log(odds).repeat(count), ranking, np.random.default_rng(1))
    patterns, observed = np.unique(ranks.reshape(3, count).T, axis=0, return_counts=True)
    expected = [count * compute_ranking_probability(odds, pattern) for pattern in patterns]
    assert stats.chisquare(observed, expected).pvalue > 0.001
