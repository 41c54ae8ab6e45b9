"""The bootstrap tests of rater fit for a JML fit."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import fit_by_jml, get_estimates, read_reference_ratings, simulate_ratings
from raterstan.families.mfrm.analysis.fitted_values import get_calibration
from raterstan.families.mfrm.analysis.rater_fit import joint_bootstrap
from raterstan.families.mfrm.analysis.rater_fit.bootstrap_distribution import BootstrapDistribution
from raterstan.families.mfrm.analysis.rater_fit.joint_bootstrap import JointBootstrap
from raterstan.families.mfrm.analysis.rater_fit.statistics import MeanSquares
from raterstan.families.mfrm.likelihood.dense_layout import DenseLayout
from textbook import mfrm as textbook

MODEL = rs.MFRM()
RING = {"raters_per_person": 2}


def fit_simulated(seed, **design):
    return fit_by_jml(MODEL, MODEL.simulate(seed=seed, **design).data, seed=seed)


def compute_mean_rates(method, dataset_count, **design):
    """Return each column's mean for the raters who fit, and for those who do not."""
    tables = [fit_simulated(seed, **design).rater_fit(method) for seed in range(dataset_count)]
    table = pd.concat(tables).astype(float)
    is_misfitting = table.index <= f"r{design.get('misfitting', 0):02}"
    return table[~is_misfitting].mean(), table[is_misfitting].mean()


def iterate_refits(fit):
    """Yield a few replicates' infit and outfit, from the bootstrap and from separate fits."""
    bootstrap, design = (
        JointBootstrap(get_calibration(fit.state), MeanSquares),
        get_calibration(fit.state).design,
    )
    step = bootstrap.draw_steps(4, np.random.default_rng(1))
    statistics = bootstrap.refit(step).statistics
    scores = (
        step[:, design.person, design.cell] if isinstance(bootstrap.layout, DenseLayout) else step.T
    )
    for replicate, score in enumerate(scores):
        data = fit.state.data.ratings.build_index().to_frame(index=False).assign(score=score)
        yield (
            statistics[..., replicate].T,
            fit_by_jml(MODEL, data).table("raters")[["infit", "outfit"]],
        )


@pytest.mark.parametrize(
    "design", [{}, RING, {"raters": 3, "items": 2}], ids=["grid", "ring", "extremes"]
)
def test_replicates_get_the_statistics_of_a_full_fit(design):
    for batched, full in iterate_refits(fit_simulated(1, **design)):
        np.testing.assert_allclose(batched, full, rtol=0.005)


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_replicates_of_a_fit_with_no_maximum_get_the_infit_of_a_full_fit():
    fit = fit_simulated(1, **RING, raters=60, persons=600, items=1)
    assert not fit.converged
    for batched, full in iterate_refits(fit):
        assert (full["infit"] - batched[:, 0]).abs().max() < 0.1
    assert "initial fit reached no maximum" in " ".join(str(fit.rater_fit("traditional")).split())


def test_replicates_follow_the_fitted_probabilities():
    fit = fit_by_jml(
        MODEL, data := simulate_ratings(persons=10).sort_values(["person", "rater", "item"])
    )
    bootstrap, design = (
        JointBootstrap(get_calibration(fit.state), MeanSquares),
        get_calibration(fit.state).design,
    )
    step = bootstrap.draw_steps(4000, np.random.default_rng(1))[:, design.person, design.cell]
    expected = pd.DataFrame(list(textbook.compute_terms(data, get_estimates(fit))["p"]))
    shares = np.array([(step == score).mean(axis=0) for score in expected.columns])
    np.testing.assert_allclose(shares.T, expected, atol=4.5 * np.sqrt(0.25 / 4000))


def test_replicates_beyond_the_dense_range_are_refitted_sparsely():
    data = read_reference_ratings("ratings_guilford")[0].query("rater != 'Brahe'")
    fit = fit_by_jml(rs.MFRM("partial_credit"), data)
    bootstrap = JointBootstrap(get_calibration(fit.state), MeanSquares)
    statistics = bootstrap.run(100, np.random.default_rng(1), lambda count: None).statistics
    assert "_sparse_refitter" in vars(bootstrap) and np.nanmax(statistics[0]) < 5


def test_the_iterative_method_shows_both_steps():
    data = MODEL.simulate(seed=1, values={"slope": [0.2] + [1] * 14}).data
    fit = fit_by_jml(MODEL, data, seed=1)
    table = fit.rater_fit()
    is_removed = table["removed"]
    assert (
        is_removed["r01"] and table.loc["r01", "flagged"] and table.loc["r01", "p_adjusted"] < 0.01
    )
    assert is_removed.equals(
        (table["step1_infit"] > table["step1_infit_upper"])
        | (table["step1_outfit"] > table["step1_outfit_upper"])
    )
    np.testing.assert_allclose(table["step1_infit"], fit.table("raters")["infit"])
    reduced = fit_by_jml(MODEL, data[~data["rater"].map(is_removed)]).table("raters")
    np.testing.assert_allclose(table["step2_outfit"][~is_removed], reduced["outfit"], rtol=1e-6)
    assert table["step2_infit"][is_removed].isna().all()
    assert table["infit"].equals(table["step2_infit"].fillna(table["step1_infit"]))
    assert table["infit_flagged"][~is_removed].equals(table["infit_p"][~is_removed] <= 0.05)
    assert "raters fit the model, about 1." in str(table).replace("\n", " ")


def test_traditional_method_equals_the_first_iterative_step():
    fit = fit_simulated(1, misfitting=2)
    table, iterative = fit.rater_fit("traditional"), fit.rater_fit()
    for name in ["infit", "outfit"]:
        value, lower, upper = (iterative[f"step1_{name}{x}"] for x in ["", "_lower", "_upper"])
        assert table[f"{name}_flagged"].equals((value < lower) | (value > upper))
    assert table["flagged"].sum() > iterative["flagged"].sum()


def test_false_positive_rates_match_the_published_table_3():
    """With 520 raters who fit, the SE is about 0.01 for the final rate and 0.03 for step 1's."""
    tables = pd.concat(fit_simulated(seed, misfitting=2).rater_fit() for seed in range(40))
    for name in ["infit", "outfit"]:
        value, lower, upper = (tables[f"step1_{name}{x}"] for x in ["", "_lower", "_upper"])
        tables[f"step1_{name}_flagged"] = (value < lower) | (value > upper)
    is_misfitting = tables.index <= "r02"
    iterative, power = tables[~is_misfitting].mean(), tables[is_misfitting].mean()
    for flag, published in {"infit_flagged": (0.06, 0.81), "outfit_flagged": (0.05, 0.91)}.items():
        assert iterative[flag] == pytest.approx(published[0], abs=0.03)
        assert iterative[f"step1_{flag}"] == pytest.approx(published[1], abs=0.1)
        assert power[flag] == 1
    assert iterative["flagged"] == pytest.approx(iterative["chance"], abs=0.035)


@pytest.mark.slow
@pytest.mark.extended
def test_the_slope_test_has_more_power_on_a_ring_and_keeps_its_level():
    slope, slope_power = compute_mean_rates("slope", 100, **RING, misfitting=2, misfit="weak")
    _, power = compute_mean_rates("iterative", 100, **RING, misfitting=2, misfit="weak")
    assert slope["flagged"] < 0.07 and slope_power["flagged"] > power["flagged"] + 0.1
    single, _ = compute_mean_rates("slope", 60, raters_per_person=3, items=1, persons=300)
    assert single["flagged"] < 0.07


def test_the_slope_statistic_is_the_score_test():
    data = simulate_ratings(
        persons=60,
        raters=6,
        raters_per_person=2,
        items=5,
        values={"slope": [0.05] + [1] * 5, "ability": np.linspace(-1, 1, 60)},
    )
    fit = fit_by_jml(MODEL, data, seed=1)
    table = fit.rater_fit("slope")
    first = table["removal"].replace(0, np.inf).idxmin()
    assert table.loc[first, "z"] == pytest.approx(
        textbook.compute_slope_z(textbook.compute_terms(data, get_estimates(fit)), first), rel=1e-5
    )
    assert table["flagged"].equals(table["z"] > table["z_upper"])


def test_step_two_accepts_a_disconnected_design():
    slope = [0.0 if rater in (0, 7) else 1 for rater in range(15)]
    table = fit_simulated(1, **RING, persons=600, values={"slope": slope}).rater_fit()
    assert table["removed"][["r01", "r08"]].all()
    assert table[["infit", "infit_lower", "outfit_upper"]].notna().all(axis=None)
    assert "subsets that share no person" in " ".join(table.attrs["notes"])


def test_the_rule_of_thumb_uses_its_limits_and_counts_its_false_flags():
    table = fit_simulated(1, **RING).rater_fit("rule_of_thumb", limits=(0.7, 1.3))
    is_outside = (table[["infit", "outfit"]] - 1).abs() > 0.3
    assert table["flagged"].equals(is_outside.any(axis=1))
    assert table.attrs["expected_false_flags"] > 2


def test_result_depends_on_the_seed_but_not_the_thread_count(monkeypatch):
    first = fit_simulated(1).rater_fit(seed=5)
    monkeypatch.setattr(joint_bootstrap, "get_thread_count", lambda: 1)
    pd.testing.assert_frame_equal(fit_simulated(1).rater_fit(seed=5), first, check_exact=True)
    assert not fit_simulated(1).rater_fit(seed=6).equals(first)


def test_p_values_are_uniform_when_the_data_are_one_more_replicate():
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(2000, 2, 6, 40)) * np.arange(1, 7)[:, np.newaxis]
    results = [(BootstrapDistribution(x[..., 1:]), x[..., 0]) for x in draws]
    two_sided = np.array([reference.compute_two_sided_p(x) for reference, x in results])
    adjusted = np.array([reference.compute_adjusted_p(x).min() for reference, x in results])
    assert (two_sided <= 0.05).mean() == pytest.approx(0.05, abs=0.005)
    assert (adjusted <= 0.05).mean() == pytest.approx(0.05, abs=0.015)
    reference, _ = results[0]
    np.testing.assert_allclose(
        reference.compute_limits(0.025, True),
        np.quantile(reference.replicates, [0.025, 0.975], axis=-1),
    )


@pytest.mark.parametrize(
    "options", [{"method": "best"}, {"replicates": 10}, {"level": 5}, {"limits": 1.2}, {"seed": -1}]
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(rs.DataError, match=next(iter(options))):
        fit_by_jml(MODEL, simulate_ratings()).rater_fit(**options)
