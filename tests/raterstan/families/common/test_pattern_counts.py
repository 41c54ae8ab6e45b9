import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import simulate_unbalanced_rankings
from raterstan.data.rankings.table import index_rankings
from raterstan.families.common.pattern_counts import PatternCounts
from textbook.rim import compute_ranking_probability


def predict_counts(data):
    """Return the cells with their predictions, and each entry's random odds."""
    rankings, rng = index_rankings(data), np.random.default_rng(1)
    log_odds = rng.normal(size=len(rankings.entry_item))
    counts = PatternCounts(rankings, lambda point: log_odds)
    expected, replicated, _ = counts.predict({}, rng)
    labels = [
        rankings.labels[role][rankings.get_entry_codes(role)]
        for role in ["block", "rater", "person"]
    ]
    odds = pd.Series(np.exp(log_odds), [*labels, rankings.labels["item"][rankings.entry_item]])
    return counts.cells.assign(expected=expected, replicated=replicated), odds.sort_index()


@pytest.mark.parametrize("design", [{"block_size": 3}, {"block_size": 4, "ranks": "most_least"}])
def test_cell_has_observed_and_expected_count_of_its_pattern(design):
    data = rs.FCRM().simulate(persons=40, raters=2, blocks=2, seed=1, **design).data
    cells, odds = predict_counts(data)
    for cell in cells.sample(6, random_state=1).itertuples():
        rows = data[(data["block"] == cell.block) & (data["rater"] == cell.rater)]
        ranks = dict(zip(cell.pattern.split(" > "), [1, 2, design["block_size"]], strict=True))
        is_match = rows["item"].map(ranks).fillna(0) == rows["rank"].fillna(0)
        assert cell.observed == is_match.groupby(rows["person"]).all().sum()
        by_person = odds[cell.block, cell.rater].unstack()
        pattern = by_person.columns.map(ranks)
        expected = sum(compute_ranking_probability(x, pattern) for x in by_person.to_numpy())
        assert cell.expected == pytest.approx(expected)


def test_every_ranking_is_counted_once_in_any_format():
    data, _ = simulate_unbalanced_rankings(rs.FCRM(), persons=30)
    totals = predict_counts(data)[0].groupby(["block", "rater"])
    expected = data.groupby(["block", "rater"])["person"].nunique().to_dict()
    for column in ["observed", "expected", "replicated"]:
        assert totals[column].sum().to_dict() == pytest.approx(expected)
