"""Stan and NumPy against the paper's formulas, on blocks of every size and ranking format."""

from functools import cache

import numpy as np
import pytest
from cmdstanpy import CmdStanModel

import raterstan as rs
from factories import list_model_names, simulate_unbalanced_rankings
from raterstan.backend.compiler import compile_program
from raterstan.families.fcrm.estimators.coordinates import SamplerCoordinates
from raterstan.families.fcrm.estimators.whitening import fit_coordinates
from raterstan.families.fcrm.likelihood import FCRMLikelihood
from textbook import fcrm as textbook

CUSTOM_PRIORS = {
    "location": "normal(0, 1.3)",
    "discrimination": "lognormal(0.2, 0.7)",
    "latitude": "lognormal(-0.3, 0.4)",
    "leniency": "normal(0, 0.6)",
    "leniency_sd": "gamma(2, 3)",
    "task_difficulty": "normal(0, 0.9)",
    "correlation": "lkj(2.5)",
}
MODELS = {name: rs.model(name) for name in list_model_names("fcrm")} | {
    "discrimination by trait": rs.model("2P-FCRM-L", discrimination="trait"),
    "paper priors": rs.model("1P-MF-FCRM-RL", priors="paper"),
    "custom priors": rs.model("2P-MF-FCRM-RL", priors=CUSTOM_PRIORS),
    "custom dominance priors": rs.model(
        "2PL-RANK", priors={"loading": "normal(0, 0.7)", "intercept": "normal(0, 1.2)"}
    ),
}
EMPTY_RANKINGS = {"F": 0, "E": 0} | {
    name: []
    for name in [f"form_{part}" for part in ["count", "bottom", "open", "top"]]
    + [f"entry_{part}" for part in ["gap", "width", "person", "item", "task"]]
}


class DensityCase:
    """A model's Stan program and NumPy likelihood, on one table of rankings."""

    def __init__(self, model, table, toolchain):
        self.model, self.table, self.data = model, table, model.prepare(table)
        self.likelihood = FCRMLikelihood(self.data)
        self.coordinates = fit_coordinates(self.data, [self.draw_point(0)], np.array([0.4]))
        self.default_stan_data = model.stan_data(table)
        self.stan_data = self.default_stan_data | self.coordinates.build_stan_data()
        executable = compile_program(model.stan_code(), model.name, toolchain)
        self.stan_model = CmdStanModel(exe_file=executable)

    def draw_point(self, seed):
        rng = np.random.default_rng(seed)
        point = {name: rng.normal(size=x.shape) for name, x in self.data.parameters.items()}
        for name in point.keys() & {"discrimination", "latitude", "leniency_sd", "trait_sd"}:
            point[name] = np.exp(point[name] / 2)
        for name in point.keys() & {"leniency", "task_difficulty"}:
            point[name] -= point[name].mean()
        point["correlation"] = np.corrcoef(rng.normal(size=(3, 8)))
        return point

    def label_point(self, point):
        return {name: self.data.parameters[name].label_values(x) for name, x in point.items()}

    def evaluate_program(self, stan_point, data_overrides=None):
        """Return the log density as `lp__`, and its gradient."""
        stan_data = self.stan_data | (data_overrides or {})
        return self.stan_model.log_prob(stan_point, stan_data, jacobian=False, sig_figs=17).iloc[0]


@cache
def compute_stan_log_prior(case, seed):
    stan_point = case.coordinates.transform_point(case.draw_point(seed))
    return case.evaluate_program(stan_point, EMPTY_RANKINGS)["lp__"]


@pytest.fixture(params=MODELS.values(), ids=list(MODELS), scope="module")
def case(request, cmdstan_toolchain, compiled_programs):
    return DensityCase(
        request.param, simulate_unbalanced_rankings(request.param)[0], cmdstan_toolchain
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_stan_and_numpy_likelihoods_equal_pick_formula(case, seed):
    point = case.draw_point(seed)
    expected = textbook.compute_log_likelihoods(case.table, case.label_point(point))
    expected = expected.loc[case.likelihood.build_index()]
    actual = case.likelihood.compute_pointwise(point)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)
    log_posterior = case.evaluate_program(case.coordinates.transform_point(point))["lp__"]
    stan_log_likelihood = log_posterior - compute_stan_log_prior(case, seed)
    assert stan_log_likelihood == pytest.approx(expected.sum(), rel=1e-10)


def test_default_stan_data_give_same_likelihood(case):
    point = case.draw_point(1)
    stan_point = SamplerCoordinates.from_identity(case.data).transform_point(point)
    log_posterior, log_prior = (
        case.stan_model.log_prob(stan_point, stan_data, sig_figs=17)["lp__"].item()
        for stan_data in [case.default_stan_data, case.default_stan_data | EMPTY_RANKINGS]
    )
    expected = case.likelihood.compute_pointwise(point).sum()
    assert log_posterior - log_prior == pytest.approx(expected, rel=1e-10)


def test_stan_prior_equals_listed_priors_up_to_constant(case):
    def compute_residual(seed):
        point = case.draw_point(seed)
        stan_point = case.coordinates.transform_point(point)
        # The log Jacobian of the map from the program's parameters to the model's
        item_counts = np.bincount(case.data.statements.trait)
        sd_exponents = len(point["trait"]) - 2 + (-1 if "loading" in point else 1) * item_counts
        sd_exponents += "discrimination" in point
        log_jacobian = sd_exponents @ np.log(stan_point["sample_sd"])
        log_jacobian += np.log(point.get("discrimination", 1)).sum()
        weight = case.coordinates.noncentering
        mixing = weight * point["correlation"] + (1 - weight) * np.eye(3)
        log_jacobian += len(point["trait"]) * np.linalg.slogdet(mixing)[1]
        log_jacobian += [2, 1, 0] @ np.log(np.diag(stan_point["correlation_factor"]))
        if "leniency_sd" in point:
            log_jacobian += np.log(point["leniency_sd"])[case.data.pairs.rater].sum()
        log_prior = textbook.compute_log_prior(case.label_point(point), case.model.priors)
        return compute_stan_log_prior(case, seed) - log_prior - log_jacobian

    assert compute_residual(1) == pytest.approx(compute_residual(2), abs=1e-8)


def test_optimized_stan_gradient_matches_finite_differences(case):
    stan_point = case.coordinates.transform_point(case.draw_point(3))
    gradient = case.evaluate_program(stan_point)
    for name in stan_point.keys() & {"item_raw", "trait_raw", "sample_mean", "pair_raw"}:
        step = 1e-6 * np.random.default_rng(0).normal(size=stan_point[name].shape)
        upper, lower = (
            case.evaluate_program(stan_point | {name: stan_point[name] + sign * step})["lp__"]
            for sign in [1, -1]
        )
        directional_derivative = gradient.filter(like=f"{name}.") @ step.ravel(order="F")
        assert (upper - lower) / 2 == pytest.approx(directional_derivative, rel=1e-5)


def test_extreme_leniency_does_not_overflow(cmdstan_toolchain):
    model = rs.model("2P-FCRM-RL")
    table, truth = model.simulate(persons=10, values={"pair_leniency": 9.0}, seed=1)
    case = DensityCase(model, table, cmdstan_toolchain)
    point = case.data.build_point(truth)
    assert np.isfinite(case.likelihood.compute_pointwise(point)).all()
    assert np.isfinite(case.evaluate_program(case.coordinates.transform_point(point))).all()
