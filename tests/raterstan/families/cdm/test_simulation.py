"""The simulator against the designs and generating values of Li, Wang and Xie (2020)."""

import pytest

import raterstan as rs


def count_persons_by_rater(design):
    data = rs.CDM().simulate(seed=1, design=design).data
    return data.groupby("rater")["person"].nunique().tolist()


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ("complete", [500] * 10),
        ("balanced", [150] * 10),
        ("unbalanced", [139, 167, 162, 170, 137, 144, 136, 156, 145, 144]),
    ],
)
def test_caseloads_match_the_paper(design, expected):
    assert count_persons_by_rater(design) == expected


def test_random_design_has_20_persons_whom_all_raters_score():
    assert sum(count_persons_by_rater("random")) == 20 * 10 + 480 * 3


def test_guess_and_slip_span_the_papers_ranges():
    truth = rs.CDM().simulate(seed=1, persons=5).truth
    assert [truth["guess"].min(), truth["guess"].max()] == pytest.approx([0.08, 0.20], abs=0.005)
    assert [truth["slip"].min(), truth["slip"].max()] == pytest.approx([0.07, 0.19], abs=0.005)


def test_essay_q_matrix_has_52_items_and_6_attributes():
    q = rs.CDM().simulate(seed=1, persons=5, q="essays").options["q"]
    assert q.set_index("item").shape == (52, 6)
