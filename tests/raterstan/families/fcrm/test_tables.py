"""The tables of ideal-point fits, and their notes."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs


def test_keying_sets_direction(fit, simulated_rankings):
    assert fit.table("traits")["direction"].eq("keyed").all()
    estimate = fit.estimates("trait", mixing=False)["estimate"]
    assert estimate.unstack().corrwith(simulated_rankings.truth["trait"].unstack()).min() > 0.8


def test_reliability_matches_squared_correlation_with_truth(fit, simulated_rankings):
    estimate = fit.estimates("trait", mixing=False)["estimate"].unstack()
    r_squared = estimate.corrwith(simulated_rankings.truth["trait"].unstack()) ** 2
    np.testing.assert_allclose(fit.table("traits")["reliability"], r_squared, atol=0.06)


def test_raters_table_has_counts_and_recovered_leniencies(fit, simulated_rankings):
    raters = fit.table("raters")
    assert raters[["persons", "rankings"]].to_numpy().tolist() == [[150, 1200]] * 3
    assert (
        (raters["leniency"] - simulated_rankings.truth["leniency"]).abs() < 4 * raters["sd"]
    ).all()
    assert raters["note"].eq("").all()


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_unidentified_parameters_and_assumed_direction_are_flagged():
    """With one trait and no discriminations, latitude and leniency cancel within every block."""
    model = rs.model("1P-FCRM-L", priors={"leniency": "normal(0, 0.3)"})
    data = model.simulate(persons=60, raters=2, traits=1, blocks=3, seed=1).data
    fit = model.fit(data, seed=1, max_draws=400, progress=False)
    assert fit.table("raters")["note"].eq("leniency: prior only").all()
    traits = fit.table("traits")
    assert traits[["direction", "note"]].to_numpy().tolist() == [
        ["assumed", "latitude: prior only"]
    ]
    assert "assumed" in str(fit)
    assert fit.table("items")["note"].eq("").all()
    assert fit.estimates("location")["estimate"].mean() > 0


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_canceled_leniency_and_direction_from_tasks_are_flagged():
    model = rs.model("1P-MF-FCRM-L")
    location = [[1.5, 0.5, -1, 2]] * 2 + [[-1.5, -0.5, 0.5, -1]]
    values = {"location": location, "task_difficulty": [-1, 1]}
    data = model.simulate(persons=60, raters=2, tasks=2, blocks=4, values=values, seed=1).data
    pairs = data[(data["rater"] == "r1") & data["item"].isin(["d1s1", "d1s2"])]
    pairs = pairs.assign(rater="r3", block="pair", rank=np.resize([1, 2], len(pairs)))
    fit = model.fit(pd.concat([data, pairs]), seed=1, draws=100, max_draws=100, progress=False)
    assert fit.table("raters")["note"]["r3"] == "leniency: prior only"
    assert "The leniency of r3 is not identified" in " ".join(fit.remarks)
    assert fit.table("traits")["direction"].tolist() == ["assumed", "assumed", "from tasks"]
