"""The marginal posterior, the search for its modes, and the initial values that they give."""

import numpy as np
import pytest
from scipy.special import logsumexp

import raterstan as rs
from factories import simulate_unbalanced_rankings
from raterstan.families.fcrm.estimators.marginal_posterior import (
    POSITIVE_PARAMETERS,
    LocalMode,
    get_trait_factor,
)
from raterstan.families.fcrm.estimators.mode_search import MultistartSearch
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.progress import Progress
from textbook import fcrm as textbook

NO_PROGRESS = Progress(is_enabled=False)


@pytest.fixture(autouse=True)
def single_blas_thread():
    """As in a fit. Small matrix products are far slower on several threads."""
    with limit_blas_threads():
        yield


def create_search(model, table):
    return MultistartSearch(model.prepare(table), np.random.default_rng(0))


def build_marginal_point(truth):
    point = {name: x.to_numpy() for name, x in truth.items() if x.index.nlevels == 1}
    point.pop("trait_sd", None)
    return point | {"trait_factor": 1.2 * np.linalg.cholesky(truth["correlation"].unstack())}


@pytest.mark.parametrize("name", ["2P-MF-FCRM-L", "2PL-MF-RANK"])
def test_marginal_likelihood_averages_pick_formula_over_nodes(name):
    model = rs.model(name)
    table, truth = model.simulate(persons=10, raters=2, tasks=2, blocks=2, traits=2, seed=1)
    posterior, point = create_search(model, table).fine_posterior, build_marginal_point(truth)
    posterior.nodes = posterior.nodes[:, :16]
    node_terms = []
    for theta in (get_trait_factor(point) @ posterior.nodes).T:
        truth["trait"][:] = np.tile(theta, 10)
        node_terms.append(textbook.compute_log_likelihoods(table, truth).groupby("person").sum())
    expected = (logsumexp(node_terms, axis=0) - np.log(16)).sum()
    actual = posterior.compute_log_density(point) - posterior.compute_log_prior(point)[0]
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"discrimination": "trait"}, {"discrimination": None}, {"process": "dominance"}]
)
def test_marginal_gradient_matches_finite_differences(options):
    model = rs.FCRM(tasks=True, **options)
    table, truth = simulate_unbalanced_rankings(model)
    posterior, point = create_search(model, table).fine_posterior, build_marginal_point(truth)
    gradient = posterior.compute_log_density_and_gradient(point)[1]
    for name, value in point.items():
        step = np.random.default_rng(1).normal(0, 0.003, value.shape)
        step = np.tril(step) if name == "trait_factor" else step - step.mean()
        upper, lower = (
            posterior.compute_log_density(
                point | {name: value * np.exp(x) if name in POSITIVE_PARAMETERS else value + x}
            )
            for x in [step, -step]
        )
        assert (upper - lower) / 2 == pytest.approx((gradient[name] * step).sum(), 0.01, 2e-4)


@pytest.mark.parametrize(
    "name, design",
    [
        ("2P-FCRM-L", {"blocks": 5, "raters_per_person": 2}),
        ("2P-FCRM-L", {"blocks": 10}),
        ("1P-FCRM-RL", {"blocks": 6}),
        ("2P-MF-FCRM-L", {"blocks": 5, "persons": 200}),
        ("2P-FCRM", {"blocks": 15}),
        ("2P-FCRM-L", {"blocks": 12, "traits": 5, "persons": 200}),
        ("2P-FCRM-L", {"blocks": 6, "block_size": 4, "ranks": "most_least"}),
        ("2PL-RANK", {"blocks": 15, "traits": 5}),
        ("2PL-MF-RANK", {"blocks": 8, "block_size": 4, "ranks": "most_least", "persons": 200}),
    ],
)
def test_highest_mode_recovers_signs_of_statements(name, design):
    model = rs.model(name)
    table, truth = model.simulate(seed=1, **design)
    search = create_search(model, table)
    parameter, orientation = search.data.signed_parameter, search.orientation
    actual, expected = (
        search.find_modes(NO_PROGRESS)[0].point[parameter],
        truth[parameter].to_numpy(),
    )
    actual = actual * orientation.find_matching_reflection(actual, expected)[orientation.item_trait]
    is_noncentral = np.abs(expected) > 0.4
    np.testing.assert_array_equal(np.sign(actual[is_noncentral]), np.sign(expected[is_noncentral]))


def initialize_at_two_modes(monkeypatch, log_density_gap, search_counts):
    """Initialize four chains with a mocked search. The second mode negates every third location."""
    model = rs.FCRM()
    table, truth = model.simulate(persons=20, blocks=3, values={"location": 1.0}, seed=1)
    first = build_marginal_point(truth)
    second = first | {"location": first["location"] * np.resize([1, 1, -1], 9)}
    modes = list(map(LocalMode, [first, second], [0, -log_density_gap], search_counts, strict=True))
    monkeypatch.setattr(MultistartSearch, "find_modes", lambda self, progress: modes)
    program = model.build_stan_program(table)
    return program.initialize_chains(4, np.random.default_rng(0), NO_PROGRESS)


def test_unreplicated_mode_sets_convergence_issue(monkeypatch):
    report = initialize_at_two_modes(monkeypatch, 250, [1, 23]).report
    assert "Only 1 of 24 searches" in report.convergence_issues[0]
    assert "250.0 lower" in report.notes[0]


@pytest.mark.parametrize("log_density_gap, expected_count", [(1, 2), (50, 0)])
def test_chains_also_start_at_competing_mode(log_density_gap, expected_count, monkeypatch):
    initialization = initialize_at_two_modes(monkeypatch, log_density_gap, [3, 3])
    locations = [point["location_std"] for point in initialization.initial_values]
    assert sum(location[2] < location[1] for location in locations) == expected_count
    assert initialization.report.convergence_issues == []
