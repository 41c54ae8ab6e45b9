"""Default fits against generating values, and against R's CDM package."""

import json

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_reference_directory

FIT_OPTIONS = {"seed": 1, "progress": False}


def fit_reference_data(model_name, directory):
    data, q = rs.read(directory / "responses.csv"), rs.read(directory / "q.csv")
    return rs.model(model_name).fit(data, q=q, **FIT_OPTIONS)


def compute_absolute_z_scores(fit, expected):
    """Return an array. A label that only one side has gives NaN, which fails every comparison."""
    estimates = {name: fit.estimates(name, mixing=False) for name in expected}
    z = [(x["estimate"] - pd.Series(expected[name])) / x["sd"] for name, x in estimates.items()]
    return np.abs(np.concatenate(z))


@pytest.mark.parametrize(
    ("model_name", "dataset", "min_accuracy"),
    [
        ("facets-LCDM", "cdm_facets_sim", 0.97),
        pytest.param(
            "HRM-LCDM", "cdm_hrm_sim", 0.5, marks=[pytest.mark.slow, pytest.mark.extended]
        ),
    ],
)
def test_independently_simulated_parameters_are_recovered(model_name, dataset, min_accuracy):
    directory = get_reference_directory(dataset)
    fit = fit_reference_data(model_name, directory)
    truth = json.loads((directory / "truth.json").read_text())
    mastery = pd.DataFrame(truth.pop("mastery")).T
    assert fit.converged
    assert 0.05 < fit.ppp().value < 0.95
    assert (fit.table("profiles")[mastery.columns] == mastery).all(axis=1).mean() > min_accuracy
    z = compute_absolute_z_scores(fit, truth)
    assert z.max() < 3.5
    assert (z < 2).mean() > 0.85


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(("model_name", "key"), [("DINA", "dina_cdm"), ("LCDM", "lcdm_cdm")])
def test_ecpe_estimates_agree_with_the_cdm_package(model_name, key):
    directory = get_reference_directory("cdm_ecpe")
    fit = fit_reference_data(model_name, directory)
    expected = json.loads((directory / "reference.json").read_text())["references"][key]
    by_class = pd.DataFrame(expected.get("p_correct_by_class", {}))
    if by_class.empty:
        item_parameters = {name: expected[name] for name in ["guess", "slip"]}
    else:
        item_parameters = {"guess": by_class.loc["000"], "slip": 1 - by_class.loc["111"]}
    shares = {",".join(profile): x for profile, x in expected["class_prevalence"].items()}
    assert fit.converged
    assert compute_absolute_z_scores(fit, item_parameters).max() < 2
    assert compute_absolute_z_scores(fit, {"share": shares}).max() < 3
    assert fit.aic().log_likelihood == pytest.approx(expected["loglik"], abs=10)


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    "model",
    [rs.CDM("dino", "random", ["task"]), rs.CDM("crum", "hrm"), rs.CDM("dina", "facets")],
    ids=lambda model: model.name,
)
def test_polytomous_sparse_designs_are_recovered(model):
    design = {"persons": 300, "raters": 5, "design": "balanced", "raters_per_person": [1, 2]}
    simulation = model.simulate(seed=1, categories=3, levels=2, **design)
    fit = model.fit(simulation.data.eval("score = score + 1"), **simulation.options, **FIT_OPTIONS)
    names = simulation.truth.keys() - {"mastery", "pair_severity", "intercept"}
    z = compute_absolute_z_scores(fit, {name: simulation.truth[name] for name in names})
    assert fit.converged
    assert z.max() < 4
    assert (z < 2).mean() > 0.85
    tables = {name: fit.table(name) for name in fit.tables()}
    assert tables["items"]["scores"].tolist() == ["1 to 3"] * 10
    terms = tables["coefficients"].loc["i01"].index.tolist()
    assert terms == ["intercept 2", "intercept 3", "a1"]
    assert len(tables["fair_scores"]) == 450
    rating_count = len(simulation.data) / 450  # per person and rater
    assert tables["fair_scores"]["fair"].between(rating_count, 3 * rating_count).all()


@pytest.mark.parametrize(
    "name",
    ["facets-DINA", pytest.param("HRM-DINA", marks=[pytest.mark.slow, pytest.mark.extended])],
)
def test_unequal_caseloads_do_not_bias_the_severities(name):
    """Neighboring raters share persons, and the persons are assigned in order of their mastery."""
    simulation = rs.model(name).simulate(seed=1, persons=600, raters=10, values={"severity": 0})
    data, mastery = simulation.data, simulation.truth["mastery"].groupby("person").sum()
    noisy_mastery = mastery + np.random.default_rng(1).normal(0, 1.5, len(mastery))
    first_rater = data["person"].map(pd.qcut(noisy_mastery, 9, labels=False))
    data = data[(data["rater"].str[1:].astype(int) - 1 - first_rater).isin([0, 1])]
    fits = [
        rs.model(name).fit(data, random_assignment=is_random, **simulation.options, **FIT_OPTIONS)
        for is_random in [False, True]
    ]
    adjusted, unadjusted = (fit.estimates("severity", mixing=False) for fit in fits)
    adjusted_trend, unadjusted_trend = (
        np.polyfit(np.linspace(0, 1, 10), x["estimate"], 1)[0] for x in [adjusted, unadjusted]
    )
    assert fits[0].converged
    assert (adjusted["estimate"] / adjusted["sd"]).abs().max() < 3.5
    assert unadjusted_trend < adjusted_trend - 2 * adjusted["sd"].mean()
