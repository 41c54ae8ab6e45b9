"""Edge cases of the design, and invalid input."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, list_model_names

DATA = rs.CCT().simulate(persons=30, raters=6, seed=1).data.round()
R2_SCORES = DATA.query("rater == 'r2'")["score"].to_numpy()


def replace_scores(condition, score):
    data = DATA.copy()
    data.loc[data.eval(condition), "score"] = score
    return data


EDGE_CASES = {
    "unanimous_person": replace_scores("person == 'p01'", 6),
    "constant_rater": replace_scores("rater == 'r1'", 20),
    "duplicate_raters": replace_scores("rater == 'r1'", R2_SCORES),
    "more_raters_than_persons": DATA.query("person < 'p04'"),
    "two_raters": DATA.query("rater < 'r3'"),
    "single_ratings": DATA.query(
        "rater < 'r4' and person > 'p05' or rater == 'r4' and person < 'p07'"
    ),
}
EXPECTED_NOTES = {
    "constant_rater": "same score to every person: r1",
    "duplicate_raters": "perfectly correlated: r1 and r2",
    "two_raters": "With two raters",
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_has_finite_estimates_near_mean_scores(case):
    for name in list_model_names("cct"):
        fit = rs.model(name).fit(EDGE_CASES[case])
        assert fit.converged
        for noted_case, phrase in EXPECTED_NOTES.items():
            assert (phrase in " ".join(fit.remarks)) == (case == noted_case)
        assert np.isfinite(fit.agreement()).all()
        assert all(np.isfinite(fit.estimates(x)).all(axis=None) for x in fit.parameters())
        persons = fit.table("persons")
        assert ((persons["consensus"] - persons["mean"]).abs() < 4 * persons["sd"]).all()


@pytest.mark.parametrize("case", list(EDGE_CASES)[:4])
def test_edge_case_has_finite_bounded_ml_estimates(case):
    table = rs.CCT.compare(EDGE_CASES[case], method="ml")
    assert np.isfinite(table["aic"]).all()
    assert (table["max_competence"] <= 5 + 1e-9).all()


def test_person_with_only_uninformative_rater_is_shrunk_and_flagged():
    data = replace_scores("rater == 'r1'", np.random.default_rng(0).normal(21, 6, 30).round())
    fit = rs.CCT(bias="both").fit(data.query("person > 'p01' or rater == 'r1'"))
    persons = fit.table("persons")
    assert abs(persons.loc["p01", "consensus"] - 21) < 6
    assert persons.loc["p01", "sd"] > 4
    assert list(persons.index[persons["note"] != ""]) == ["p01"]


@pytest.mark.parametrize(
    ("data", "options", "phrase"),
    [
        (DATA.query("rater == 'r1'"), {}, "1 rater and 30 persons"),
        (DATA.assign(score=3), {}, "agree perfectly"),
        (
            replace_scores("rater == 'r1'", R2_SCORES + 1).query("rater < 'r3'"),
            {},
            "apart from their shifts",
        ),
        (DATA.query("(rater < 'r4') == (person < 'p15')"), {}, "[r1, r2, r3], [r4, r5, r6]"),
        (DATA[DATA.index % 7 == 0], {}, "second rater"),
        (pd.concat([DATA, DATA[:1]]), {}, "same person and rater"),
        (replace_scores("index == 4", 99), {}, "missing=[99]"),
        (replace_scores("index == 4", -1), {}, "missing=[-1]"),
        (replace_scores("index == 4", 255), {}, "missing=[255]"),
        (replace_scores("index == 4", np.inf), {}, "infinite"),
        (DATA, {"scores": (0, 10.5)}, "0 to 10.5"),
        (DATA, {"attributes": "mca"}, "item column"),
    ],
)
def test_invalid_input_error_names_cause(data, options, phrase):
    assert phrase in get_error_message(data, rs.CCT(), **options)


def test_ratings_keep_their_row_positions():
    data = replace_scores("index == 4", np.nan).sample(frac=1, random_state=1)
    ratings = rs.CCT().prepare(data).observations
    expected = data.iloc[ratings.row_position].set_index(["person", "rater"])["score"]
    assert len(ratings) == len(DATA) - 1
    assert ratings.build_index().equals(expected.index)
    np.testing.assert_array_equal(ratings.score, expected)


def test_fingerprint_differs_from_that_of_categorical_model():
    """`compare` relies on this to reject a density beside a probability."""
    data = DATA.assign(score=(DATA["score"] // 8).clip(1, 4))
    models = [rs.CCT(), rs.CCT(bias=None), rs.MFRM()]
    first, second, third = (x.prepare(data).observations.compute_fingerprint() for x in models)
    assert first == second != third
