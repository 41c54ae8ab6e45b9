"""Indexed ratings: score units, fingerprints, and notes on possible input errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, simulate_ratings
from raterstan.data.ratings.table import index_ratings

RATINGS = simulate_ratings(persons=60, categories=5)


@pytest.fixture(scope="module")
def integer_fits():
    return {method: rs.MFRM().fit(RATINGS, method=method) for method in ["mml", "jml"]}


def index_table(data, **options):
    return index_ratings(data, ["person", "rater", "item"], **options)


def rescale_scores(data, unit):
    return data.assign(score=1 + unit * data["score"])


@pytest.mark.parametrize("method", ["mml", "jml"])
@pytest.mark.parametrize("unit", [0.5, 0.25])
def test_fractional_points_change_only_the_units(method, unit, integer_fits, tmp_path):
    integer_fit = integer_fits[method]
    rs.MFRM().fit(rescale_scores(RATINGS, unit), method=method).save(tmp_path / "fit.nc")
    fit = rs.load(tmp_path / "fit.nc")
    for name in ["raters", "persons"]:
        table, expected = fit.table(name), integer_fit.table(name)
        for column in ["measure", "se", "infit", "outfit"]:
            np.testing.assert_allclose(table[column], expected[column], atol=1e-6)
        for column in ["observed_average", "fair_average"]:
            np.testing.assert_allclose(table[column], 1 + unit * expected[column], atol=1e-6)
    scores, expected = fit.score(rescale_scores(RATINGS, unit)), integer_fit.score(RATINGS)
    np.testing.assert_allclose(scores["measure"], expected["measure"], atol=1e-6)
    np.testing.assert_allclose(scores["fair_average"], 1 + unit * expected["fair_average"])


def test_half_point_fit_scores_a_batch_of_whole_points(integer_fits):
    fit = rs.MFRM().fit(data := rescale_scores(RATINGS, 0.5))
    batch = data[data["score"] % 1 == 0]
    expected = integer_fits["mml"].score(RATINGS.loc[batch.index])
    np.testing.assert_allclose(fit.score(batch)["measure"], expected["measure"], atol=1e-6)


def test_half_points_give_the_same_cdm_stan_data():
    model = rs.model("facets-DINA")
    simulated = model.simulate(persons=40, raters=3, categories=3, seed=1)
    expected, actual = (
        model.stan_data(data, **simulated.options)
        for data in [simulated.data, rescale_scores(simulated.data, 0.5)]
    )
    np.testing.assert_equal(actual, expected)


def test_rare_half_point_is_rejected_until_the_range_is_declared():
    data = RATINGS.astype({"score": float})
    data.loc[7, "score"] = 2.5
    assert "scores=(0, 4)" in get_error_message(data, rs.MFRM())
    categories = rs.MFRM().fit(data, scores=(0, 4)).table("categories")
    assert 2.5 in categories.reset_index()["score"].array


@pytest.mark.parametrize("words", [("FALSE", "TRUE"), ("false", "true"), (False, True)])
def test_boolean_scores_are_zero_and_one(words):
    data = simulate_ratings(categories=2)
    boolean = data.assign(score=np.array(words)[data["score"]])
    assert index_table(boolean).compute_fingerprint() == index_table(data).compute_fingerprint()


def test_rare_zeros_are_noted_as_a_possible_missing_code():
    data = RATINGS.assign(score=RATINGS["score"] + 1)
    data.loc[[3, 90, 400], "score"] = 0
    assert "3 of 720 scores are 0" in str(rs.MFRM().fit(data))
    for options in [{"missing": [0]}, {"ranges": (0, 5)}]:
        assert index_table(data, **options).get_notes(data.index) == []
    assert index_table(RATINGS).get_notes(RATINGS.index) == []
    data = data.drop([3, 90])
    assert "1 of 718 scores is 0 (row 400)" in index_table(data).get_notes(data.index)[0]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_exported_anchors_round_trip(extension, tmp_path):
    names = {"r1": "-A", "r2": "=B", "r3": "007", "r4": "'C"}
    data = rescale_scores(RATINGS, 0.5).replace({"rater": names})
    fit = rs.MFRM().fit(data)
    rs.export_tables(fit.table("anchors"), path := tmp_path / f"anchors.{extension}")
    table = rs.MFRM().fit(data[:360], anchors=rs.read(path)).table("raters")
    np.testing.assert_allclose(table["measure"], fit.table("raters")["measure"], atol=1e-3)


def test_repeated_ratings_are_counted_and_noted_in_fitting_and_scoring():
    data = pd.concat([RATINGS, RATINGS[:3]], ignore_index=True)
    fit = rs.MFRM().fit(data)
    scores = fit.score(data)
    np.testing.assert_allclose(scores["measure"], fit.table("persons")["measure"], atol=1e-3)
    assert fit.table("persons")["count"].iloc[0] == 15
    assert (
        f"3 ratings have the same person, rater and item as another (rows {len(RATINGS)},"
        in str(fit.remarks)
    )
    assert "as another" in " ".join(scores.attrs["notes"])
    doubled = pd.concat([RATINGS, RATINGS], ignore_index=True)
    assert "repeat" not in str(single_scores := fit.score(RATINGS))
    assert (fit.score(doubled)["sd"] < single_scores["sd"]).all()


def test_fingerprint_ignores_dtype_unit_and_the_sign_of_zero():
    ratings = index_table(RATINGS)
    variants = [
        ratings.refine_unit(0.5),
        replace(ratings, score=ratings.score.astype(np.float32)),
        replace(ratings, score=np.where(ratings.score == 0, -0.0, ratings.score)),
        replace(
            ratings, codes={name: code.astype(np.int16) for name, code in ratings.codes.items()}
        ),
    ]
    assert {variant.compute_fingerprint() for variant in variants} == {
        ratings.compute_fingerprint()
    }


def test_fingerprint_distinguishes_continuous_scores_and_weights():
    ratings = index_table(RATINGS)
    variants = [
        ratings,
        replace(ratings, score=ratings.score + 1e-12),
        replace(ratings, score=ratings.score / 2, unit=0.5),
        replace(ratings, weight=np.full(len(ratings), 2.0)),
    ]
    assert len({variant.compute_fingerprint() for variant in variants}) == len(variants)
