"""Complete fits, against generating values and other programs' results."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_reference_directory, read_reference_truth
from raterstan.evaluation import loo

STRUCTURAL_PARAMETERS = ["utility", "trait_mean", "covariance"]


def fit_simulation(simulation, data=None, **options):
    data = simulation.data if data is None else data
    return rs.RIM().fit(data, **simulation.options | options, seed=1, progress=False)


def fit_reference_data(name, **options):
    directory = get_reference_directory(name)
    data, key = rs.read(directory / "pairs.csv"), rs.read(directory / "statements.csv")
    return rs.RIM().fit(data, statements=key, seed=1, progress=False, **options)


def read_reference_results(name):
    return json.loads((get_reference_directory(name) / "reference.json").read_text())["references"]


def compute_coverage(fit, truth, name):
    table = fit.estimates(name, mixing=False)
    return truth[name].reindex(table.index).between(table["lower"], table["upper"]).mean()


@pytest.fixture(scope="module")
def simulation():
    values = {"trait_mean": [0.5, 0, -0.5]}
    return rs.RIM().simulate(persons=150, statements_per_trait=3, values=values, seed=1)


@pytest.fixture(scope="module")
def fit(simulation):
    return fit_simulation(simulation)


@pytest.fixture(scope="module")
def unlinked_fit():
    simulation = rs.RIM().simulate(persons=30, linking="none", seed=1)
    with pytest.warns(rs.ConvergenceWarning):
        return fit_simulation(simulation, draws=50, max_draws=50)


def test_draws_satisfy_sum_to_zero_constraints(fit):
    np.testing.assert_allclose(fit.draws("trait").sum(axis=-1), 0, atol=1e-5)
    np.testing.assert_allclose(fit.draws("covariance").sum(axis=-1), 0, atol=1e-9)
    np.testing.assert_allclose(fit.draws("utility").reshape(-1, 3).sum(axis=-1), 0, atol=1e-9)


def test_generating_values_are_recovered(fit, simulation):
    assert fit.converged
    for name in STRUCTURAL_PARAMETERS:
        table = fit.estimates(name)
        assert ((table["estimate"] - simulation.truth[name]).abs() < 3.5 * table["sd"]).all()
    assert 0.91 < compute_coverage(fit, simulation.truth, "trait") < 0.99


def test_estimates_are_invariant_to_trait_order(fit, simulation):
    names = {"d1": "z", "d2": "a", "d3": "m"}
    reordered = fit_simulation(
        simulation, statements=simulation.options["statements"].replace(names)
    )
    for name in STRUCTURAL_PARAMETERS:
        expected, actual = fit.estimates(name).rename(index=names), reordered.estimates(name)
        mcse = np.sqrt(sum(x["sd"] ** 2 / x["ess_bulk"] for x in [expected, actual]))
        assert ((actual["estimate"] - expected["estimate"]).abs() / mcse < 4).all()


def test_person_tables_match_draws(fit):
    draws = fit.draws("trait")[:, :, 4].reshape(-1, 3)
    exceedance = fit.table("exceeds").loc[("p005", "d1"), "P(> d3)"]
    assert exceedance == pytest.approx((draws[:, 0] > draws[:, 2]).mean())
    differentiation = fit.table("differentiation").loc["p005", "differentiation"]
    assert differentiation == pytest.approx(draws.var(axis=1, ddof=1).mean(), rel=1e-4)


def test_reliability_matches_squared_correlation_with_generating_traits(fit, simulation):
    estimates = fit.estimates("trait", mixing=False)["estimate"].unstack()
    expected = estimates.corrwith(simulation.truth["trait"].unstack()) ** 2
    np.testing.assert_allclose(fit.table("traits")["reliability"], expected, atol=0.08)


def test_pair_table_counts_choices_of_first_statement(fit, simulation):
    data = simulation.data
    expected = (data["chosen"] == data["first"]).groupby([data["first"], data["second"]]).sum()
    assert fit.table("pairs")["observed"].to_dict() == expected.to_dict()


def test_report_contains_plots_citation_and_ipsativity_note(fit, tmp_path):
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert fit.plots() == ["profiles", "statements", "pairs", "patterns"]
    assert page.count("<img") == 4
    assert "Scores are ipsative" in page
    assert "Rasch ipsative model (RIM; Wang et al., 2017)" in page


def test_predictive_check_detects_misfitting_pair(fit, simulation):
    data = simulation.data.copy()
    mask = (data["first"] == "s1") & (data["second"] == "s4")
    data.loc[mask, "chosen"] = data["chosen"][mask].value_counts().idxmin()
    misfit = fit_simulation(simulation, data)
    assert fit.ppp().value > 0.05
    assert misfit.ppp().value < 0.01
    assert "outside" in misfit.table("pairs").loc[("s1", "s4"), "note"]


def test_selective_pareto_smoothing_matches_full_smoothing(fit, monkeypatch):
    actual = fit.loo()
    monkeypatch.setattr(loo, "MIN_SMOOTHED_COUNT", 10**6)
    expected = loo.compute_loo(replace(fit.state))  # the copy has an empty cache
    assert actual.pointwise["pareto_k"].isna().any()
    assert expected.pointwise["pareto_k"].notna().all()
    assert actual.value == pytest.approx(expected.value, abs=0.01 * expected.se)
    assert actual.unreliable == expected.unreliable


@pytest.mark.parametrize(("name", "missing"), [("pairs_german_parties", ()), ("pairs_cems", "tie")])
def test_single_trait_utilities_match_choix(name, missing):
    fit, expected = (
        fit_reference_data(name, missing=missing),
        read_reference_results(name)["luce_choix"],
    )
    assert fit.converged
    assert fit.state.data.sizes["choices"] == expected["n_used"]
    difference = fit.estimates("utility")["estimate"] - pd.Series(expected["utility"])
    assert (difference.abs() < 0.01).all()


def test_unlinked_form_marks_unidentified_parameters(unlinked_fit):
    assert unlinked_fit.table("statements")["note"].str.contains("not linked").all()
    assert "from_mean" in unlinked_fit.table("persons")
    assert any("9 separate scales" in note for note in unlinked_fit.remarks)


def test_scoring_rejects_pair_across_separate_scales(unlinked_fit):
    first, second = unlinked_fit.table("linking").drop_duplicates("scale").index[:2]
    data = pd.DataFrame({"person": ["new"], "first": first, "second": second, "chosen": first})
    with pytest.raises(rs.DataError, match=f"{first} vs {second} .* not on a common scale"):
        unlinked_fit.score(data)


@pytest.mark.slow
def test_most_least_blocks_recover_generating_values():
    simulation = rs.RIM().simulate(persons=300, traits=4, block_size=4, seed=1)
    rank = simulation.data["rank"]
    fit = fit_simulation(simulation, simulation.data.assign(rank=rank.where(rank.isin([1, 4]))))
    assert fit.converged
    assert 0.92 < compute_coverage(fit, simulation.truth, "trait") < 0.98
    assert compute_coverage(fit, simulation.truth, "utility") > 0.8


@pytest.mark.slow
def test_estimates_match_marginal_maximum_likelihood():
    fit = fit_reference_data("pairs_rim_sim")
    trait = fit.table("statements")["trait"]
    value = fit.draws("utility") + fit.draws("trait_mean")[..., pd.factorize(trait)[0]]
    value = (value - value.mean(axis=-1, keepdims=True)).reshape(-1, len(trait))
    covariance = fit.estimates("covariance")
    for name in ["rim_direct", "rim_tam_fine"]:
        expected = read_reference_results("pairs_rim_sim")[name]
        error = value.mean(axis=0) - pd.Series(expected["utility"])[trait.index]
        assert (error.abs() < 0.2 * value.std(axis=0)).all()
        # A variance's posterior mean exceeds its ML estimate by a relative O(1 / 500 persons).
        error = (covariance["estimate"] - pd.DataFrame(expected["covariance"]).stack()).dropna()
        assert len(error) >= 4
        assert (error.abs() < 0.25 * covariance["sd"][error.index]).all()


@pytest.mark.slow
@pytest.mark.extended
def test_twelve_traits_have_nominal_coverage():
    name = "pairs_rim_12_traits_sim"
    fit, truth = fit_reference_data(name), read_reference_truth(name)
    assert fit.converged
    assert 0.94 < compute_coverage(fit, truth, "trait") < 0.96
    assert compute_coverage(fit, truth, "utility") > 0.85
    assert fit.estimates("utility")["estimate"].corr(truth["utility"]) > 0.97
