"""The regularized likelihood estimator."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import raterstan as rs
from factories import get_estimates, list_model_names
from raterstan.families.cct.estimators import bias_information
from raterstan.families.cct.estimators.regularized import RegularizedLikelihood
from textbook import cct as textbook

FLAT_POPULATION_SD = 3e3  # approximates a flat prior on the consensus


def build_marginal_likelihood(model, data, values):
    """Return the log likelihood as a function of the population's mean and log SD. With the
    consensus integrated out, each person's ratings are jointly normal."""
    precision = [textbook.compute_precision(x, values, model.easiness) for x in data.itertuples()]
    columns = data.assign(
        shift=data["rater"].map(values["shift"]) if "shift" in values else 0,
        scale=data["rater"].map(values["scale"]) if "scale" in values else 1,
        precision=precision,
    )[["score", "shift", "scale", "precision"]].to_numpy()
    persons = [columns[rows].T for rows in data.groupby("person").indices.values()]

    def compute_log_likelihood(mean, log_sd):
        total = 0
        for score, shift, scale, precision in persons:
            covariance = np.exp(2 * log_sd) * np.outer(scale, scale) + np.diag(1 / precision)
            total += stats.multivariate_normal.logpdf(score, shift + scale * mean, covariance)
        return total

    return compute_log_likelihood


@pytest.mark.parametrize("name", list_model_names("cct"))
def test_estimates_are_mode_of_marginal_posterior(name):
    model = rs.model(name)
    data = model.simulate(persons=20, raters=6, raters_per_person=4, seed=1).data
    fit, is_additive = model.fit(data), model.easiness == "additive"
    error_sd = fit.state.data.least_squares.error_sd
    typical_precision = model.stan_data(data)["error_sd"] ** -2 / (2 if is_additive else 1)
    prior_means = {
        "competence": typical_precision,
        "easiness": typical_precision if is_additive else 1,
    }

    def compute_population_prior(log_sd):
        return -(error_sd**2) / np.exp(2 * log_sd) / 2

    def compute_log_posterior(values):
        mean, log_sd = values.get("population", [data["score"].mean(), np.log(FLAT_POPULATION_SD)])
        total = build_marginal_likelihood(model, data, values)(mean, log_sd)
        for key in values.keys() & prior_means:
            ratio = values[key] / prior_means[key]
            total += (4 * np.log(ratio) - 4 * ratio).sum()
        if "scale" in values:
            total += compute_population_prior(log_sd) - 2 * ((values["scale"] - 1) ** 2).sum()
        return total

    values = get_estimates(fit)
    del values["consensus"]
    if "scale" in values:
        likelihood = build_marginal_likelihood(model, data, values)
        values["population"] = optimize.minimize(
            lambda x: -likelihood(*x) - compute_population_prior(x[1]), [21, 2]
        ).x
    rng = np.random.default_rng(1)
    derivatives = textbook.compute_directional_derivatives(compute_log_posterior, values, rng)
    assert fit.converged
    assert np.abs(derivatives).max() < 2e-3


@pytest.mark.parametrize("name", list_model_names("cct"))
def test_estimates_are_invariant_to_score_unit_and_row_order(name):
    model = rs.model(name)
    data = model.simulate(persons=30, raters=8, raters_per_person=3, seed=2).data
    fit = model.fit(data)
    rescaled_fit = model.fit(data.assign(score=100 * data["score"]).sample(frac=1, random_state=1))
    powers = {"consensus": 1, "shift": 1, "scale": 0, "competence": -2}
    powers["easiness"] = -2 if model.easiness == "additive" else 0
    for parameter in fit.parameters():
        expected = fit.estimates(parameter) * 100.0 ** powers[parameter]
        np.testing.assert_allclose(rescaled_fit.estimates(parameter), expected, rtol=1e-7)
    np.testing.assert_allclose(rescaled_fit.agreement(), fit.agreement())


@pytest.mark.parametrize("rater_count", [3, 5, 14])
@pytest.mark.parametrize("name", ["CCT-Basic+", "CCT-IEMultip+x"])
def test_consensus_has_nominal_coverage_and_lower_error_than_mean(name, rater_count):
    model, is_covered, squared_errors = rs.model(name), [], []
    for seed in range(60):
        data, truth = model.simulate(raters=rater_count, seed=seed)
        result = RegularizedLikelihood().maximize_likelihood(model.prepare(data))
        table = result.summarize_parameter("consensus")
        is_covered.append(truth["consensus"].between(table["lower"], table["upper"]))
        estimates = [table["estimate"], data.groupby("person")["score"].mean()]
        squared_errors.append([((x - truth["consensus"]) ** 2).mean() for x in estimates])
    assert 0.93 < np.mean(is_covered) < 0.97
    consensus_mse, mean_score_mse = np.mean(squared_errors, axis=0)
    assert consensus_mse < mean_score_mse


def test_standard_errors_include_bias_uncertainty_in_ring_design():
    """They slightly exceed those of weighted least squares, because the weights are estimated."""
    design = {"raters_per_person": 2, "assignment": "ring", "competence_sd": 0}
    data = rs.CCT().simulate(persons=120, raters=30, seed=1, **design).data
    fit = rs.CCT().fit(data)
    rater = pd.get_dummies(data["rater"]).to_numpy(float)
    design_matrix = np.hstack([pd.get_dummies(data["person"]), rater[:, 1:] - rater[:, :1]])
    weight = get_estimates(fit)["competence"][data["rater"]].to_numpy()
    wls_variances = np.diag(np.linalg.inv(design_matrix.T * weight @ design_matrix))
    residual_share = 1 - 31 / 120  # after the shifts and the typical error SD
    variances = np.append(fit.estimates("consensus")["sd"], fit.estimates("shift")["sd"][1:]) ** 2
    assert (wls_variances[:120] > 2 / pd.Series(weight).groupby(data["person"]).sum()).all()
    assert pd.Series(variances / wls_variances * residual_share).between(1, 1.3).all()


def test_iterative_bias_solver_matches_direct_solver(monkeypatch):
    model = rs.CCT(bias="both")
    data = model.simulate(persons=400, raters=40, raters_per_person=3, seed=1).data
    expected = model.fit(data).estimates("consensus")
    monkeypatch.setattr(bias_information, "MAX_DENSE_SIZE", 0)
    fit = model.fit(data)
    actual = fit.estimates("consensus")
    assert "biases as known" in " ".join(fit.remarks)
    np.testing.assert_allclose(actual["estimate"], expected["estimate"], atol=1e-4)
    np.testing.assert_allclose(actual["sd"], expected["sd"], rtol=0.05)


def test_random_assignment_links_subsets_through_population():
    values = {"shift": [-3, -3, -3, 3, 3, 3]}
    data = rs.CCT().simulate(persons=2000, raters=6, values=values, seed=1).data
    unlinked_data = data.query("(rater < 'r4') == (person < 'p1000')")
    shift = rs.CCT().fit(unlinked_data, random_assignment=True).estimates("shift")
    assert ((shift["estimate"] - values["shift"]).abs() < 3 * shift["sd"]).all()
    assert shift["sd"].max() < 0.25


def test_erratic_rater_does_not_bias_other_competences():
    model = rs.CCT(bias=None)
    data, truth = model.simulate(raters=5, values={"competence": [1, 1, 1, 1, 0.004]}, seed=1)
    fit = model.fit(data)
    competence = fit.estimates("competence")
    assert truth["competence"].between(competence["lower"], competence["upper"]).all()
    assert fit.estimates("consensus")["sd"].mean() == pytest.approx(0.5, abs=0.1)
