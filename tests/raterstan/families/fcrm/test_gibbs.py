"""The Gibbs updates of the persons' traits, against the textbook density."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raterstan as rs
from factories import simulate_unbalanced_rankings
from raterstan.families.fcrm.estimators import gibbs
from raterstan.families.fcrm.estimators.gibbs import GRID, GRID_STEP, TraitGibbsSampler
from textbook import fcrm as textbook


def test_update_samples_bimodal_posterior():
    """All persons rank the central statements last, so each has a mode in both tails."""
    person_count, model = 2000, rs.model("1P-FCRM")
    values = {"location": [0.2, 2.5, 0.2, -2.5] * 2, "trait_sd": 1.5}
    table, truth = model.simulate(
        persons=person_count, traits=1, blocks=4, block_size=2, values=values, seed=1
    )
    table["rank"] = np.tile([2, 1], len(table) // 2)
    data = model.prepare(table)
    point, rng = data.build_point(truth), np.random.default_rng(1)
    # An update keeps each trait's remainder on the grid, whose posterior is close to uniform.
    point["trait"] = 2 + 1.5 * GRID_STEP * rng.random((person_count, 1))
    sampler = TraitGibbsSampler(data, np.ones((person_count, 1), bool))
    point, is_bimodal = sampler.resample_traits(point, rng)
    assert is_bimodal.all()

    # The reference density: one person with those rankings at each grid point
    grid, persons = np.linspace(-8, 8, 801), table["person"].unique()[:801]
    trait = pd.Series(grid, pd.MultiIndex.from_product([persons, ["trait1"]]))
    terms = textbook.compute_log_likelihoods(table[: 8 * len(grid)], truth | {"trait": trait})
    likelihood = np.exp(terms.groupby("person").sum().to_numpy())
    cdf = np.cumsum(likelihood * stats.norm.pdf(grid, scale=1.5))
    assert cdf[400] > cdf[-1] / 2  # most of the mass is in the mode opposite the initial values
    result = stats.kstest(
        point["trait"].ravel(), lambda x: np.interp(x, grid + 0.01, cdf / cdf[-1])
    )
    assert result.pvalue > 0.001


@pytest.mark.parametrize("name", ["2P-MF-FCRM-RL", "1P-FCRM-L", "2PL-MF-RANK"])
def test_conditional_density_matches_joint_density(name, monkeypatch):
    monkeypatch.setattr(gibbs, "MAX_TABLE_SIZE", 1000)  # so that the grid is split
    model = rs.model(name)
    table, truth = simulate_unbalanced_rankings(model)
    data = model.prepare(table)
    is_selected = np.zeros((10, 3), bool)
    is_selected[[1, 4, 7], 1] = True
    (conditional,) = TraitGibbsSampler(data, is_selected).conditionals
    log_density = conditional.compute_log_density(data.build_point(truth), np.tile(GRID, (3, 1)))

    def compute_joint_density(theta):
        values = truth | {"trait": truth["trait"].copy()}
        values["trait"]["p05", "trait2"] = theta
        return textbook.compute_log_likelihoods(table, values).sum() + textbook.compute_log_prior(
            values, {}
        )

    expected = [compute_joint_density(theta) for theta in GRID[[3, 12, 20]]]
    np.testing.assert_allclose(np.diff(log_density[1, [3, 12, 20]]), np.diff(expected), atol=1e-3)


def test_only_selected_traits_within_grid_are_updated():
    model = rs.model("2P-FCRM")
    table, truth = model.simulate(persons=10, blocks=2, seed=1)
    data, rng = model.prepare(table), np.random.default_rng(1)
    point, is_selected = data.build_point(truth), np.arange(30).reshape(10, 3) % 4 == 0
    point["trait"] = point["trait"].copy()
    point["trait"][0, 0] = 5.0
    sampler = TraitGibbsSampler(data, is_selected)
    draws = np.array([sampler.resample_traits(point, rng)[0]["trait"] for _ in range(20)])
    is_selected[0, 0] = False
    np.testing.assert_array_equal((np.abs(draws - point["trait"]) > 1e-9).any(axis=0), is_selected)
