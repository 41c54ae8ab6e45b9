"""Anchors, centering, and designs that do not identify their measures."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import fit_by_jml, get_error_message, get_estimates, simulate_ratings
from raterstan.families.mfrm.likelihood import information
from textbook import mfrm as textbook

MODEL = rs.MFRM()
DATA = simulate_ratings(persons=40)
IS_FIRST_HALF = DATA["person"] <= "p20"
DISJOINT_PANELS = DATA[DATA["rater"].isin(["r1", "r2"]) == IS_FIRST_HALF]


def sum_residuals(fit, data, facet):
    return textbook.compute_terms(data, get_estimates(fit)).groupby(facet)["residual"].sum()


def test_anchors_are_fixed_and_displacement_solves_the_score_equation():
    fit = fit_by_jml(MODEL, DATA, anchors={"rater": {"r1": 1.0, "r2": -0.5, "absent": 0}})
    table = fit.table("raters")
    assert table["measure"][:2].tolist() == [1.0, -0.5]
    assert table["note"].tolist() == ["anchored", "anchored", "", ""]
    assert "absent" in str(fit.remarks)
    np.testing.assert_allclose(sum_residuals(fit, DATA, "rater")[2:], 0, atol=1e-4)
    np.testing.assert_allclose(sum_residuals(fit, DATA, "person"), 0, atol=1e-4)
    displaced = get_estimates(fit) | {"severity": table["measure"] + table["displacement"]}
    np.testing.assert_allclose(
        textbook.compute_terms(DATA, displaced).groupby("rater")["residual"].sum(), 0, atol=1e-4
    )
    assert abs(table.loc["r1", "displacement"]) > 0.1


@pytest.mark.parametrize("scale", ["rating", "partial_credit"])
def test_a_saved_calibration_measures_a_batch_that_lacks_a_category(scale, tmp_path):
    model = rs.MFRM(scale)
    full_fit = fit_by_jml(model, DATA)
    full_fit.table("anchors").to_csv(tmp_path / "anchors.csv")
    batch = DATA.query("person == 'p03' and score < 3")
    batch_fit = fit_by_jml(model, batch, anchors=rs.read(tmp_path / "anchors.csv"))
    np.testing.assert_allclose(
        get_estimates(batch_fit)["threshold"], get_estimates(full_fit)["threshold"]
    )
    assert sum_residuals(batch_fit, batch, "person").item() == pytest.approx(0, abs=1e-4)
    refit = fit_by_jml(model, DATA, anchors=full_fit.table("anchors"))
    np.testing.assert_allclose(
        get_estimates(refit)["ability"], get_estimates(full_fit)["ability"], atol=1e-5
    )
    np.testing.assert_allclose(refit.table("categories")["displacement"].dropna(), 0, atol=1e-5)


def test_group_anchors_give_the_constrained_maximum():
    """At the maximum, a group's members have the same residual, the constraint's multiplier."""
    groups = {"element": ["r1", "r2", "r3", "r4"], "measure": [1, 0, -1, -1], "group": list("aabb")}
    fit = fit_by_jml(MODEL, DATA, anchors=pd.DataFrame(groups).assign(facet="Rater"))
    severity, residual = get_estimates(fit)["severity"], sum_residuals(fit, DATA, "rater")
    assert [severity[:2].mean(), severity[2:].mean()] == pytest.approx([0.5, -1])
    assert residual["r1"] == pytest.approx(residual["r2"]) and abs(residual["r1"]) > 1
    assert residual["r3"] == pytest.approx(residual["r4"])


def test_centering_and_orientation_only_transform_the_scale():
    default_fit = MODEL.fit(DATA)
    default = default_fit.table("raters")
    reoriented = MODEL.fit(DATA, noncentered="rater", positive=["person", "rater"])
    shift = default_fit.table("persons")["measure"].mean()
    np.testing.assert_allclose(
        reoriented.table("raters")["measure"], shift - default["measure"], atol=1e-6
    )
    np.testing.assert_allclose(
        reoriented.table("raters")["fair_average"], default["fair_average"], atol=1e-6
    )
    anchored = MODEL.fit(DATA, positive=["person", "rater"], anchors={"rater": {"r1": 2}})
    assert (
        anchored.table("raters").loc["r1", "measure"],
        get_estimates(anchored)["severity"]["r1"],
    ) == (
        2,
        -2,
    )


@pytest.mark.parametrize("method", ["mml", "jml", "mcmc"])
def test_disconnected_panels_are_rejected_and_listed(method):
    message = get_error_message(DISJOINT_PANELS, MODEL, method=method)
    assert "[r1, r2], [r3, r4]" in message and "random_assignment" in message


def test_anchors_or_random_assignment_link_panels():
    data = DISJOINT_PANELS.copy()
    data.loc[data["person"] == "p01", "score"] = 3  # an extreme person counts in the mean
    persons = data["person"].unique()
    groups = pd.DataFrame(
        {"facet": "person", "element": persons, "measure": 0, "group": persons <= "p20"}
    )
    assigned = fit_by_jml(MODEL, data, random_assignment=True)
    grouped = fit_by_jml(MODEL, data, anchors=groups)
    ability = get_estimates(assigned)["ability"]
    assert ability[:20].mean() == pytest.approx(ability[20:].mean())
    assert "random assignment" in str(assigned.remarks)
    np.testing.assert_allclose(
        get_estimates(grouped)["ability"], ability - ability.mean(), atol=1e-5
    )
    assert fit_by_jml(MODEL, data, anchors={"rater": {"r1": 0, "r3": 0}}).converged
    assert "subsets" in get_error_message(data, MODEL, anchors={"rater": {"r1": 0, "r2": 0}})


def test_extreme_person_does_not_link_panels_under_jml():
    link = pd.DataFrame({"person": "top", "rater": ["r1", "r3"], "item": "i1", "score": 3})
    message = get_error_message(pd.concat([DISJOINT_PANELS, link]), MODEL, method="jml")
    assert "extreme scores" in message and "[r1, r2], [r3, r4]" in message


@pytest.mark.parametrize("max_dense_size", [information.MAX_DENSE_SIZE, 0])
def test_confounded_facets_are_named(max_dense_size, monkeypatch):
    monkeypatch.setattr(information, "MAX_DENSE_SIZE", max_dense_size)
    model = rs.MFRM(facets=["extra"])
    assert "The extra labels fall into 2 subsets" in get_error_message(
        DATA.assign(extra=IS_FIRST_HALF), model
    )
    assert "rater and extra are confounded" in get_error_message(
        DATA.assign(extra=DATA["rater"] < "r3"), model
    )
    # Every pair of these facets is linked, yet the day is the rater's number plus the item's.
    day = DATA["rater"].str[1].astype(int) + DATA["item"].str[1].astype(int)
    assert "rater, item, extra are confounded" in get_error_message(DATA.assign(extra=day), model)


def test_a_facet_anchored_at_zero_changes_nothing():
    fit = rs.MFRM(facets=["sex"]).fit(
        DATA.assign(sex=IS_FIRST_HALF), anchors={"sex": {True: 0, False: 0}}
    )
    np.testing.assert_allclose(
        get_estimates(fit)["ability"], get_estimates(MODEL.fit(DATA))["ability"], atol=1e-6
    )


@pytest.mark.parametrize(
    ("anchors", "cause"),
    [
        ({"judge": {"r1": 0}}, "the facet must be one of"),
        ({"rater": {"R1": 0}}, "name R1, but the data have r1"),
        ({"rater": {"r1": 500}}, "in logits"),
        ({"rater": {"r1": None}}, "in logits"),
        ({"rater": 0.5}, "Give anchors as"),
        ({"threshold": {"first": 0}}, "not a number"),
        (pd.DataFrame({"rater": ["r1"], "measure": [0]}), "Anchors are a table"),
        (pd.DataFrame({"facet": "rater", "element": "r1", "measure": [0, 1]}), "twice"),
    ],
)
def test_invalid_anchors_are_rejected(anchors, cause):
    assert cause in get_error_message(DATA, MODEL, anchors=anchors)


def test_placeholder_on_the_lowest_score_is_ignored():
    thresholds = {1: -0.5, 2: 0.1, 3: 0.4}
    expected, actual = (
        MODEL.fit(DATA, anchors={"threshold": x | thresholds}) for x in [{}, {0: 0}]
    )
    pd.testing.assert_frame_equal(actual.table("persons"), expected.table("persons"))
    assert "imply a score of -1" in get_error_message(
        DATA, MODEL, anchors={"threshold": {0: -1, 1: 0, 2: 1}}
    )
    assert "imply a score of 7" in get_error_message(DATA, MODEL, anchors={"threshold": {7: 1}})


def test_anchor_table_preserves_a_kept_gap():
    data = DATA.assign(score=DATA["score"].map({0: 1, 1: 2, 2: 5, 3: 6}))
    first = MODEL.fit(data, unused="keep", scores=(1, 6))
    refit = MODEL.fit(data, scores=(1, 6), anchors=first.table("anchors"))
    np.testing.assert_allclose(
        get_estimates(refit)["ability"], get_estimates(first)["ability"], atol=1e-5
    )


def test_anchored_facet_cannot_be_noncentered():
    assert "another facet" in get_error_message(
        DATA, MODEL, anchors={"rater": {"r1": 2}}, noncentered="rater"
    )
