"""The tables of a many-facet fit, against their definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raterstan as rs
from factories import (
    fit_by_jml,
    get_error_message,
    get_estimates,
    read_reference_ratings,
    simulate_ratings,
)
from textbook import mfrm as textbook

MODEL = rs.MFRM()
DATA = simulate_ratings(persons=40).eval("score = score + 1").sample(frac=0.9, random_state=1)


@pytest.fixture(scope="module")
def fit():
    return fit_by_jml(MODEL, DATA, seed=1)


@pytest.fixture(scope="module")
def terms(fit):
    return textbook.compute_terms(DATA, get_estimates(fit))


def test_averages_and_point_measure_match_their_definitions(fit, terms):
    values, table = get_estimates(fit), fit.table("raters")
    mean_values = values | {"ability": values["ability"] * 0 + values["ability"].mean()}
    mean_values["difficulty"] = values["difficulty"] * 0
    np.testing.assert_allclose(
        table["fair_average"],
        textbook.compute_terms(DATA, mean_values).groupby("rater")["mean"].mean(),
    )
    np.testing.assert_allclose(table["observed_average"], DATA.groupby("rater")["score"].mean())
    logit = DATA["person"].map(values["ability"]) - DATA["item"].map(values["difficulty"])
    np.testing.assert_allclose(
        table["point_measure"], DATA["score"].groupby(DATA["rater"]).corr(logit)
    )


def test_zstd_is_standard_normal_when_the_model_holds():
    data, truth = MODEL.simulate(
        seed=1,
        persons=100,
        raters=400,
        items=1,
        values={"severity": 0, "ability": np.linspace(-1, 1, 100)},
    )
    anchors = {"person": truth["ability"], "threshold": truth["threshold"]}
    z = MODEL.fit(data, anchors=anchors).table("raters")[["infit_z", "outfit_z"]]
    np.testing.assert_allclose(z.std(), 1, atol=0.12)
    np.testing.assert_allclose(z.mean(), 0, atol=0.2)


def test_separation_and_chi_square_match_their_definitions(fit):
    persons, row = fit.table("persons"), fit.table("facets").loc["person"]
    error, weight = (persons["se"] ** 2).mean(), persons["se"] ** -2
    assert row["reliability"] == pytest.approx(1 - error / persons["measure"].var(ddof=0))
    assert row["sample_reliability"] == pytest.approx(1 - error / persons["measure"].var())
    assert row["strata"] == pytest.approx((4 * row["true_sd"] / error**0.5 + 1) / 3)
    chi_square = (weight * persons["measure"] ** 2).sum() - (
        weight * persons["measure"]
    ).sum() ** 2 / weight.sum()
    expected = [chi_square, stats.chi2.sf(chi_square, 39)]
    np.testing.assert_allclose([row["chi_square"], row["p"]], expected, rtol=1e-6)


def test_agreement_counts_every_pair_of_raters(fit, terms):
    pairs = [
        pair
        for _, rows in terms.groupby(["person", "item"])
        for pair in combinations(rows.itertuples(), 2)
    ]
    observed = sum(first.score == second.score for first, second in pairs)
    expected = sum(first.p[k] * second.p[k] for first, second in pairs for k in first.p)
    assert fit.table("agreement")["pairs"].tolist() == [len(pairs)] * 2
    assert fit.table("agreement")["agreements"].tolist() == pytest.approx([observed, expected])


def test_category_statistics_match_their_definitions(fit, terms):
    table, values = fit.table("categories"), get_estimates(fit)
    assert table["count"].tolist() == DATA["score"].value_counts().sort_index().tolist()
    logit = (
        DATA["person"].map(values["ability"])
        - DATA["item"].map(values["difficulty"])
        - DATA["rater"].map(values["severity"])
    )
    np.testing.assert_allclose(table["average_measure"], logit.groupby(DATA["score"]).mean())

    def compute_probabilities(logit):
        return pd.Series(
            textbook.compute_probabilities({"person": 0}, values | {"ability": [logit]}, ["person"])
        )

    assert compute_probabilities(table.loc[3, "thurstone"]).loc[3:].sum() == pytest.approx(
        0.5, abs=1e-4
    )
    for column, score, mean in [
        ("measure_at", 1, 1.25),
        ("measure_at", 2, 2),
        ("measure_from", 3, 2.5),
    ]:
        assert compute_probabilities(table.loc[score, column]) @ np.arange(1, 5) == pytest.approx(
            mean, abs=1e-4
        )


def test_an_unexpected_rating_is_listed_with_its_row():
    data = simulate_ratings(values={"ability": np.linspace(-1.5, 2.5, 30)}, items=8)
    row = data.query("person == 'p29'").index[0]
    data.loc[row, "score"] = 0
    fit = fit_by_jml(MODEL, data.sample(frac=1, random_state=1))
    table, terms = fit.table("unexpected"), textbook.compute_terms(data, get_estimates(fit))
    z = terms["residual"] / terms["variance"] ** 0.5
    assert table.loc[tuple(data.loc[row, :"item"]), "row"] == row
    assert (
        table["row"].tolist()
        == z[z.abs() >= 3].sort_values(key=abs, ascending=False).index.tolist()
    )


def test_bias_fits_each_cells_total(fit):
    table, values = fit.bias("rater", "item"), get_estimates(fit)
    values["severity"]["r2"] -= table.loc[("r2", "i3"), "size"]
    cell = textbook.compute_terms(DATA.query("rater == 'r2' and item == 'i3'"), values)
    assert cell["residual"].sum() == pytest.approx(0, abs=1e-5)
    assert table.loc[("r2", "i3"), "se"] == pytest.approx(cell["variance"].sum() ** -0.5)


def test_bias_against_a_group_is_detected():
    data = simulate_ratings(persons=200)
    data["sex"] = np.where(data["person"].str[-1] < "5", "f", "m")
    is_biased = (data["rater"] == "r2") & (data["sex"] == "f")
    data.loc[is_biased, "score"] = (data["score"] - 1).clip(0)
    fit = MODEL.fit(data, columns={"group": "sex"})
    contrasts = fit.bias("rater", "group", pairwise=True)
    p = contrasts["p"].sort_values()
    holm = (p * np.arange(len(p), 0, -1)).cummax().clip(upper=1)
    np.testing.assert_allclose(contrasts["p_adjusted"][p.index], holm)
    assert contrasts["t"].idxmax() == ("r2", "f", "m") and contrasts["p_adjusted"].min() < 1e-4
    by_person = data.groupby("person")["sex"].first()
    pd.testing.assert_frame_equal(fit.bias("rater", by_person), fit.table("bias_rater_group"))
    pd.testing.assert_frame_equal(fit.bias("rater", data["sex"]), fit.table("bias_rater_group"))
    assert "without a group" in fit.bias("rater", by_person[:50]).attrs["notes"][1]


def test_guilford_chi_squares_and_agreement_match_reference_values():
    fit = fit_by_jml(MODEL, read_reference_ratings("ratings_guilford")[0])
    np.testing.assert_allclose(fit.table("facets")["chi_square"], [41.31, 4.30, 21.41], atol=0.005)
    np.testing.assert_allclose(fit.table("agreement")["agreements"], [33, 27.0], atol=0.05)


def test_scales_are_compared_by_aic():
    model = rs.MFRM("partial_credit")
    data = simulate_ratings(model, persons=100, values={"threshold": [-2, 0, 2, 0, 0, 0, 1, 0, -1]})
    table = rs.compare([fit_by_jml(MODEL, data), fit_by_jml(model, data)])
    assert table["parameters"].to_dict() == {"PC-MFR": 100 + 3 + 2 + 6, "RS-MFR": 100 + 3 + 2 + 2}
    assert table.index[0] == "PC-MFR"


def test_mcmc_features_name_the_required_method(fit):
    for call in [fit.dic, fit.loo, fit.ppp, fit.to_arviz]:
        with pytest.raises(rs.DataError, match="method='mcmc'"):
            call()
    assert "method='mcmc'" in get_error_message(DATA, MODEL, priors={"severity": "normal(0, 1)"})
    assert "method='mcmc'" in get_error_message(DATA, MODEL, chains=8)
    assert "one of 'mcmc'; got 'jml'" in get_error_message(DATA, rs.MFRM(slopes=True), method="jml")


@pytest.mark.parametrize("method", ["jml", "mml"])
def test_maximum_likelihood_does_not_use_cmdstan(method, monkeypatch):
    monkeypatch.setattr("raterstan.inference.mcmc.get_toolchain", pytest.fail)
    assert len(MODEL.fit(DATA.drop(columns="item"), method=method).table("rater_fit")) == 4
