"""DIC, LOO, the predictive check and the export to ArviZ, on a shared ranking fit."""

import arviz
import numpy as np
import pytest

import raterstan as rs
from factories import get_estimates
from textbook import fcrm as textbook


def test_dic_components_match_the_textbook_deviance(fit, simulated_rankings):
    dic = fit.dic()
    means = get_estimates(fit)
    at_means = -2 * textbook.compute_log_likelihoods(simulated_rankings.data, means).sum()
    deviance = -2 * fit.to_arviz()["log_likelihood"]["response"].to_numpy().sum(axis=2, dtype=float)
    assert dic.mean_deviance - dic.pd_parameters == pytest.approx(at_means, abs=0.01)
    assert dic.mean_deviance == pytest.approx(deviance.mean(), abs=2)
    assert dic.pv == pytest.approx(deviance.var() / 2, rel=0.1)
    assert dic.pd == pytest.approx(fit.loo().p_loo, rel=0.1)
    assert dic.value == dic.mean_deviance + dic.pd
    assert "given the person's traits" in str(dic)


def test_loo_is_close_to_unsmoothed_importance_sampling(fit):
    table = fit.to_arviz()["log_likelihood"]["response"].to_numpy().astype(float)
    unsmoothed_elpd = -np.log(np.exp(-table).mean(axis=(0, 1)))
    loo = fit.loo()
    assert np.abs(loo.pointwise["elpd"] - unsmoothed_elpd).mean() < 0.02
    assert loo.value == pytest.approx(unsmoothed_elpd.sum(), abs=0.03 * loo.p_loo)
    assert loo.se == pytest.approx(unsmoothed_elpd.std() * np.sqrt(len(unsmoothed_elpd)), rel=0.02)
    assert loo.pointwise.index.names == ["person", "rater", "block"]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_reproduces_summary_and_loo_from_the_export(fit):
    tree = fit.to_arviz()
    summary = arviz.summary(tree, var_names=["leniency"], round_to="none")
    assert summary.loc["leniency[r3]", "mean"] == pytest.approx(
        fit.table("raters")["leniency"]["r3"]
    )
    assert tree["posterior"]["trait"].dims == ("chain", "draw", "person", "trait_name")
    assert arviz.loo(tree).elpd == pytest.approx(fit.loo().value, abs=5)


def test_predictive_check_passes_under_the_generating_model(fit):
    ppp = fit.ppp()
    assert 0.05 < ppp.value < 0.95
    assert (len(ppp.by("block")), list(ppp.by("rater").index)) == (8, ["r1", "r2", "r3"])
    assert ppp.by("rater")["observed"].sum() == pytest.approx(ppp.observed)
    assert ppp.replicated == pytest.approx(8 * 3 * 5, rel=0.1)  # the degrees of freedom
    assert ppp.counts["observed"].sum() == 3600


def test_predictive_check_fails_when_leniency_is_omitted(fit_without_leniency):
    ppp = fit_without_leniency.ppp()
    assert max(ppp.value, *ppp.by("rater")["ppp"][["r1", "r3"]]) < 0.01


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_predictive_check_detects_a_rater_who_reverses_one_block(simulated_rankings):
    data = simulated_rankings.data.copy()
    is_reversed = (data["rater"] == "r2") & (data["block"] == "b3")
    data.loc[is_reversed, "rank"] = 4 - data["rank"]
    ppp = rs.FCRM().fit(data, seed=1, max_draws=400, progress=False).ppp()
    assert ppp.value < 0.01
    assert ppp.by("rater")["observed"].idxmax() == "r2"
