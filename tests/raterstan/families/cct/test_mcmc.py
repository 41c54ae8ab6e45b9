"""The Stan and NumPy densities against the paper, and whole fits by MCMC."""

from dataclasses import replace

import numpy as np
import pytest
from cmdstanpy import CmdStanModel
from scipy import stats

import raterstan as rs
from factories import list_model_names
from raterstan.backend.chains import AdaptationState, ChainRunner
from raterstan.backend.compiler import compile_program
from raterstan.core.parameter import build_numbered_parameters
from textbook import cct as textbook

MODEL = rs.model("CCT-IEMultip+x")
DATA = MODEL.simulate(seed=1).data


@pytest.fixture(scope="module")
def mcmc_fit(compiled_programs):
    return MODEL.fit(DATA, method="mcmc", seed=1, progress=False)


def compute_log_prior(model, point, score, error_sd):
    score_mean, score_sd = score.mean(), score.std()
    typical_precision = error_sd**-2 / (2 if model.easiness == "additive" else 1)
    terms = [
        stats.norm.logpdf(point["consensus_mean"], score_mean, 2 * score_sd),
        stats.gamma.logpdf(point["consensus_sd"], 2, scale=score_sd / 2),
        stats.norm.logpdf(point["consensus"], point["consensus_mean"], point["consensus_sd"]),
        stats.gamma.logpdf(point["competence"], 4, scale=typical_precision / 4),
    ]
    if model.easiness:
        prior_mean = typical_precision if model.easiness == "additive" else 1
        terms.append(stats.gamma.logpdf(point["easiness"], 4, scale=prior_mean / 4))
    if "shift" in point:
        bias_at_mean = point["shift"] + (point.get("scale", 1) - 1) * score_mean
        terms.append(stats.norm.logpdf(bias_at_mean, 0, score_sd))
    if "scale" in point:
        terms.append(stats.norm.logpdf(point["scale"], 1, 0.5))
    return sum(np.sum(term) for term in terms)


@pytest.mark.parametrize("name", list_model_names("cct"))
def test_stan_and_numpy_densities_match_textbook(
    name, cmdstan_toolchain, compiled_programs, tmp_path
):
    model, rng = rs.model(name), np.random.default_rng(1)
    data = model.simulate(persons=8, raters=4, seed=1).data.sample(frac=0.8, random_state=1)
    program = model.build_stan_program(data)
    stan_data, parameters = program.build_stan_data(), program.data.parameters
    executable = compile_program(model.stan_code(), name, cmdstan_toolchain)
    initial_values = program.initialize_chains(3, rng, None).initial_values
    for point in initial_values:
        for raw_name in sorted(point.keys() & {"shift_raw", "scale_raw"}):
            point[raw_name] = point[raw_name] + rng.permutation([-0.3, 0, 0.1, 0.2])
    runner = ChainRunner(executable, tmp_path, list(initial_values[0]), parameters, 1)
    runner.write_data(stan_data)
    run = runner.sample_chains(
        initial_values, AdaptationState(1e-12), rng, lambda count: None, max_depth=1
    )
    likelihood, stan_model = model.likelihood_class(program.data), CmdStanModel(exe_file=executable)
    differences = []
    for point in run.final_states:
        values = {key: parameter.label_values(point[key]) for key, parameter in parameters.items()}
        expected = textbook.compute_log_likelihood(data, values, model.easiness)
        assert likelihood.compute_pointwise(point).sum() == pytest.approx(expected, abs=1e-8)
        stan_point = {key: point[key] for key in initial_values[0]}
        output = stan_model.log_prob(stan_point, stan_data, jacobian=False, sig_figs=17)
        log_prior = compute_log_prior(model, point, data["score"], stan_data["error_sd"])
        differences.append(output["lp__"][0] - expected - log_prior)
    np.testing.assert_allclose(differences[1:], [differences[0]] * 2, atol=1e-7)


def test_posterior_agrees_with_regularized_estimates(mcmc_fit):
    regularized_fit = MODEL.fit(DATA)
    assert mcmc_fit.converged
    for name in ["consensus", "competence", "shift", "scale", "easiness"]:
        posterior, mode = mcmc_fit.estimates(name, mixing=False), regularized_fit.estimates(name)
        assert ((posterior["estimate"] - mode["estimate"]).abs() / posterior["sd"]).mean() < 0.25
        assert (mode["sd"] / posterior["sd"]).mean() == pytest.approx(1, abs=0.1)


def test_predictive_check_and_criteria_detect_omitted_bias(mcmc_fit):
    restricted_fit = rs.model("CCT-IEMultip").fit(DATA, method="mcmc", seed=1, progress=False)
    assert restricted_fit.ppp().value < 0.01
    assert mcmc_fit.ppp().value > 0.05
    table = rs.compare([restricted_fit, mcmc_fit])
    assert table.index[0] == table["elpd"].idxmax() == MODEL.name


def test_report_includes_predictive_check(mcmc_fit, tmp_path):
    mcmc_fit.report(tmp_path / "report.html")
    assert mcmc_fit.plots() == ["raters", "easiness", "scree", "patterns"]
    assert (tmp_path / "report.html").read_text().count("<img") == 4


def test_variables_of_edited_program_are_not_free_parameters(mcmc_fit):
    posterior = mcmc_fit.state.posterior
    parameters = {**posterior.parameters, **build_numbered_parameters({"added": (2, 3)})}
    posterior = replace(posterior, parameters=parameters, edited_program="// edited")
    summary = replace(mcmc_fit, state=replace(mcmc_fit.state, result=posterior)).table("summary")
    assert summary["parameters"].item() == 139
    assert summary["parameters_paper"].item() == 142 + 6


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 1e4])
def test_all_models_converge_in_any_score_unit(compiled_programs, unit):
    data = rs.CCT().simulate(raters=5, seed=2).data
    data["score"] *= unit
    table = rs.CCT.compare(data, method="mcmc", seed=1, progress=False)
    assert table["converged"].all()
    assert table.loc["CCT-Basic+", "elpd"] > table.loc["CCT-Basic", "elpd"] + 5
