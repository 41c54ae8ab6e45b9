"""2PL-RANK against generating values, and on designs that only partly identify it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raterstan as rs
from factories import get_reference_directory
from raterstan.families.fcrm.estimators import initialization

MODEL = rs.model("2PL-RANK")
SHORT_RUN = {"seed": 1, "draws": 100, "max_draws": 100, "progress": False}


def compute_coverage(fit, truth, name):
    table = fit.estimates(name, mixing=False)
    return truth[name].loc[table.index].between(table["lower"], table["upper"]).mean()


@pytest.fixture(scope="module")
def simulation():
    return MODEL.simulate(persons=300, blocks=12, keyed=True, seed=1)


@pytest.fixture(scope="module")
def dominance_fit(simulation):
    return MODEL.fit(simulation.data, seed=1, progress=False)


def test_generating_values_are_recovered(dominance_fit, simulation):
    assert (dominance_fit.converged, dominance_fit.cautions) == (True, [])
    for name in ["loading", "intercept", "correlation"]:
        table = dominance_fit.estimates(name)
        assert ((table["estimate"] - simulation.truth[name]).abs() <= 4 * table["sd"] + 1e-9).all()
        assert table["sd"].mean() < 0.25
    assert 0.92 < compute_coverage(dominance_fit, simulation.truth, "trait") < 0.98
    estimate = dominance_fit.estimates("trait", mixing=False)["estimate"].unstack()
    r_squared = estimate.corrwith(simulation.truth["trait"].unstack()) ** 2
    np.testing.assert_allclose(dominance_fit.table("traits")["reliability"], r_squared, atol=0.06)
    assert 0.05 < dominance_fit.ppp().value < 0.95


def test_intercepts_sum_to_zero_within_each_linked_set(dominance_fit, simulation):
    items = dominance_fit.table("items")
    block = simulation.data.groupby("item")["block"].first()
    assert items["set"].groupby(block).nunique().eq(1).all() and items["set"].nunique() == 12
    np.testing.assert_allclose(items["intercept"].groupby(block).sum(), 0, atol=1e-9)
    assert "12 sets" in " ".join(dominance_fit.remarks)


def test_scoring_reproduces_fitted_traits(dominance_fit, simulation):
    expected = dominance_fit.estimates("trait", mixing=False)
    actual = dominance_fit.score(simulation.data)
    assert np.sqrt(((actual["estimate"] - expected["estimate"]) ** 2).mean()) < 0.1
    assert actual["sd"].mean() == pytest.approx(expected["sd"].mean(), rel=0.1)


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_static_hmc_gives_one_result_for_any_core_count(monkeypatch):
    monkeypatch.setattr(initialization, "MIN_STATIC_DIMENSION", 0)
    data = MODEL.simulate(persons=40, blocks=6, seed=1).data
    serial, parallel = (MODEL.fit(data, cores=count, **SHORT_RUN) for count in [1, 4])
    assert "tree_depth" not in serial.to_arviz(log_likelihood=False)["sample_stats"]
    np.testing.assert_array_equal(serial.draws("loading"), parallel.draws("loading"))


def test_curves_are_logistic(dominance_fit):
    (panel,) = dominance_fit.plot("curves", items=["d2s03"]).axes
    theta, probability = panel.lines[0].get_data()
    loading, intercept = dominance_fit.table("items").loc["d2s03", ["loading", "intercept"]]
    np.testing.assert_allclose(probability, expit(loading * theta + intercept))


def test_comparison_prefers_generating_ideal_point_model(fit_without_leniency, simulated_rankings):
    dominance_fit = MODEL.fit(simulated_rankings.data, seed=1, progress=False)
    table = rs.compare([dominance_fit, fit_without_leniency])
    assert table.index.tolist() == ["2P-FCRM", "2PL-RANK"]
    assert table["elpd_diff"]["2PL-RANK"] < -4 * table["elpd_diff_se"]["2PL-RANK"]


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
@pytest.mark.parametrize("is_keyed", [True, False])
def test_all_positively_keyed_form_is_flagged_as_ipsative(is_keyed):
    values = {"loading": np.random.default_rng(1).uniform(0.8, 1.4, 30)}
    data = MODEL.simulate(persons=300, values=values, keyed=is_keyed, seed=1).data
    fit = MODEL.fit(data, **SHORT_RUN)
    assert "trait1, trait2, trait3 are nearly ipsative" in " ".join(fit.cautions)
    for name in ["traits", "correlations", "persons"]:
        assert fit.table(name)["note"].str.contains("ipsative").all()


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_loadings_of_single_trait_are_flagged_as_relative():
    data = MODEL.simulate(persons=60, traits=1, blocks=4, seed=1).data
    fit = MODEL.fit(data, **SHORT_RUN)
    assert fit.table("items")["note"].str.contains("only differences of loading").all()


@pytest.mark.slow
@pytest.mark.extended
def test_sparse_unbalanced_partial_design_with_skewed_traits_is_recovered():
    rng = np.random.default_rng(1)
    traits = (rng.gamma(6, size=(600, 4)) - 6) / np.sqrt(6)
    design = {"traits": 4, "blocks": 24, "block_size": [2, 4, 3, 5], "statements_per_trait": 9}
    data, truth = MODEL.simulate(
        persons=600, ranks="most_least", keyed=True, values={"trait": traits}, seed=1, **design
    )
    retention = pd.Series(rng.uniform(0.1, 0.7, 600), data["person"].unique())
    ranking = data.groupby(["person", "block"]).ngroup()
    data = data[rng.random(ranking.max() + 1)[ranking] < retention[data["person"]].to_numpy()]
    fit = MODEL.fit(data, seed=1, progress=False)
    assert fit.converged
    assert 0.92 < compute_coverage(fit, truth, "trait") < 0.98
    assert compute_coverage(fit, truth, "loading") > 0.83  # 30 of 36 has probability 0.01


@pytest.mark.slow
@pytest.mark.extended
def test_hexaco_sample_converges_and_loading_signs_match_key():
    directory = get_reference_directory("rankings_hexaco_triplets")
    data, key = rs.read(directory / "rankings.csv"), rs.read(directory / "statements.csv")
    data = data[data["person"].isin(data["person"].unique()[::4])]
    fit = MODEL.fit(data, seed=1, progress=False)
    assert fit.converged
    items = fit.table("items")
    agreement = np.sign(items["loading"]) * key.set_index("statement")["keying"]
    excludes_zero = items["lower"] * items["upper"] > 0
    assert excludes_zero.sum() >= 50
    assert agreement[excludes_zero].groupby(items["trait"]).nunique().eq(1).all()
