"""The Stan programs against the paper's formula, and their posteriors against known values."""

import numpy as np
import pandas as pd
import pytest
from cmdstanpy import CmdStanModel
from scipy import stats

import raterstan as rs
from exam_designs import Exam
from factories import (
    get_error_message,
    get_estimates,
    list_model_names,
    read_reference_ratings,
    simulate_ratings,
)
from raterstan.backend.compiler import compile_program
from raterstan.families.mfrm.data.parameters import build_parameters
from raterstan.families.mfrm.estimators.mcmc import MFRMProgram, compute_free_coordinates
from raterstan.families.mfrm.likelihood.pointwise import MFRMLikelihood
from textbook import mfrm as textbook

PRIORS = {
    "ability_mean": "normal(0.3, 1.1)",
    "ability_sd": "gamma(2, 3)",
    "severity": "normal(0.1, 0.7)",
    "difficulty": "normal(0, 1.3)",
    "facet": "normal(0, 0.9)",
    "threshold": "normal(0.2, 1.7)",
}
ANCHORS = pd.DataFrame(
    {
        "facet": "rater",
        "element": ["r1", "r2", "r4"],
        "measure": [0.5, 0.2, -1],
        "group": ["a", None, "a"],
    }
)


def compute_caseload_effect(model_data, coefficients):
    rows = model_data.ratings.build_index().to_frame(index=False)
    shares = [pd.crosstab(rows["person"], rows[x], normalize="index") for x in rows.columns[1:]]
    effect = np.hstack(shares) @ coefficients
    return effect - effect.mean()


def draw_parameter_values(model_data, rng):
    """Return a point that meets the constraints, as labeled values and as Stan's parameters."""
    problem, constraints = model_data.posterior_problem, model_data.posterior_problem.constraints
    point = rng.normal(size=problem.design.size)
    point = constraints.project(
        point, problem.is_active, constraints.compute_targets(problem.is_active)
    )
    parameters = build_parameters(problem)
    boundaries = np.cumsum([parameter.shape[0] for parameter in parameters.values()])
    values = dict(zip(parameters, np.split(point, boundaries[:-1]), strict=True))
    values |= {"ability_mean": rng.normal(size=1), "ability_sd": rng.uniform(0.5, 2, 1)}
    stan_values = {"free": compute_free_coordinates(problem, point)} | {
        name: values[name] for name in ["ability_mean", "ability_sd"]
    }
    # The program shifts each ability by its share of the caseload effect.
    stan_values["caseload"] = values["caseload"] = rng.normal(
        size=MFRMProgram(model_data).build_stan_data()["A"]
    )
    prior_weight = 1 / (
        1 + MFRMProgram(model_data).build_stan_data()["information"][:8] * values["ability_sd"] ** 2
    )
    stan_values["free"][:8] -= prior_weight * compute_caseload_effect(
        model_data, values["caseload"]
    )
    if model_data.spec.slopes:
        log_slopes = rng.normal(0, 0.5, 4)
        stan_values["log_slope"], values["slope"] = (
            log_slopes - log_slopes.mean(),
            np.exp(log_slopes - log_slopes.mean()),
        )
    return values, stan_values


def compute_log_prior(model_data, values):
    further_measures = np.concatenate([values[name] for name in ["task", "day"]])
    measures = np.concatenate([values["severity"], values["difficulty"], further_measures])
    mean = values["ability_mean"] + compute_caseload_effect(
        model_data, measures + values["caseload"]
    )
    return (
        stats.norm.logpdf(values["ability_mean"], 0.3, 1.1).sum()
        + stats.gamma.logpdf(values["ability_sd"], 2, scale=1 / 3).sum()
        + stats.norm.logpdf(values["ability"], mean, values["ability_sd"]).sum()
        + stats.norm.logpdf(
            values["caseload"], 0, MFRMProgram(model_data).build_stan_data()["caseload_sd"]
        ).sum()
        + stats.norm.logpdf(values["severity"], 0.1, 0.7).sum()
        + stats.norm.logpdf(values["difficulty"], 0, 1.3).sum()
        + stats.norm.logpdf(further_measures, 0, 0.9).sum()
        + stats.norm.logpdf(values["threshold"], 0.2, 1.7).sum()
        + stats.norm.logpdf(np.log(values.get("slope", 1)), 0, 0.5).sum()
    )


@pytest.mark.parametrize("name", list_model_names("mfrm"))
@pytest.mark.parametrize("anchors", [None, ANCHORS], ids=["centered", "anchored"])
def test_stan_and_numpy_densities_match_the_reference(
    name, anchors, cmdstan_toolchain, compiled_programs
):
    model = rs.model(name, facets=["task", "day"], priors=PRIORS)
    data = (
        simulate_ratings(model, persons=8, levels=2).sample(frac=0.7, random_state=1).sort_index()
    )
    data["score"] = 1 + data["score"].clip(upper=data["item"].map({"i1": 1, "i2": 3, "i3": 2}))
    model_data, rng = model.prepare(data, anchors=anchors), np.random.default_rng(1)
    stan = CmdStanModel(exe_file=compile_program(model.stan_code(), name, cmdstan_toolchain))
    differences = []
    for _ in range(3):
        values, stan_values = draw_parameter_values(model_data, rng)
        labeled = {
            name: model_data.parameters[name].label_values(x)
            for name, x in values.items()
            if name != "caseload"
        }
        expected = textbook.compute_terms(data, labeled).set_index(
            list(data.columns.drop("score"))
        )["log_p"]
        np.testing.assert_allclose(
            MFRMLikelihood(model_data).compute_pointwise(values),
            expected[model_data.ratings.build_index()],
        )
        density = stan.log_prob(
            stan_values, model.stan_data(data, anchors=anchors), jacobian=False, sig_figs=17
        )
        differences.append(
            density["lp__"].item() - expected.sum() - compute_log_prior(model_data, values)
        )
    np.testing.assert_allclose(differences, differences[0], atol=1e-8)


@pytest.fixture(scope="module")
def slope_fit(compiled_programs):
    model = rs.MFRM(slopes=True, facets=["task"])
    values = {"slope": np.exp([-0.9, 0, 0.2, 0.3, 0.4])}
    data, truth = model.simulate(seed=1, persons=80, raters=5, items=2, levels=2, values=values)
    return model.fit(data, seed=1, progress=False), data, truth


def test_slopes_and_measures_are_recovered(slope_fit):
    fit, _, truth = slope_fit
    assert fit.converged
    z = pd.concat(
        [
            ((fit.estimates(name)["estimate"] - x) / fit.estimates(name)["sd"])
            for name, x in truth.items()
        ]
    )
    assert z.abs().max() < 4 and 0.7 < z.std() < 1.3
    assert fit.table("raters")["slope"].idxmin() == "r1" and fit.rater_fit().loc["r1", "flagged"]


def test_criteria_prefer_the_generating_slope_model(slope_fit, tmp_path):
    fit, data, _ = slope_fit
    rasch_fit = rs.MFRM(facets=["task"]).fit(data, method="mcmc", seed=1, progress=False)
    table = rs.compare([rasch_fit, fit])
    assert table.index[0] == "GRS-MFR" and table.loc["RS-MFR", "elpd_diff"] < -10
    assert fit.ppp().value > 0.05 > rasch_fit.ppp().by("rater").loc["r1", "ppp"]
    fit.report(tmp_path / "report.html")
    assert fit.to_arviz()["posterior"]["task"].shape[2] == 2
    with pytest.raises(rs.DataError, match="one method"):
        rs.compare({"jml": rs.MFRM(facets=["task"]).fit(data, method="jml"), "mcmc": rasch_fit})


def test_anchors_extreme_scores_and_gaps_are_supported(compiled_programs):
    data = simulate_ratings().drop(columns="item").replace({"score": {3: 4}})
    data.loc[data["person"] == "p01", "score"] = 4
    fit = rs.MFRM().fit(data, method="mcmc", anchors=ANCHORS, unused="keep", seed=1, progress=False)
    severity = fit.draws("severity")
    np.testing.assert_allclose(severity[..., 1], 0.2)
    np.testing.assert_allclose(severity[..., [0, 3]].mean(axis=-1), -0.25, atol=1e-9)
    assert fit.converged and fit.table("persons")["measure"].idxmax() == "p01"
    assert fit.table("categories").loc[3, "note"] == "unused"


def test_scale_with_one_score_is_rejected():
    data = simulate_ratings()
    data.loc[data["item"] == "i2", "score"] = 1
    assert "Every score on i2" in get_error_message(data, rs.MFRM("partial_credit"), method="mcmc")


@pytest.mark.parametrize(
    ("name", "data", "block"),
    [
        ("RS-MFR", "ratings_sirt1", "mml_tam"),
        ("PC-MFR", "ratings_sirt1", "mml_pcm_tam"),
        pytest.param("RS-MFR", "ratings_tam_ex10", "mml_tam", marks=pytest.mark.slow),
        pytest.param("PC-MFR", "ratings_immer_ptam3", "mml_pcm_tam", marks=pytest.mark.slow),
    ],
)
def test_the_posterior_agrees_with_marginal_maximum_likelihood(name, data, block):
    data, results = read_reference_ratings(data)
    options = {"method": "mcmc", "random_assignment": True, "seed": 1, "progress": False}
    fit, expected = rs.model(name).fit(data, **options), results[block]
    assert fit.converged
    severity, sd = fit.estimates("severity"), fit.estimates("ability_sd").iloc[0]
    assert (
        (severity["estimate"] - pd.Series(expected["rater"])) / severity["sd"]
    ).abs().max() < 0.3
    assert abs(sd["estimate"] - expected["person_sd"]) < 0.5 * sd["sd"]
    if "item" in expected and name == "RS-MFR":
        np.testing.assert_allclose(
            get_estimates(fit)["difficulty"], list(expected["item"].values()), atol=0.02
        )


def test_unobserved_end_category_is_kept_by_mcmc_and_marked_by_jml(compiled_programs):
    """Priors keep the missing threshold, so the measures stay comparable. JML must mark it."""
    model, data = rs.MFRM("partial_credit", thresholds_by="rater"), simulate_ratings()
    data.loc[data["rater"] == "r1", "score"] = data["score"].clip(lower=2)
    mcmc_fit = model.fit(data, method="mcmc", seed=1, progress=False)
    assert mcmc_fit.converged
    assert mcmc_fit.table("raters")["measure"].idxmin() == "r1"
    fit = model.fit(data, method="jml")
    assert fit.table("raters")["note"].tolist() == ["lacks an end score", "", "", ""]
    assert fit.table("raters")["fair_average"].idxmax() == "r1" and "fair averages" in str(
        fit.remarks
    )


@pytest.mark.parametrize("seed", range(3))
def test_chains_converge_when_the_ability_sd_is_zero(seed, compiled_programs):
    data = simulate_ratings(seed=seed, values={"ability": 0})
    fit = rs.MFRM().fit(data, method="mcmc", seed=seed, progress=False)
    assert fit.converged and np.quantile(fit.draws("ability_sd"), 0.025) < 0.1


def test_equal_raters_are_not_separated(compiled_programs):
    data = simulate_ratings(raters=30, items=1, values={"severity": 0})
    table = rs.MFRM().fit(data, method="mcmc", seed=1, progress=False).table("facets")
    assert table.loc["rater", "reliability"] < 0.35 < table.loc["person", "reliability"]


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_report_omits_rater_fit_for_single_ratings(compiled_programs, tmp_path):
    data = simulate_ratings(items=1, raters_per_person=1, categories=2)
    fit = rs.MFRM().fit(data, method="mcmc", random_assignment=True, max_draws=400, progress=False)
    fit.report(tmp_path / "report.html")
    assert "rater_fit" not in fit.tables() and "rater fit is omitted" in str(fit.remarks)


@pytest.mark.parametrize("name", ["RS-MFR", pytest.param("GRS-MFR", marks=pytest.mark.slow)])
def test_unequal_caseloads_bias_neither_severities_nor_persons(name, compiled_programs):
    data, truth = Exam(person_count=400, rater_count=10, item_count=3, centers=True).simulate(1)
    fit = rs.model(name).fit(data, seed=1, method="mcmc", progress=False)
    severity, ability = (fit.estimates(x, mixing=False) for x in ["severity", "ability"])
    assert fit.converged
    assert ((severity["estimate"] - truth["severity"]) / severity["sd"]).abs().max() < 3.5
    assert 0.91 < truth["ability"].between(ability["lower"], ability["upper"]).mean() < 0.99
    # New persons have no caseload, so equal scores show that the fitted ones do not depend on it.
    np.testing.assert_allclose(fit.score(data)["estimate"], ability["estimate"], atol=0.01)
    assert fit.table("raters")["infit"].mean() == pytest.approx(1, abs=0.04)
