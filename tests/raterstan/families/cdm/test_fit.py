"""The tables, plots and messages of default fits to one simulated data set."""

import numpy as np
import pytest

import raterstan as rs
from textbook import cdm as textbook


@pytest.fixture(scope="module")
def simulation():
    return rs.CDM().simulate(seed=1, design="balanced")


@pytest.fixture(scope="module")
def fit(simulation, compiled_programs):
    return rs.CDM().fit(simulation.data, **simulation.options, seed=1, progress=False)


@pytest.fixture(scope="module")
def fit_without_raters(simulation, compiled_programs):
    return rs.CDM(raters=None).fit(simulation.data, **simulation.options, seed=1, progress=False)


def test_profile_accuracy_is_near_its_bound_and_higher_than_without_raters(
    fit, fit_without_raters, simulation
):
    mastery = simulation.truth["mastery"].unstack()
    accuracy, accuracy_without_raters = (
        (x.table("profiles")[mastery.columns] == mastery).all(axis=1).mean()
        for x in [fit, fit_without_raters]
    )
    point = {name: x.to_numpy() for name, x in simulation.truth.items()}
    point["share"] = fit.state.posterior.compute_means()["share"]
    modal_profile = fit.state.likelihood.compute_profile_posterior(point).argmax(axis=1)
    bound = (fit.state.data.q.profiles[modal_profile] == mastery.to_numpy()).all(axis=1).mean()
    assert fit.converged
    assert accuracy > max(bound - 0.03, accuracy_without_raters)
    assert fit.table("attributes").attrs["profile_accuracy"] == pytest.approx(accuracy, abs=0.05)


def test_every_criterion_prefers_the_model_with_raters(fit, fit_without_raters):
    table = rs.compare([fit_without_raters, fit])
    assert table[["dic", "aic", "bic"]].idxmin().tolist() == ["facets-LCDM"] * 3
    assert table["elpd"].idxmax() == "facets-LCDM"
    assert table["parameters"].tolist() == [30 + 31 + 9, 30 + 31]
    criteria = fit.table("criteria").iloc[0]
    assert criteria["bic"] - criteria["aic"] == pytest.approx(70 * (np.log(500) - 2))


def test_predictive_check_by_rater_detects_ignored_severity(fit, fit_without_raters):
    assert fit_without_raters.ppp().by("rater").loc["r10", "ppp"] == 0
    assert fit.ppp().by("rater")["ppp"].min() > 0


def test_person_tables_match_the_formulas(fit, simulation):
    rows, q = simulation.data.query("person == 'p007'"), simulation.options["q"]
    data, means = fit.state.data, fit.state.posterior.compute_means()
    values = {name: data.parameters[name].label_values(x) for name, x in means.items()}
    joint = textbook.compute_joint_probabilities(rows, q, values, fit.model)[0]
    mastery = fit.estimates("mastery", mixing=False).loc["p007", "estimate"]
    np.testing.assert_allclose(mastery, joint @ data.q.profiles / joint.sum(), atol=0.03)
    profile = fit.table("profiles").loc["p007"]
    assert profile["probability"] == pytest.approx(joint.max() / joint.sum(), abs=0.03)

    mastered = {name for name in q.columns[1:] if profile[name]}
    gains = {item: textbook.compute_gain(item, mastered, values, "lcdm") for item in q["item"]}
    expected = sum(textbook.compute_score_probabilities(*x, values)[1] for x in gains.items())
    scores = fit.table("fair_scores").loc["p007"]
    np.testing.assert_allclose(scores["fair"], [expected] * 3)
    np.testing.assert_array_equal(scores["observed"], rows.groupby("rater")["score"].sum())


def test_rater_table_summarizes_the_item_means(fit, simulation):
    item_means = simulation.data.groupby(["rater", "item"])["score"].mean()
    expected = item_means.groupby("rater").agg(["mean", "std"])
    np.testing.assert_allclose(fit.table("raters")[["score_mean", "score_sd"]], expected)


def test_profile_plot_shows_the_requested_person(fit):
    (panel,) = fit.plot("profiles", persons=["p007"]).axes
    assert panel.get_title().startswith("p007\n")
    widths = [bar.get_width() for bar in panel.patches]
    np.testing.assert_allclose(widths, fit.table("mastery").loc["p007"])


def test_report_has_every_plot(fit, tmp_path):
    fit.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 4


def test_arviz_export_has_mastery_by_person_and_attribute(fit):
    assert fit.to_arviz()["posterior"]["mastery"].shape[2:] == (500, 5)


def test_ignored_raters_are_noted(fit, fit_without_raters):
    assert "has no rater effect" in " ".join(fit_without_raters.remarks)
    assert "has no rater effect" not in " ".join(fit.remarks)


def test_methods_paragraph_reports_the_caseload_regression(fit, fit_without_raters):
    assert "nonrandom assignment" in fit.methods_paragraph()
    assert "nonrandom assignment" not in fit_without_raters.methods_paragraph()
