"""Residuals, bias terms and rater fit that condition on each person's total."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from exam_designs import Exam
from factories import get_estimates, simulate_ratings
from raterstan.families.mfrm.analysis.fitted_values import get_calibration, get_marginal_fit
from raterstan.families.mfrm.analysis.rater_fit import conditional_bootstrap
from raterstan.families.mfrm.likelihood import conditional
from textbook import mfrm as textbook

MODEL = rs.MFRM()


def fit_exams(exam, set_count, **options):
    return [MODEL.fit(exam.simulate(seed)[0], seed=seed, **options) for seed in range(set_count)]


@pytest.fixture(scope="module")
def small_fit():
    """Items have different scales, persons have different counts, and one person is anchored."""
    model, data = rs.MFRM("partial_credit"), simulate_ratings(persons=40, raters=3, items=2)
    data = data.assign(score=data["score"].clip(upper=data["item"].map({"i1": 1, "i2": 3})))
    data = data.sample(frac=0.7, random_state=1).sort_values(["person", "rater", "item"])
    return model.fit(data, anchors={"person": {"p01": 0.5}}), data


def test_residuals_are_conditional_on_the_total(small_fit):
    fit, data = small_fit
    values = get_estimates(fit)
    parts = [textbook.compute_terms(data.query("person == 'p01'"), get_estimates(fit))]
    for _, rows in data.query("person != 'p01'").groupby("person"):
        vectors, probabilities = textbook.enumerate_given_total(rows, values)
        mean = probabilities @ vectors
        parts.append(
            rows.assign(
                residual=rows["score"] - mean, variance=probabilities @ (vectors - mean) ** 2
            )
        )
    terms = pd.concat(parts)
    np.testing.assert_allclose(get_calibration(fit.state).residual, terms["residual"], atol=1e-9)
    np.testing.assert_allclose(
        get_calibration(fit.state).moments.variance, terms["variance"], atol=1e-9
    )


def test_replicates_follow_the_conditional_distribution(small_fit):
    fit, data = small_fit
    steps = get_calibration(fit.state).distribution.draw_steps(5000, np.random.default_rng(1))
    person = data["person"].to_numpy()
    assert steps[person == "p01"].sum(axis=0).std() > 0.5
    for label, rows in list(data.groupby("person"))[1:10]:
        vectors, probabilities = textbook.enumerate_given_total(rows, get_estimates(fit))
        shares = (steps[person == label].T[:, np.newaxis] == vectors).all(axis=2).mean(axis=0)
        assert shares.sum() == pytest.approx(1)
        np.testing.assert_allclose(shares, probabilities, atol=4.5 * np.sqrt(0.25 / 5000))


def test_truncated_recursions_preserve_the_totals():
    """Here the period of the recursions is far shorter than the range of totals."""
    fit = MODEL.fit(Exam(20, 40, panel_size=40, item_count=4).simulate(1)[0])
    calibration = get_calibration(fit.state)
    person, step = calibration.design.person, calibration.design.step
    np.testing.assert_allclose(np.bincount(person, calibration.residual), 0, atol=1e-4)
    for draw in calibration.distribution.draw_steps(20, np.random.default_rng(1)).T:
        np.testing.assert_array_equal(np.bincount(person, draw), np.bincount(person, step))


@pytest.mark.parametrize(
    "exam", [Exam(300, 6), Exam(150, 8, item_count=4, centers=True)], ids=["2 x 1", "2 x 4"]
)
def test_one_step_refits_approximate_full_refits(exam, monkeypatch):
    (fit,), draws = fit_exams(exam, 1), []
    draw_steps = conditional.ConditionalDistribution.draw_steps
    monkeypatch.setattr(
        conditional.ConditionalDistribution,
        "draw_steps",
        lambda *arguments: draws.append(draw_steps(*arguments)) or draws[-1],
    )
    model = conditional_bootstrap.ConditionalNullModel(get_marginal_fit(fit.state))
    actual = model.simulate(
        "mean_squares", 8, np.random.default_rng(1), lambda count: None
    ).statistics
    rows = fit.state.data.ratings.build_index().to_frame(index=False)
    expected = [MODEL.fit(rows.assign(score=step)).table("raters")["infit"] for step in draws[0].T]
    assert np.std(actual[0].T - expected) < 0.15 * np.std(expected)


@pytest.mark.parametrize(
    "exam",
    [
        Exam(600, 15),
        Exam(300, 15, item_count=4, centers=True),
        Exam(600, 15, is_skewed=True),
        Exam(200, 2, ability_sd=3, thresholds=(-4, 0, 4)),
        Exam(600, 15, thresholds=(0.0,)),
        Exam(300, 2, thresholds=(0.0,)),
    ],
    ids=["2 x 1", "2 x 4 centers", "skewed", "two raters", "0/1", "0/1 by two raters"],
)
def test_false_positive_rates_are_nominal_for_identical_raters(exam):
    """The limits lie about three SEs above the nominal 5%."""
    fits = fit_exams(replace(exam, severity_sd=0), 20)
    tests = pd.concat(fit.rater_fit() for fit in fits)
    raters = pd.concat(fit.table("raters") for fit in fits)
    assert tests[["infit_flagged", "outfit_flagged"]].mean().max() < 0.1
    assert (tests["p_adjusted"] <= 0.05).sum() <= 4
    assert raters["infit"].mean() == pytest.approx(1, abs=0.04)
    assert (raters["infit_z"].abs() > 1.96).mean() < 0.1
    assert sum(fit.table("facets").loc["rater", "p"] <= 0.05 for fit in fits) <= 4
    differences = [fit.table("agreement")["share"].diff().iloc[1] for fit in fits]
    assert np.mean(differences) == pytest.approx(0, abs=0.02)


def test_homogeneity_tests_detect_true_differences():
    (different,), (equal,) = (
        fit_exams(Exam(300, 6, item_count=2, ability_sd=sd, severity=np.linspace(-1, 1, 6)), 1)
        for sd in [1, 0]
    )
    assert different.table("facets")["p"].max() < 1e-4
    assert equal.table("facets").loc["person", "p"] > 0.01
    assert equal.table("facets").loc["person", "reliability"] < 0.2


def test_chi_square_of_two_raters_follows_from_z():
    (fit,) = fit_exams(Exam(200, 2), 1)
    z = fit.estimates("severity").eval("estimate / sd").iloc[0]
    assert fit.table("facets").loc["rater", ["chi_square", "df"]].tolist() == pytest.approx(
        [400 * np.log1p(z**2 / 400), 1], rel=1e-4
    )


@pytest.mark.parametrize(
    "exam", [Exam(), Exam(item_count=4), Exam(150, 15, 15, 4)], ids=["2 x 1", "2 x 4", "complete"]
)
def test_constant_rater_has_a_small_adjusted_p(exam):
    data, _ = exam.simulate(1)
    data.loc[data["rater"] == "r00003", "score"] = 4
    assert MODEL.fit(data, seed=1).rater_fit().loc["r00003", "p_adjusted"] <= 0.05


def test_copying_rater_overfits():
    data, _ = Exam(600, 12).simulate(1)
    others = data[data["rater"] != "r00003"].groupby(["person", "item"])["score"].first()
    is_copying = data["rater"] == "r00003"
    data.loc[is_copying, "score"] = others[
        pd.MultiIndex.from_frame(data.loc[is_copying, ["person", "item"]])
    ].to_numpy()
    row = MODEL.fit(data, seed=1).rater_fit().loc["r00003"]
    assert row["infit"] < row["infit_lower"] and row["p_adjusted"] <= 0.05


@pytest.mark.parametrize("method", ["iterative", "slope"])
def test_noisy_rater_is_flagged_regardless_of_threads_and_row_order(method, monkeypatch):
    data = MODEL.simulate(seed=1, persons=300, raters_per_person=2, misfitting=1).data
    table = MODEL.fit(data, seed=1).rater_fit(method)
    assert table.loc["r01", "flagged"] and table["flagged"].sum() <= 4
    for module in [conditional, conditional_bootstrap]:
        monkeypatch.setattr(module, "get_thread_count", lambda: 1)
    shuffled = MODEL.fit(data.sample(frac=1, random_state=1), seed=1)
    pd.testing.assert_frame_equal(shuffled.rater_fit(method), table, check_exact=True)


def test_bias_is_not_confounded_with_group_ability():
    fits = fit_exams(Exam(800, 10, item_count=4, group_gap=1, first_rater_bias=0.8), 8)
    contrasts = np.array([fit.bias("rater", "group", pairwise=True)["contrast"] for fit in fits])
    assert contrasts[:, 0].mean() == pytest.approx(-0.8, abs=0.17)  # three SEs
    assert np.abs(contrasts[:, 1:].mean()) < 0.15


@pytest.mark.parametrize("by", ["item", "group"])
def test_bias_terms_are_standard_normal_without_bias(by):
    tables = [
        fit.bias("rater", by) for fit in fit_exams(Exam(600, 15, item_count=3, group_gap=1), 20)
    ]
    assert pd.concat(tables)["t"].std() == pytest.approx(1, abs=0.12)
    assert sum(table.attrs["p"] <= 0.05 for table in tables) <= 4


def test_item_contrast_is_unbiased_in_single_marking():
    data, _ = Exam(3000, 3, panel_size=1, item_count=2).simulate(1)
    # Swapping the labels reverses the items' difference of 0.5 logits for one rater.
    is_swapped = data["rater"] == "r00000"
    data.loc[is_swapped, "item"] = data["item"].map({"i0": "i1", "i1": "i0"})
    fit = MODEL.fit(data, random_assignment=True)
    contrast = fit.bias("rater", "item", pairwise=True)["contrast"]
    assert contrast.iloc[0] - contrast.iloc[1:].mean() == pytest.approx(1, abs=0.25)
    assert fit.bias("rater", "group")["size"].isna().all()


def test_replicates_have_zero_spread_as_often_as_the_data():
    """With four ratings each, some raters give one score throughout by chance."""
    data, _ = Exam(person_count=300, rater_count=300, panel_size=4).simulate(0)
    model = conditional_bootstrap.ConditionalNullModel(get_marginal_fit(MODEL.fit(data).state))
    simulated = model.simulate("mean_squares", 40, np.random.default_rng(0), lambda count: None)
    observed_share, simulated_share = (
        np.mean(values[2] < 1e-6)
        for values in [model.compute_observed("mean_squares"), simulated[0]]
    )
    assert simulated_share == pytest.approx(observed_share, rel=0.5)
