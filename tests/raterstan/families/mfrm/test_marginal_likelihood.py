"""The numerical methods of marginal maximum likelihood, against their definitions."""

import numpy as np
import pytest

import raterstan as rs
from exam_designs import Exam
from factories import get_estimates, simulate_ratings
from raterstan.families.mfrm.analysis.fitted_values import get_marginal_fit
from raterstan.families.mfrm.estimators import newton
from raterstan.families.mfrm.likelihood import quadrature
from textbook import mfrm as textbook

MODEL = rs.MFRM()
MODELS = {
    "rating": MODEL,
    "partial credit": rs.MFRM("partial_credit"),
    "further facet": rs.MFRM(facets=["task"]),
}


def make_sparse_ratings(model=MODEL, **design):
    values = {"ability": np.linspace(-2, 2, design.setdefault("persons", 24))}
    return simulate_ratings(model, levels=2, values=values, **design).sample(
        frac=0.6, random_state=1
    )


@pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
def test_likelihood_and_abilities_match_numerical_integration(model):
    data = make_sparse_ratings(model, persons=16)
    fit = model.fit(data, random_assignment=True)
    values, log_likelihood = get_estimates(fit), 0
    mean, sd = values["ability_mean"].item(), values["ability_sd"].item()
    for person, rows in data.groupby("person"):
        grid, density = textbook.compute_posterior(rows, values, mean, sd)
        log_likelihood += np.log(np.trapezoid(density, grid))
        assert values["ability"][person] == pytest.approx(
            np.average(grid, weights=density), abs=1e-4
        )
        posterior_sd = np.cov(grid, aweights=density, ddof=0) ** 0.5
        assert fit.estimates("ability").loc[person, "sd"] > posterior_sd
    assert fit.aic().log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    assert fit.bic().value - fit.aic().value == pytest.approx(
        fit.aic().parameters * (np.log(16) - 2)
    )


@pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
@pytest.mark.parametrize(
    "anchors", [None, {"person": {"p01": -1, "p20": 1}}], ids=["free", "anchored"]
)
def test_gradient_and_information_match_finite_differences(model, anchors):
    fit = model.fit(make_sparse_ratings(model), anchors=anchors)
    fit = get_marginal_fit(fit.state)
    objective, rng = fit.model, np.random.default_rng(1)
    point = fit.parameters + rng.normal(0, 0.1, objective.size)
    steps = 1e-3 * np.eye(objective.size)
    above, below = ([objective.evaluate(point + sign * x) for x in steps] for sign in [1, -1])
    gradient, hessian = (
        np.array(
            [(high[index] - low[index]) / 2e-3 for high, low in zip(above, below, strict=True)]
        )
        for index in [0, 1]
    )
    np.testing.assert_allclose(objective.evaluate(point)[1], gradient, atol=2e-3)
    np.testing.assert_allclose(objective.compute_information(point), -hessian, atol=5e-3)


def test_quadrature_grids_adapt_to_the_rating_count(monkeypatch):
    """Ten scripts are scored by every rater."""
    data, _ = Exam(200, rater_count=60, panel_size=60, item_count=4).simulate(1)
    position = data.groupby("person").cumcount()
    data = data[(data["person"] < "p000010") | (position < 4)]
    fit = MODEL.fit(data)
    blocks = get_marginal_fit(fit.state).model.quadrature.blocks
    spacings = [np.diff(block.nodes)[0] for block in blocks]
    assert max(spacings) > 4 * min(spacings)
    monkeypatch.setattr(quadrature, "TARGET_SPACING", 0.3)
    monkeypatch.setattr(quadrature, "MAX_SPACING", 0.4)
    monkeypatch.setattr(quadrature, "MAX_BLOCK_SIZE", 2000)
    for name, expected in get_estimates(MODEL.fit(data)).items():
        np.testing.assert_allclose(get_estimates(fit)[name], expected, atol=1e-4)


def test_conjugate_gradients_reach_the_same_maximum(monkeypatch):
    data, _ = Exam(1500, rater_count=150, item_count=2, centers=True).simulate(1)
    expected = MODEL.fit(data)
    monkeypatch.setattr(newton, "build_solver", newton.ConjugateGradients)
    for name, values in get_estimates(MODEL.fit(data)).items():
        np.testing.assert_allclose(values, get_estimates(expected)[name], atol=1e-4)


def test_new_persons_get_the_fitted_persons_scores_and_fair_averages():
    fit = MODEL.fit(data := make_sparse_ratings(persons=60))
    scores = fit.score(data)
    np.testing.assert_allclose(scores.iloc[:, :4], fit.estimates("ability"), atol=1e-4)
    np.testing.assert_allclose(
        scores["fair_average"], fit.table("persons")["fair_average"], atol=1e-4
    )
