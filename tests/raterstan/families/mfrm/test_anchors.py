"""Marginal maximum likelihood with anchors, and the linking of successive exams."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from exam_designs import Exam
from factories import get_estimates

MODEL = rs.MFRM()


def test_error_in_the_origin_does_not_lower_reliability():
    data, truth = Exam(300, rater_count=10, item_count=2).simulate(1)
    free, anchored = MODEL.fit(data), MODEL.fit(data, anchors={"person": truth["ability"][:1]})
    reliabilities = [fit.table("facets")["reliability"] for fit in [free, anchored]]
    np.testing.assert_allclose(*reliabilities, atol=0.02)
    with pytest.raises(rs.DataError, match="anchor different persons"):
        rs.compare({"free": free, "anchored": anchored})


def test_displacement_se_includes_the_anchor_se():
    exam, z = Exam(500, rater_count=20, item_count=2, severity=np.linspace(-1, 1, 20)), []
    for seed in range(0, 20, 2):
        anchors = MODEL.fit(exam.simulate(seed)[0]).table("anchors")
        table = MODEL.fit(exam.simulate(seed + 1)[0], anchors=anchors).table("raters")
        z += (table["displacement"] / table["displacement_se"]).tolist()
    assert np.std(z) == pytest.approx(1, abs=0.15)  # three SEs


def test_long_scale_links_exams_with_different_unobserved_scores():
    exam = Exam(
        300,
        rater_count=6,
        ability_sd=0.5,
        thresholds=tuple(np.linspace(-2, 2, 40)),
        severity_sd=0.1,
    )
    first, second = (exam.simulate(seed)[0] for seed in [1, 2])
    first, second = first.query("score not in [30, 41]"), second.query("score != 35")
    fit = MODEL.fit(first, scores=(1, 41))
    scores = fit.score(second)
    assert "30 as 29" in " ".join(scores.attrs["notes"]) and np.isfinite(scores["estimate"]).all()
    anchored = MODEL.fit(second, scores=(1, 41), anchors=fit.table("anchors"))
    assert get_estimates(anchored)["ability"].corr(scores["estimate"]) > 0.99


def test_a_second_year_is_measured_on_the_first_years_scale():
    data, truth = (exam := Exam(1000, rater_count=10, item_count=4)).simulate(1)
    severity = truth["severity"].to_numpy() + 1.5 * (np.arange(10) == 0)
    later, _ = replace(exam, ability_mean=0.7, severity=severity).simulate(2)
    fit = MODEL.fit(later, anchors=MODEL.fit(data).table("anchors"))
    table = fit.table("raters")
    assert table["displacement"].iloc[0] == pytest.approx(1.5, abs=0.25)
    assert table["displacement"].iloc[1:].abs().max() < 0.5 and table["se"].isna().all()
    assert get_estimates(fit)["ability_mean"].item() == pytest.approx(0.7 - 0.15, abs=0.15)


def test_anchored_persons_and_groups_fix_the_origin():
    data, truth = Exam(400, rater_count=4, item_count=3, ability_mean=2).simulate(1)
    by_person = MODEL.fit(data, anchors={"person": truth["ability"][:100] + 5})
    assert (
        get_estimates(by_person)["ability"][:100].tolist() == (truth["ability"][:100] + 5).tolist()
    )
    np.testing.assert_allclose(
        get_estimates(by_person)["severity"], truth["severity"] + 5, atol=0.3
    )
    group = pd.DataFrame(
        {"facet": "person", "element": truth["ability"].index, "measure": 2.0, "group": "all"}
    )
    assert get_estimates(MODEL.fit(data, anchors=group))["ability"].mean() == pytest.approx(
        2, abs=0.02
    )


def test_group_anchors_or_random_assignment_link_disjoint_panels():
    data, truth = Exam(600, rater_count=4, panel_size=4, item_count=2).simulate(1)
    data = data[(data["rater"] < "r00002") == (data["group"] == "a")]
    groups = data.groupby("person")["group"].first().rename_axis("element").reset_index()
    for options in [
        {"random_assignment": True},
        {"anchors": groups.assign(facet="person", measure=0)},
    ]:
        table = MODEL.fit(data, **options).estimates("severity")
        assert ((table["estimate"] - truth["severity"]) / table["sd"]).abs().max() < 3.5
