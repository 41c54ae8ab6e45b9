"""Differential statement functioning."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from raterstan.core.results import EstimationReport
from raterstan.inference.mcmc import MCMC

UTILITY = np.tile([-1, -0.3, 0.3, 1.0], 3)
TRAIT_DIFFERENCES = [0.6, 0, -0.6]


@dataclass(frozen=True)
class PosteriorStub:
    draws: dict
    issues: list
    seconds: float = 1.0
    report: EstimationReport | None = None

    def get_draws(self, name):
        return self.draws[name]

    def get_convergence_issues(self):
        return self.issues


def build_focal_values(effect):
    """Return the utilities plus the group differences in the traits, and `effect` on s06."""
    return UTILITY + effect * (np.arange(12) == 5) + np.repeat(TRAIT_DIFFERENCES, 4)


def simulate_groups(person_count, effect):
    """Return the data of the schools A and B, and the options that compare them."""
    simulations = [
        rs.RIM().simulate(
            persons=person_count, statements_per_trait=4, values={"utility": x}, seed=seed
        )
        for seed, x in enumerate([UTILITY, build_focal_values(effect)])
    ]
    data = pd.concat(
        simulation.data.assign(person=school + simulation.data["person"], school=school)
        for school, simulation in zip("AB", simulations, strict=True)
    )
    return data, simulations[0].options | {"groups": "school"}


def test_groups_are_fitted_with_consecutive_seeds_and_compared(monkeypatch):
    calls = []

    def sample_stub(self, data, seed, progress):
        calls.append((seed, data.sizes["persons"]))
        values = build_focal_values(0.8) if seed == 9 else UTILITY
        draws = np.random.default_rng(seed).normal(values, 0.02, (4, 100, 12))
        issues = ["R-hat is 2."] if seed == 9 else []
        return PosteriorStub({"utility": draws, "trait_mean": np.zeros((4, 100, 3))}, issues)

    monkeypatch.setattr(MCMC, "estimate_parameters", sample_stub)
    table, options = simulate_groups(10, 0)
    data = rs.RIM().prepare(table, **options)
    result = rs.RIM.estimators["mcmc"]().estimate_parameters(data, 7, None)
    assert calls == [(7, 20), (8, 10), (9, 10)]
    assert result.seconds == 3
    assert result.report.convergence_issues == ["Group B: R-hat is 2."]
    assert "1 of 12 comparisons" in result.report.notes[0]
    functioning, means = (result.report.tables[x].loc["B"] for x in ["functioning", "group_means"])
    assert list(functioning.index[functioning["flagged"]]) == ["s06"]
    np.testing.assert_allclose(functioning["difference"], 0.8 * (np.arange(12) == 5), atol=0.03)
    np.testing.assert_allclose(means["difference"], TRAIT_DIFFERENCES, atol=0.03)


def test_person_without_group_is_excluded_from_groups_only():
    table, options = simulate_groups(11, 0)
    table["school"] = table["school"].mask(table["person"] == "Bp01")
    data = rs.RIM().prepare(table, **options)
    assert [x.sizes["persons"] for x in [data, *data.groups.values()]] == [22, 11, 10]
    assert data.notes[-1].startswith("1 person has no group")


def test_design_error_names_its_group():
    table, options = simulate_groups(10, 0)
    with pytest.raises(rs.DataError, match="Group B: The data have 9 persons"):
        rs.RIM().prepare(table[table["person"] != "Bp01"], **options)


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "expected"), [(0, []), (0.8, ["s06"])])
def test_only_statement_with_simulated_effect_is_flagged(effect, expected):
    data, options = simulate_groups(250, effect)
    fit = rs.RIM().fit(data, **options, seed=1, progress=False)
    table, means = fit.table("functioning").loc["B"], fit.table("group_means").loc["B"]
    assert list(table.index[table["flagged"]]) == expected
    assert table.loc["s06", "difference"] == pytest.approx(effect, abs=0.25)
    np.testing.assert_allclose(means["difference"], TRAIT_DIFFERENCES, atol=0.3)
