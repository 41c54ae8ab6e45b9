"""Stan and NumPy against enumeration, on an unbalanced design with mixed numbers of categories."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cmdstanpy import CmdStanModel
from scipy import special, stats

import raterstan as rs
from factories import list_model_names
from raterstan.backend.chains import AdaptationState, ChainRunner
from raterstan.backend.compiler import compile_program
from raterstan.families.cdm.data.model_data import index_data
from raterstan.families.cdm.estimators.mcmc import CDMProgram
from raterstan.families.cdm.simulation.item_parameters import compute_guess_and_slip
from raterstan.utils.progress import Progress
from textbook import cdm as textbook

Q = pd.DataFrame(
    [["i1", 1, 0, 0], ["i2", 0, 1, 1], ["i3", 1, 1, 1]], columns=["item", "a", "b", "c"]
)
SCORE_RANGES = {"i1": (0, 1), "i2": (0, 2), "i3": (0, 1)}
MODELS = {
    name: rs.model(name, facets=["task"] if "facets" in name else [])
    for name in list_model_names("cdm")
} | {"paper": rs.CDM(monotone=False, priors="paper")}


class DensityCase:
    """A model's Stan program and NumPy likelihood, on the ratings of 4 persons."""

    def __init__(self, model, toolchain, directory):
        design = {"persons": 4, "raters": 3, "design": "balanced", "raters_per_person": [2, 1, 3]}
        table = model.simulate(seed=1, q=Q, categories=3, levels=2, **design).data
        table["score"] = table["score"].clip(upper=table["item"].map(SCORE_RANGES).str[1])
        self.model = model
        self.table = pd.concat([table.sample(frac=0.85, random_state=1), table[:1]])
        data = index_data(model, self.table, Q, scores=SCORE_RANGES)
        self.data = replace(data, caseload_facets=("rater", *model.facets))
        program = CDMProgram(self.data)
        self.likelihood, self.stan_data = program.likelihood, program.build_stan_data()
        initialization = program.initialize_chains(1, np.random.default_rng(1), Progress(False))
        self.initial_point = initialization.initial_values[0]
        self.transition = initialization.transition
        executable = compile_program(model.stan_code(), model.name, toolchain)
        self.stan_model = CmdStanModel(exe_file=executable)
        self.runner = ChainRunner(
            executable, directory, list(self.initial_point), self.data.parameters, 1
        )
        self.runner.write_data(self.stan_data)
        self.draw_state = cache(self._draw_state)

    def _draw_state(self, seed):
        """Return Stan's parameters at a random point, with all that Stan derives from them."""
        rng = np.random.default_rng(seed)
        point = {n: x + rng.normal(0, 0.7, np.shape(x)) for n, x in self.initial_point.items()}
        for name in point.keys() & {"variability", "severity_sd"}:
            point[name] = np.abs(point[name]) + 0.3
        if self.model.raters in {"facets", "random"}:
            point["severity"] -= point["severity"].mean()
        return self.evaluate_states([point], 1e-9, rng)[0]

    def evaluate_states(self, points, step_size, rng):
        """Return Stan's output after one transition of negligible `step_size` from each point."""
        adaptation = AdaptationState(step_size)
        return self.runner.sample_chains(
            points, adaptation, rng, lambda count: None, max_depth=1
        ).final_states

    def label_values(self, state):
        parameters = self.data.parameters
        return {
            name: x.label_values(state[name]) for name, x in parameters.items() if name in state
        }

    def evaluate_stan_density(self, state, *, jacobian, stan_data=None):
        """Return Stan's log density as `lp__`, and its gradient."""
        point, data = (
            {name: state[name] for name in self.initial_point},
            stan_data or self.stan_data,
        )
        return self.stan_model.log_prob(point, data, jacobian=jacobian, sig_figs=17).iloc[0]

    def compute_profile_prior(self, state):
        """Return each person's prior over the profiles, given the shares of their raters."""
        effect = np.zeros(4)
        if self.model.raters:
            rows, facets = self.table.reset_index(), ["rater", *self.model.facets]
            shares = [pd.crosstab(rows["person"], rows[x], normalize="index") for x in facets]
            effect = np.hstack(shares) @ state["caseload"]
        shift = np.outer(effect - effect.mean(), self.data.q.profiles.sum(axis=1))
        return special.softmax(state["log_weight"] + shift, axis=1)

    def compute_log_prior(self, state):
        total = stats.norm.logpdf(state.get("caseload", 0)).sum()
        for name in state.keys() & {"intercept", "effects", "severity", "task"}:
            prior = self.model.priors["facet" if name == "task" else name]
            total += stats.norm.logpdf(state[name], *prior.arguments).sum()
        if "variability" in state:
            total += stats.lognorm.logpdf(state["variability"], 0.5, scale=np.exp(-0.5)).sum()
        if "pair_raw" in state:
            total += stats.norm.logpdf(state["pair_raw"]).sum()
            total += stats.halfnorm.logpdf(state["severity_sd"]).sum()
        # The log weights follow a log-linear model with residuals, and their total is near 1.
        main, log_weight = self.data.q.profiles - 0.5, state["log_weight"]
        pairs = np.column_stack([main[:, k] * main[:, m] for k, m in combinations(range(3), 2)])
        covariance = 4 * main @ main.T + pairs @ pairs.T + 0.09 * np.eye(8)
        total += stats.multivariate_normal.logpdf(log_weight - log_weight.mean(), cov=covariance)
        return total + stats.norm.logpdf(special.logsumexp(log_weight), 0, 0.5)


@pytest.fixture(scope="module")
def get_case(cmdstan_toolchain, compiled_programs, tmp_path_factory):
    return cache(
        lambda name: DensityCase(MODELS[name], cmdstan_toolchain, tmp_path_factory.mktemp("chains"))
    )


@pytest.fixture(params=MODELS)
def case(request, get_case):
    return get_case(request.param)


def test_stan_and_numpy_densities_equal_enumeration(case):
    differences = []
    for state in map(case.draw_state, range(3)):
        values = case.label_values(state)
        joint = textbook.compute_joint_probabilities(case.table, Q, values, case.model)
        likelihood = np.exp(case.likelihood.response_model.compute_log_likelihood(state))
        np.testing.assert_allclose(likelihood * state["share"], joint, rtol=1e-8)
        prior = case.compute_profile_prior(state)
        np.testing.assert_allclose(state["share"], prior.mean(axis=0))
        log_likelihood = np.log((joint / state["share"] * prior).sum(axis=1)).sum()
        actual = case.evaluate_stan_density(state, jacobian=False)["lp__"]
        differences.append(actual - log_likelihood - case.compute_log_prior(state))
    assert np.ptp(differences) < 1e-7


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.monotone])
def test_mastering_an_attribute_never_lowers_a_gain(name, get_case):
    case = get_case(name)
    subsets = [set(subset) for size in range(4) for subset in combinations("abc", size)]
    is_subset = np.array([[first <= second for second in subsets] for first in subsets])
    for values in map(case.label_values, map(case.draw_state, range(3))):
        for item in Q["item"]:
            gains = [textbook.compute_gain(item, x, values, case.model.rule) for x in subsets]
            assert np.subtract.outer(gains, gains)[is_subset].max() <= 1e-9


def test_nonmonotone_lcdm_bounds_only_the_main_effects(get_case):
    case = get_case("paper")
    state = case.draw_state(1)
    state = state | {"entry_free": np.full_like(state["entry_free"], -2)}
    (state,) = case.evaluate_states([state], 1e-9, np.random.default_rng(1))
    effects = case.label_values(state)["effects"]
    is_interaction = effects.index.get_level_values("term").str.contains(":")
    np.testing.assert_allclose(effects, np.where(is_interaction, -2, np.log1p(np.exp(-2))), 1e-5)


def test_guess_and_slip_are_those_of_the_extreme_classes(case):
    state = case.draw_state(1)
    values = case.label_values(state)
    for item in Q["item"]:
        gains = [textbook.compute_gain(item, set(x), values, case.model.rule) for x in ["", "abc"]]
        lowest, highest = (textbook.compute_score_probabilities(item, x, values) for x in gains)
        proportion = np.linspace(0, 1, len(lowest))
        assert values["guess"][item] == pytest.approx(proportion @ lowest)
        assert values["slip"][item] == pytest.approx(1 - proportion @ highest)
    actual = compute_guess_and_slip(case.data.items, state)
    np.testing.assert_allclose([actual["guess"], actual["slip"]], [state["guess"], state["slip"]])


@pytest.mark.parametrize("name", ["LCDM", "C-RUM", "paper"])
def test_jacobian_matches_finite_differences_of_the_effects(name, get_case):
    case = get_case(name)
    state = case.draw_state(1)
    points = [
        state | {"entry_free": state["entry_free"] + 1e-4 * direction}
        for direction in np.eye(len(state["effects"]))
    ]
    perturbed_states = case.evaluate_states(points, 1e-12, np.random.default_rng(1))
    derivatives = np.array([(x["effects"] - state["effects"]) / 1e-4 for x in perturbed_states])
    adjusted, unadjusted = (
        case.evaluate_stan_density(state, jacobian=x)["lp__"] for x in [True, False]
    )
    assert adjusted - unadjusted == pytest.approx(np.linalg.slogdet(derivatives)[1], abs=2e-3)


def test_gradient_matches_finite_differences(case):
    state = case.draw_state(1)
    gradient = case.evaluate_stan_density(state, jacobian=True)
    direction = {
        name: np.random.default_rng(1).normal(size=len(state[name]))
        for name in ["intercept", "entry_free", "log_weight"]
    }
    points = [state | {n: state[n] + h * x for n, x in direction.items()} for h in [1e-6, -1e-6]]
    upper, lower = (case.evaluate_stan_density(x, jacobian=True)["lp__"] for x in points)
    actual = sum(gradient.filter(regex=rf"^g_{n}\b").to_numpy() @ x for n, x in direction.items())
    assert actual == pytest.approx((upper - lower) / 2e-6, rel=1e-5)


def test_random_severity_is_integrated_out(get_case):
    case = get_case("random-facets-DINA")
    state = case.draw_state(1) | {"severity_sd": np.array([0.2, 1.0, 2.0])}
    values = case.label_values(state)
    joint = textbook.compute_joint_probabilities(
        case.table, Q, values, case.model, is_marginal=True
    )
    actual = case.likelihood.compute_pointwise(state)
    np.testing.assert_allclose(actual, np.log(joint.sum(axis=1)), atol=2e-3)


def test_gibbs_step_draws_severities_from_their_conditional_posterior(get_case):
    case, rng = get_case("random-facets-DINA"), np.random.default_rng(1)
    state = case.draw_state(1) | {"severity_sd": np.full(3, 1.5)}
    values, rows = case.label_values(state), case.table.query("person == 'p2'")
    values["share"] = case.data.parameters["share"].label_values(
        case.compute_profile_prior(state)[1]
    )
    values["pair_severity"] = values["pair_severity"].copy()
    (rater,), nodes = rows["rater"].unique(), np.linspace(-5, 5, 61)
    weights = stats.norm.pdf(nodes)
    for index, node in enumerate(nodes):
        values["pair_severity"]["p2", rater] = values["severity"][rater] + 1.5 * node
        weights[index] *= textbook.compute_joint_probabilities(rows, Q, values, case.model).sum()
    pair_index = values["pair_severity"].index.get_loc(("p2", rater))
    draws = np.array([case.transition(state, rng)["pair_raw"][pair_index] for _ in range(1500)])
    for power in [1, 2]:
        expected = np.average(nodes**power, weights=weights)
        assert (draws**power).mean() == pytest.approx(expected, abs=4 * stats.sem(draws**power))


def test_pooling_identical_persons_preserves_the_density(get_case):
    case = get_case("LCDM")
    state, duplicates = case.draw_state(1), case.table.query("person != 'p1'")
    table = pd.concat([case.table, duplicates.assign(person=duplicates["person"] + " copy")])
    pooled = CDMProgram(index_data(case.model, table, Q, scores=SCORE_RANGES)).build_stan_data()
    assert sorted(pooled["alike"]) == [1, 2, 2, 2]
    unpooled = pooled | {"U": 7, "example": np.arange(1, 8), "alike": np.ones(7)}
    actual, expected = (
        case.evaluate_stan_density(state, jacobian=True, stan_data=x) for x in [pooled, unpooled]
    )
    np.testing.assert_allclose(actual, expected, atol=1e-9, equal_nan=False)
