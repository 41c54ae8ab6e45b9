"""The keywords that change what a fit reports."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from facets_specification import (
    DATA,
    NUMBERED_DATA,
    assert_same_measures,
    fit_reference,
    format_lines,
    read_specification,
)
from factories import fit_by_jml, get_estimates
from textbook import mfrm as textbook


def test_fair_score_zero_evaluates_other_facets_at_zero(tmp_path):
    fit = read_specification(
        tmp_path, {"Arrange = mN": "Fair score = Zero", "Positive": "Umean=50,10\nPositive"}
    ).fit()
    values = get_estimates(fit) | {"ability": {0: 0}}
    rows = pd.DataFrame({"person": 0, "rater": ["r1", "r2", "r3"], "score": 0})
    expected = textbook.compute_terms(rows, values)["mean"]
    np.testing.assert_allclose(fit.table("raters")["fair_average"], expected)
    assert (
        np.abs(
            read_specification(tmp_path).fit().table("raters")["fair_average"] - expected.array
        ).min()
        > 0.01
    )


@pytest.mark.parametrize(
    ("value", "adjustment", "bias_adjustment"),
    [("0.5", 0.5, 0.5), (".3, .2", 0.3, 0.2), (", .1", 0.3, 0.1)],
)
def test_xtreme_sets_the_adjustments_of_measures_and_bias(
    tmp_path, value, adjustment, bias_adjustment
):
    is_maximum = (NUMBERED_DATA["person"] == 1) | (
        (NUMBERED_DATA["rater"] == 2) & (NUMBERED_DATA["item"] == 2)
    )
    data = NUMBERED_DATA.assign(score=NUMBERED_DATA["score"].mask(is_maximum, 3))
    fit = read_specification(
        tmp_path, {"Arrange = mN": f"Xtreme = {value}"}, format_lines(data)
    ).fit()
    rows, values = DATA.assign(person=data["person"].astype(str)), get_estimates(fit)
    assert textbook.compute_terms(rows[data.person == 1], values)["mean"].sum() == pytest.approx(
        27 - adjustment
    )
    values["ability"] += fit.bias("rater", "item")["size"]["r2", "i2"]
    cell = rows[is_maximum & (data.person != 1)]
    assert textbook.compute_terms(cell, values)["mean"].sum() == pytest.approx(
        3 * len(cell) - bias_adjustment
    )


@pytest.mark.parametrize("units", ["Umean = 50, 10, 1", "Uscale = 10\nUmean = 50\nUdecimals = 1"])
def test_anchors_and_measures_are_in_user_units(tmp_path, units):
    scale = "Marks\nRating scale=Marks,R3\n0=,0,A\n1=,-12,A\n2=,2,A\n3=,10,A\n*"
    changes = {"Arrange = mN": units, "Judges": "Judges,A", "= r1": "= r1,55", "R3": scale}
    fit = read_specification(tmp_path, changes | {"Criteria": "Criteria,D"}).fit()
    anchors = {"rater": {"r1": 0.5}, "threshold": {1: -1.2, 2: 0.2, 3: 1.0}}
    expected = fit_by_jml(rs.MFRM(), DATA, anchors=anchors | {"item": {"i1": 0, "i2": 0, "i3": 0}})
    for name in ["persons", "raters", "items"]:
        np.testing.assert_allclose(
            fit.table(name)["measure"], 50 + 10 * expected.table(name)["measure"]
        )


def test_reporting_keywords_change_the_tables(tmp_path):
    data = NUMBERED_DATA.assign(score=NUMBERED_DATA["score"].mask(NUMBERED_DATA["person"] == 1, 3))
    keywords = "Bias=Difficulty\nTotal score=No\nUnexpected=1.5\nInter-rater=2,1\nPt-bis=Yes"
    default = read_specification(tmp_path, lines=format_lines(data)).fit()
    actual = read_specification(tmp_path, {"Arrange = mN": keywords}, format_lines(data))
    fit = actual.fit()
    np.testing.assert_allclose(fit.bias()[["size", "t"]], -default.bias()[["size", "t"]])
    totals = data[data["person"] > 1].groupby("rater")["score"].sum()
    assert fit.table("raters")["total"].tolist() == totals.tolist()
    terms = textbook.compute_terms(actual.data[data["person"].array > 1], get_estimates(fit))
    assert len(fit.table("unexpected")) == (terms.residual**2 / terms.variance >= 1.5**2).sum()
    pairs = data.merge(data, on="person").query("rater_x < rater_y")
    observed = fit.table("agreement").loc["observed"]
    assert observed["pairs"] == len(pairs)
    assert observed["agreements"] == pytest.approx((pairs.score_x == pairs.score_y).sum())
    assert "Pt-biserial=Yes" in " ".join(fit.remarks)


def test_unapplied_stopping_rule_is_reported_as_a_caution(tmp_path):
    fit = read_specification(tmp_path, {"Arrange = mN": "Converge = .5, .1\nIter = 2"}).fit()
    assert_same_measures(fit, fit_reference())
    fit.save(tmp_path / "fit.nc")
    assert "Convergence=.5, .1 or Iterations=2" in rs.load(tmp_path / "fit.nc").cautions[0]
