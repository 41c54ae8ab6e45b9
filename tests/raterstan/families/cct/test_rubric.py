"""Combining a rubric's attributes by summation or correspondence analysis."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message
from textbook import cct as textbook

DATA = rs.CCT().simulate(attributes=6, seed=1).data
WIDE_TABLE = DATA.pivot(index=["person", "rater"], columns="item", values="score")


def test_attributes_are_summed_and_incomplete_ratings_are_excluded():
    totals = DATA.groupby(["person", "rater"], as_index=False)["score"].sum()
    fit = rs.CCT().fit(DATA[1:])
    assert list(fit.state.data.observations.excluded_row_counts.values()) == [5]
    pd.testing.assert_frame_equal(fit.table("raters"), rs.CCT().fit(totals[1:]).table("raters"))


@pytest.mark.parametrize("sign", [1, -1])
def test_mca_scores_match_textbook_on_scale_of_sum(sign):
    total = sign * WIDE_TABLE.sum(axis=1).to_numpy()
    coordinates = textbook.compute_mca_coordinates(WIDE_TABLE)
    correlation = np.corrcoef(coordinates, total)[0, 1]
    expected = total.mean() + np.sign(correlation) * total.std() * coordinates
    data = rs.CCT().prepare(DATA.assign(score=sign * DATA["score"]), attributes="mca")
    np.testing.assert_allclose(data.panel.score, expected, rtol=1e-10)
    assert abs(correlation) > 0.9
    assert f"correlates {abs(correlation):.4f}" in data.notes[0]


def test_tied_mca_dimensions_resolve_to_sum():
    """With identical attributes, every scoring of the categories has the largest eigenvalue."""
    data = DATA.assign(score=WIDE_TABLE["a1"].to_numpy().repeat(6))
    actual = rs.CCT().prepare(data, attributes="mca").panel.score
    np.testing.assert_allclose(actual, 6 * WIDE_TABLE["a1"])


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (DATA.query("item == 'a1'"), "have 1 attribute"),
        (DATA.assign(score=DATA["score"] + np.linspace(0, 1, len(DATA))), "at most 30"),
        (DATA.assign(score=DATA["score"].mask(DATA.index < 6, 3.5)), "from low to high"),
        (DATA[DATA.index % 7 > 0], "have all 6 attributes"),
    ],
)
def test_unsuitable_rubric_is_rejected(data, phrase):
    assert phrase in get_error_message(data, rs.CCT(), attributes="mca")


def test_scoring_rejects_category_without_mca_weight():
    fit = rs.CCT().fit(DATA, attributes="mca")
    with pytest.raises(rs.DataError, match=r"no weight for the score 3\.5 on a2"):
        fit.score(DATA[:6].assign(score=[3, 3.5, 3, 3, 3, 3]))
