"""Undeclared missing codes and typing errors are rejected with their row and the remedy."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, simulate_ratings

MODEL = rs.MFRM()
DATA = simulate_ratings(persons=60, categories=5).eval("score = score + 1")


def replace_score(value, data=DATA, row=7):
    result = data.astype({"score": object})
    result.loc[row, "score"] = value
    return result


@pytest.mark.parametrize("code", [99, -9, 9, -1, 999, 55, "99"])
def test_undeclared_code_is_rejected_with_its_row_and_the_remedy(code):
    message = get_error_message(replace_score(code), MODEL)
    assert "Row 7 " in message and f"missing=[{code}]" in message


@pytest.mark.parametrize(
    ("maximum", "code"), [(1, 9), (4, -1), (7, 9), (9, 99), (80, 99), (100, -9)]
)
def test_common_code_is_detected_beside_any_scale(maximum, code):
    data = DATA.assign(score=np.arange(len(DATA)) % (maximum + 1))
    MODEL.prepare(data)
    assert "Row 7 " in get_error_message(replace_score(code, data), MODEL)


@pytest.mark.parametrize(
    ("scale", "codes"), [(range(1, 7), [8, 9]), (range(5), [-2, -1]), (range(20, 101, 20), [99])]
)
def test_runs_of_codes_and_codes_off_the_spacing_are_detected(scale, codes):
    score = np.resize(scale, len(DATA))
    score[7 : 7 + len(codes)] = codes
    assert "Row 7 " in get_error_message(DATA.assign(score=score), MODEL)


def test_code_is_detected_when_it_is_the_mode():
    data = DATA.assign(score=DATA["score"].where(DATA.index % 3 == 0, 99))
    assert "missing=[99]" in get_error_message(data, MODEL)


def test_code_is_detected_within_the_range_of_another_item():
    is_long_scale = DATA["item"] == "i3"
    data = DATA.assign(score=np.where(is_long_scale, DATA.index // 3 % 11, DATA["score"] % 3))
    model = rs.MFRM("partial_credit")
    model.prepare(data)
    assert "Row 7 " in get_error_message(replace_score(9, data), model)


@pytest.mark.parametrize("scores", [[-2, -1, 0, 1, 2], [-1, 0, 1], [0, 10, 20, 30], [1, 2, 4, 5]])
def test_valid_scales_are_unchanged(scores):
    model_data = MODEL.prepare(DATA.assign(score=np.resize(scores, len(DATA))))
    assert sorted(set(model_data.observations.score)) == scores


@pytest.fixture(scope="module")
def raters_without_row_7():
    return MODEL.fit(DATA.drop(7)).table("raters")


@pytest.mark.parametrize("code", [99, "99", "Absent", -9.0])
def test_declared_code_is_excluded_and_counted(code, raters_without_row_7):
    fit = MODEL.fit(replace_score(code), missing=[99, "absent", "-9"])
    pd.testing.assert_frame_equal(fit.table("raters"), raters_without_row_7)
    assert "1 row was excluded: the score is a missing code" in " ".join(fit.remarks)


def test_declared_range_determines_the_valid_scores():
    assert "outside the declared range, 1 to 5" in get_error_message(
        replace_score(6), MODEL, scores=(1, 5)
    )
    assert 9 in MODEL.fit(replace_score(9), scores=(1, 9)).estimates("threshold").index


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (2.5, "an average or a typing error"),
        (2.3, "quarter point"),
        ("good", "not a number"),
        (np.inf, "too large"),
    ],
)
def test_invalid_score_is_rejected(value, cause):
    message = get_error_message(replace_score(value), MODEL)
    assert "Row 7 " in message and cause in message
