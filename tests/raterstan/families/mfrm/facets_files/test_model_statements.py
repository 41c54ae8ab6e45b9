"""Models=, scales and anchors give the fit that the same analysis gives from a table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raterstan as rs
from facets_specification import (
    DATA,
    NUMBERED_DATA,
    assert_same_measures,
    format_lines,
    read_specification,
)
from factories import fit_by_jml
from textbook import mfrm as textbook

WIN_COUNTS = {
    (1, 2): 3,
    (2, 1): 4,
    (1, 3): 5,
    (3, 1): 1,
    (2, 3): 2,
    (3, 2): 2,
    (3, 4): 3,
    (4, 1): 1,
}


@pytest.mark.parametrize(
    ("changes", "model", "options"),
    [
        ({"?B,?,R3": "?,#,R3"}, rs.MFRM("partial_credit"), {}),
        ({"?B,?,R3": "#,?,R3"}, rs.MFRM("partial_credit", thresholds_by="rater"), {}),
        (
            {"Positive = 1": "Positive = 1,2", "Non-centered = 1": "Noncenter = 2"},
            rs.MFRM(),
            {"positive": ["person", "rater"], "noncentered": "rater"},
        ),
        (
            {"Judges": "Judges, A", "1 = r1": "1 = r1, .5", "1 = i1": "1 = i1, 3"},
            rs.MFRM(),
            {"anchors": {"rater": {"r1": 0.5}}},
        ),
        (
            {"Judges": "Judges,\tA", "= r1": '= "r1;",\t\t.5'},
            rs.MFRM(),
            {"anchors": {"rater": {"r1": 0.5}}},
        ),
        ({"Criteria": "Criteria,D"}, rs.MFRM(), {"anchors": {"item": {"i1": 0, "i2": 0, "i3": 0}}}),
        (
            {"Judges": "Judges,G", "= r1": "= r1,1,1", "= r2": "= r2,0,1"},
            rs.MFRM(),
            {
                "anchors": pd.DataFrame(
                    {"facet": "rater", "element": ["r1", "r2"], "measure": 0.5, "group": 1}
                )
            },
        ),
    ],
)
def test_models_constraints_and_anchors_match_fit_options(tmp_path, changes, model, options):
    assert_same_measures(
        read_specification(tmp_path, changes).fit(), fit_by_jml(model, DATA, **options)
    )


def test_anchor_file_anchors_the_thresholds_of_each_item(tmp_path):
    thresholds = {(f"i{n}", k): (k - 2) * n / 2 for n in [1, 2, 3] for k in [1, 2, 3]}
    text = "\n" + "".join(f"?,?,{n},RS{n},1 ; R3\n" for n in [1, 2, 3]) + "*\n"
    for n in [1, 2, 3]:
        text += f"Rating (or partial credit) scale = RS{n},R3,G,O\n 0=,0,A\n"
        text += "".join(f" {k}=,{thresholds[f'i{n}', k]},A\n" for k in [1, 2, 3]) + "*\n"
    expected = fit_by_jml(rs.MFRM("partial_credit"), DATA, anchors={"threshold": thresholds})
    assert_same_measures(read_specification(tmp_path, {"?,?B,?,R3": text}).fit(), expected)


def test_partial_credit_items_have_separate_score_ranges(tmp_path):
    data = NUMBERED_DATA.assign(
        score=NUMBERED_DATA["score"].mask(NUMBERED_DATA["item"] == 1, NUMBERED_DATA["score"] // 2)
    )
    actual = read_specification(tmp_path, {"?,?B,?,R3": "?,?,#,R3"}, format_lines(data))
    stan_data = actual.model.stan_data(actual.data, **actual.options)
    assert stan_data["scale_steps"].tolist() == [1, 3, 3]
    assert "i1" not in " ".join(actual.fit().remarks)
    assert "i1" in " ".join(actual.fit(scores=(0, 3)).remarks)  # its unobserved categories


def test_model_terms_follow_the_entry_order(tmp_path):
    lines = format_lines(NUMBERED_DATA, ["person", "item", "rater", "score"])
    changes = {"Arrange = mN": "Entered = 1,3,2", "?,?B,?,R3": "\n?,?,3,M\n?,#,?,R3\n*"}
    expected = fit_by_jml(rs.MFRM("partial_credit"), DATA[DATA["rater"] != "r3"])
    assert_same_measures(read_specification(tmp_path, changes, lines).fit(), expected)


@pytest.mark.parametrize(
    ("models", "facet", "scale"),
    [
        ("?,?,1-2,R3\n?,?,3,R3\n*", "item", [0, 0, 1]),
        (
            "?,1,?,Shared\n?,2,?,R3\n?,3,?,Shared\n*\nRating scale=Shared,R3,General\n*",
            "rater",
            [0, 1, 0],
        ),
        ("?,?,2-3,R3\n?,?,#,R3\n*", "item", [0, 1, 1]),
    ],
)
def test_groups_of_elements_share_thresholds(tmp_path, models, facet, scale):
    fit = read_specification(tmp_path, {"?,?B,?,R3": "\n" + models}).fit()
    rows = [
        ([("p", x.person, 1), ("r", x.rater, -1), ("i", x.item, -1)], scale[n - 1], x.score, 1)
        for x, n in zip(DATA.itertuples(), NUMBERED_DATA[facet], strict=True)
    ]
    expected = textbook.maximize_joint_likelihood(rows, "p")
    for name in ["raters", "items"]:
        actual = fit.table(name)["measure"]
        np.testing.assert_allclose(actual, [expected[name[0], x] for x in actual.index], atol=1e-6)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Facets=2\nEntered=1,1\nModels=?,-?,D", "R{n} {winner} {loser} 1"),
        ("Facets=1,2\nEntry=1,1\nNoncenter=0\nModels=-?,?,B1", "R{n},{winner},{loser},0"),
        (
            "Facets=3\nEntered=1,2,2\nPositive=2\nModels=?,?,-?,D,0.5\nLabels=\n1,Persons,D\n1-2\n*",
            "R{n},1,{winner},{loser},1\nR{n},2,{loser},{winner},0",
        ),
    ],
)
def test_paired_comparisons_solve_the_bradley_terry_equations(tmp_path, run, header, template):
    lines = [
        template.format(n=n, winner=winner, loser=loser)
        for (winner, loser), n in WIN_COUNTS.items()
    ]
    (tmp_path / "spec.txt").write_text("\n".join([header, "Data=", *lines]))
    assert run("facets", "spec.txt", "--out=out")[0] == 0
    table = rs.load(tmp_path / "out").table("persons")
    wins, measure = np.zeros((4, 4)), table["measure"].to_numpy()
    for (winner, loser), count in WIN_COUNTS.items():
        wins[winner - 1, loser - 1] = count
    expected_wins = (wins + wins.T) * expit(measure[:, np.newaxis] - measure)
    np.testing.assert_allclose(expected_wins.sum(axis=1), wins.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(table["total"], wins.sum(axis=1))
    assert measure.sum() == pytest.approx(0, abs=1e-9)


def test_rater_facet_entered_twice_adds_both_severities(tmp_path):
    data = NUMBERED_DATA.assign(second=NUMBERED_DATA["rater"] % 3 + 1)
    lines = format_lines(data, ["person", "rater", "second", "item", "score"])
    fit = read_specification(
        tmp_path, {"Arrange = mN": "Entered = 1,2,2,3", "?B": "?,?"}, lines
    ).fit()
    rows = [
        ([("p", p, 1), ("r", r, -1), ("r", second, -1), ("i", i, -1)], 0, score, 1)
        for p, r, i, score, second in data.to_numpy()
    ]
    expected = textbook.maximize_joint_likelihood(rows, "p")
    actual = fit.table("raters")["measure"]
    np.testing.assert_allclose(actual, [expected["r", n] for n in [1, 2, 3]], atol=1e-6)
