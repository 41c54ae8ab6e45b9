"""The bounded maximum likelihood estimator."""

import numpy as np
import pytest

import raterstan as rs
from factories import get_error_message, get_estimates, list_model_names
from textbook import cct as textbook

DATA = rs.model("CCT-IEMultip+x").simulate(seed=1).data


@pytest.mark.parametrize("name", list_model_names("cct"))
def test_estimates_are_stationary_point_of_textbook_likelihood(name):
    model = rs.model(name)
    fit = model.fit(DATA, method="ml")
    estimates = get_estimates(fit)

    def compute_log_likelihood(values):
        return textbook.compute_log_likelihood(DATA, estimates | values, model.easiness)

    assert fit.aic().log_likelihood == pytest.approx(compute_log_likelihood({}))
    values, rng = dict(estimates), np.random.default_rng(1)
    if model.easiness == "additive" and values["easiness"].min() < 1e-6:  # at the lower bound
        del values["easiness"], values["competence"]
    derivatives = textbook.compute_directional_derivatives(compute_log_likelihood, values, rng)
    assert np.abs(derivatives).max() < 2e-3


def test_active_bound_depends_on_score_unit():
    data, model = DATA.assign(score=DATA["score"] / 100), rs.CCT(bias=None)
    fit = model.fit(data, method="ml")
    assert fit.table("summary")["pmax"].item() == 1
    assert "bound is active" in " ".join(fit.remarks)
    expected = data.groupby("person")["score"].mean()
    np.testing.assert_allclose(get_estimates(fit)["consensus"], expected)
    assert model.fit(data, method="ml", bound=1e6).table("summary")["pmax"].item() == 0


def test_dominant_rater_sets_convergence_issue():
    data = rs.CCT().simulate(raters=3, seed=1).data
    with pytest.warns(rs.ConvergenceWarning, match="collapsed onto 1 rater"):
        assert not rs.CCT().fit(data, method="ml").converged
    assert rs.CCT().fit(data).table("raters")["weight"].max() < 0.6


@pytest.mark.parametrize(
    ("name", "fix", "fixed_names"),
    [
        ("CCT-Basic+", [1, 0, 0, 0], ["consensus"]),
        ("CCT-Basic+", {"shift": "partial"}, ["shift"]),
        ("CCT-Basicx", {"consensus": "partial"}, ["consensus"]),
        ("CCT-Basic+x", [1, 0, 0, 1], ["consensus", "scale"]),
        ("CCT-Basic+x", [1, 0, 0, 0], ["consensus"]),
        ("CCT-IEMultip+", [1, 1, 0, 0], ["consensus", "competence"]),
    ],
)
def test_partial_fix_sets_one_element_and_preserves_likelihood(name, fix, fixed_names):
    model = rs.model(name)
    free_fit, fixed_fit = (model.fit(DATA, method="ml", fix=option) for option in [None, fix])
    assert fixed_fit.aic().log_likelihood == pytest.approx(free_fit.aic().log_likelihood, abs=1e-5)
    restricted_fit = rs.CCT(model.easiness, None).fit(DATA, method="ml")
    expected = get_estimates(restricted_fit) | {"shift": 0, "scale": 1}
    for parameter in fixed_names:
        assert ((get_estimates(fixed_fit)[parameter] - expected[parameter]).abs() < 1e-9).sum() == 1


def test_full_fix_makes_shifts_equal_mean_residuals():
    actual = get_estimates(rs.CCT().fit(DATA, method="ml", fix=[-1, -1, 0, 0]))
    restricted = get_estimates(rs.CCT(bias=None).fit(DATA, method="ml"))
    for name in ["consensus", "competence"]:
        np.testing.assert_allclose(actual[name], restricted[name])
    residual = DATA["score"] - DATA["person"].map(restricted["consensus"])
    np.testing.assert_allclose(actual["shift"], residual.groupby(DATA["rater"]).mean(), atol=1e-6)


@pytest.mark.parametrize("method", ["regularized", "mcmc"])
@pytest.mark.parametrize("options", [{"bound": 3}, {"fix": [1, 0, 0, 0]}], ids=["bound", "fix"])
def test_other_methods_reject_ml_options(method, options):
    assert "method='ml'" in get_error_message(DATA, rs.CCT(), method=method, **options)


@pytest.mark.parametrize(
    ("query", "options", "phrase"),
    [
        ("index >= 0", {"fix": [2, 0]}, "vector"),
        ("rater < 'r03'", {}, "two raters"),
        ("rater > 'r01' or person == 'p01'", {}, "1 rater has fewer: r01"),
        ("(rater < 'r08') == (person < 'p25')", {"random_assignment": True}, "2 unlinked subsets"),
    ],
)
def test_invalid_fix_or_unidentified_design_is_rejected(query, options, phrase):
    assert phrase in get_error_message(DATA.query(query), rs.CCT(), method="ml", **options)
