"""Ideal-point fits to data whose statements lie outside the range of the persons."""

import pytest

import raterstan as rs
from raterstan.families.fcrm.estimators import initialization

pytestmark = pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
MODEL = rs.model("2P-FCRM")


@pytest.fixture(autouse=True)
def early_stop_at_any_size(monkeypatch):
    monkeypatch.setattr(initialization, "MIN_EARLY_STOP_ENTRY_COUNT", 0)


def fit_short_chains(generating_model):
    """50 draws are too few to converge, and project more than half of max_draws."""
    data = generating_model.simulate(persons=300, blocks=9, seed=1).data
    return MODEL.fit(data, seed=1, draws=50, max_draws=100, progress=False)


def test_dominance_data_stop_at_first_check_and_recommend_dominance_model():
    fit = fit_short_chains(rs.model("2PL-RANK"))
    ess = fit.state.posterior.convergence.table["ess_bulk"].loc[["location", "latitude"]]
    label = ess.idxmin()[1]
    trait = fit.table("items")["trait"].get(label, label)
    assert fit.state.posterior.convergence.draw_count == 50
    assert f"of {trait} have the lowest ESS. The statements lie outside" in fit.doubts[-1]
    assert "Fit 2PL-RANK" in fit.doubts[-1]


def test_ideal_point_data_continue_to_max_draws():
    fit = fit_short_chains(MODEL)
    assert (fit.converged, fit.state.posterior.convergence.draw_count) == (False, 100)
    assert "2PL-RANK" not in str(fit)
