"""Scoring new persons, checked by scoring the fitted persons as if they were new."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import fit_small_dataset, get_person_parameter, simulate_ratings


def assert_scores_match_estimates(fit, data, rmse_ratio=0.15, sd_tolerance=0.12):
    expected, scores = fit.estimates(get_person_parameter(fit), mixing=False), fit.score(data)
    scale = expected["sd"].mean() if "attribute" not in expected.index.names else 0.1
    assert scores.index.equals(expected.index)
    assert np.sqrt(((scores["estimate"] - expected["estimate"]) ** 2).mean()) < rmse_ratio * scale
    if "pair_severity" in fit.parameters():
        # The fit's draws of a probability are given those severities, which scoring sums out.
        assert scores["sd"].mean() < expected["sd"].mean()
        return
    assert scores["sd"].mean() == pytest.approx(expected["sd"].mean(), rel=sd_tolerance)
    assert (scores["upper"] - scores["lower"]).mean() == pytest.approx(
        (expected["upper"] - expected["lower"]).mean(), rel=sd_tolerance
    )


@pytest.mark.parametrize(
    "case", ["cdm", "rim", "mfrm-mcmc", "cct-regularized", "cct-ml", "cct-mcmc"]
)
def test_scores_of_fitted_persons_match_their_estimates(case):
    assert_scores_match_estimates(
        fit_small_dataset(case), fit_small_dataset(case).state.inputs["data"]
    )


def test_ranking_scores_of_fitted_persons_match_their_estimates(fit, simulated_rankings):
    assert_scores_match_estimates(fit, simulated_rankings.data, rmse_ratio=0.25)


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "plan"),
    [
        ("1P-MF-FCRM-RL", {"persons": 150, "raters": 3, "tasks": 2, "blocks": 6, "keyed": True}),
        ("random-facets-DINA", {"persons": 100, "raters": 3}),
        ("HRM-LCDM", {"persons": 100, "raters": 3}),
        ("RIM", {"persons": 300, "traits": 6, "block_size": 4}),
    ],
)
@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_scores_match_estimates_in_larger_models(name, plan):
    simulated = rs.model(name).simulate(seed=1, **plan)
    fit = rs.model(name).fit(simulated.data, **simulated.options, seed=1, max_draws=800)
    assert_scores_match_estimates(fit, simulated.data, rmse_ratio=0.3)


def test_jml_scores_equal_the_fitted_measures():
    fit = fit_small_dataset("mfrm-jml")
    scores = fit.score(fit.state.inputs["data"])
    np.testing.assert_allclose(scores.iloc[:, :4], fit.estimates("ability"), atol=1e-4)


def test_single_person_with_incomplete_data_is_scored(each_fit):
    data = each_fit.state.inputs["data"]
    person_data = data[data["person"] == "Müller"]
    batch_scores, single_scores = each_fit.score(data).loc[["Müller"]], each_fit.score(person_data)
    assert (
        (single_scores["estimate"] - batch_scores["estimate"]).abs()
        <= 0.4 * batch_scores["sd"] + 1e-9
    ).all()
    if "rater" in person_data:
        partial_scores = each_fit.score(
            person_data[person_data["rater"] == person_data["rater"].iloc[-1]]
        )
        assert partial_scores.index.equals(single_scores.index)
        assert np.isfinite(partial_scores[["estimate", "sd", "lower", "upper"]]).all(axis=None)


def test_error_names_unknown_raters_and_statements(each_fit):
    data = each_fit.state.inputs["data"]
    for role in {"rater", "item", "second"}.intersection(data):
        with pytest.raises(rs.DataError, match=r"The fit has no \w+ unknown"):
            each_fit.score(data.replace(data[role].iloc[0], "unknown"))


@pytest.mark.parametrize("case", ["cdm", "mfrm-jml", "cct-ml"])
def test_out_of_range_score_is_rejected_unless_declared_missing(case):
    data = fit_small_dataset(case).state.inputs["data"][:6].copy()
    data.loc[2, "score"] = 99
    with pytest.raises(rs.DataError, match=r"Row 2 .*missing=\[99\]"):
        fit_small_dataset(case).score(data)
    assert "1 row was excluded" in str(fit_small_dataset(case).score(data, missing=99))


def test_new_rubric_scores_use_the_fitted_scaling():
    data = rs.CCT().simulate(attributes=6, seed=1).data
    fit = rs.CCT().fit(data, attributes="mca")
    scores = fit.score(data[data["person"] == "p07"])
    assert scores["estimate"].item() == pytest.approx(fit.table("persons").loc["p07", "consensus"])


def test_ratings_by_an_extreme_rater_are_excluded():
    data = simulate_ratings()
    extreme_ratings = data[data["person"] == "p01"][:3].assign(rater="new", score=3)
    fit, person_data = (
        rs.MFRM().fit(pd.concat([data, extreme_ratings])),
        data[data["person"] == "p02"],
    )
    scores = fit.score(pd.concat([person_data, extreme_ratings.assign(person="p02", score=1)]))
    assert scores["estimate"].item() == pytest.approx(fit.score(person_data)["estimate"].item())
    assert "3 rows were excluded" in str(scores)
    with pytest.raises(rs.DataError, match="rater new"):
        fit.score(extreme_ratings)


def test_scoring_options_extend_those_of_the_fit():
    data = simulate_ratings().rename(columns={"score": "final"})
    fit = rs.MFRM().fit(data, columns={"score": "final"}, missing=9, positive=[])
    extra = data[:2].assign(final=[9, "absent"])
    new = pd.concat([data, extra]).rename(columns={"person": "pupil"}).assign(score=0)
    scores = fit.score(new, columns={"person": "pupil"}, missing="absent")
    np.testing.assert_allclose(scores["measure"], fit.table("persons")["measure"], atol=1e-4)


def test_scoring_does_not_require_the_group_column():
    data = simulate_ratings()
    data["sex"] = np.where(data["person"] < "p15", "f", "m")
    fit = rs.MFRM().fit(data, columns={"group": "sex"})
    pd.testing.assert_frame_equal(fit.score(data), fit.score(data.drop(columns="sex")))
