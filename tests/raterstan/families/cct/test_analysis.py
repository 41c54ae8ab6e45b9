"""Interrater agreement and the one-culture check."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_estimates
from raterstan.families.cct.analysis import CultureAnalysis
from textbook import cct as textbook

DATA = rs.CCT().simulate(persons=30, raters=6, seed=1).data.round()
REVERSED_DATA = DATA.assign(score=DATA["score"].mask(DATA["rater"] == "r1", 42 - DATA["score"]))


def convert_to_long(scores):
    wide_table = pd.DataFrame(scores).rename_axis(index="person", columns="rater")
    return wide_table.stack().reset_index(name="score")


def check_cultures(score_matrices):
    panels = (rs.CCT().prepare(convert_to_long(x), scores=(-99, 99)).panel for x in score_matrices)
    return [CultureAnalysis(panel).is_unidimensional for panel in panels]


@pytest.mark.parametrize("name", ["CCT-IEMultip+", "CCT-IEAdditive+x"])
def test_iota_coefficients_match_textbook(name):
    model = rs.model(name)
    data = model.simulate(persons=9, raters=5, raters_per_person=3, seed=1).data
    fit = model.fit(data)
    values = get_estimates(fit)
    competence = data["rater"].map(values["competence"])
    if model.easiness == "additive":
        competence += values["easiness"].mean()
    scale = data["rater"].map(values["scale"]) if "scale" in values else 1
    corrected = data.assign(score=(data["score"] - data["rater"].map(values["shift"])) / scale)
    precision = [textbook.compute_precision(x, values, model.easiness) for x in data.itertuples()]
    tables = [
        data.assign(weight=1),
        data.assign(weight=competence),
        corrected.assign(weight=competence * scale**2),
        corrected.assign(weight=np.array(precision) * scale**2),
    ]
    np.testing.assert_allclose(fit.agreement(), list(map(textbook.compute_iota, tables)))


def test_check_distinguishes_one_culture_from_two():
    other_data = rs.CCT().simulate(persons=30, raters=6, seed=2).data
    mixed_data = pd.concat([DATA.query("rater < 'r4'"), other_data.query("rater >= 'r4'")])
    assert rs.CCT().fit(DATA).one_culture is True
    assert rs.CCT().fit(mixed_data).one_culture is False


def test_check_is_inconclusive_for_two_raters():
    assert rs.CCT().fit(DATA.query("rater < 'r3'")).one_culture is None


def test_reversed_rater_is_named_in_notes():
    notes = " ".join(rs.CCT(bias="both").fit(REVERSED_DATA).remarks)
    assert "loads negatively on the common factor: r1" in notes
    assert "negative scale: r1" in notes
    two_rater_fit = rs.CCT().fit(REVERSED_DATA.query("rater < 'r3'"))
    assert "negative correlation between r1 and r2" in " ".join(two_rater_fit.remarks)


def test_check_distinguishes_sampling_error_from_second_factor():
    rng = np.random.default_rng(1)
    assert check_cultures(rng.normal(size=(40, 40, 4))).count(None) >= 38
    independent_fit = rs.CCT().fit(convert_to_long(rng.normal(size=(40, 4))))
    assert "do not exceed chance" in " ".join(independent_fit.remarks)
    small_samples = 0.65 * rng.normal(size=(40, 10, 1)) + rng.normal(size=(40, 10, 14))
    assert check_cultures(small_samples).count(False) <= 3
    answer_keys = rng.normal(size=(10, 500, 2))[..., [0] * 11 + [1] * 3]
    assert check_cultures(answer_keys + rng.normal(0, 0.5, answer_keys.shape)) == [False] * 10
