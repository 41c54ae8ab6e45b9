"""Validation of the Q-matrix, the score ranges and the rating design."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message
from raterstan.families.cdm.data.validation import validate_size
from raterstan.utils import limits

MODEL, TASK_MODEL = rs.CDM(), rs.CDM(facets=["task"])
SIMULATION = MODEL.simulate(seed=1, persons=40, raters=4)
DATA, Q = SIMULATION.data, SIMULATION.options["q"]
IS_FIRST_RATER_HALF, IS_FIRST_ITEM_HALF = DATA["rater"] < "r3", DATA["item"] < "i05"


@pytest.mark.parametrize(
    "q",
    [
        Q.sample(frac=1, random_state=1),
        Q.set_index("item"),
        Q.set_index("item").rename_axis(None),
        Q.rename(columns={"item": " ITEM "}).astype(str),
        Q.rename(columns={"item": "criterion"}),
        Q[[*Q.columns[1:], "item"]].astype({"a1": bool, "a2": float}),
        pd.concat([Q, Q[:1].assign(item="unrated")]),
    ],
)
def test_q_matrix_is_matched_by_item_name(q):
    np.testing.assert_array_equal(MODEL.prepare(DATA, q=q).q.entries, Q.iloc[:, 1:])


def test_unrated_items_are_noted():
    assert MODEL.prepare(DATA, q=Q).notes == []
    (note,) = MODEL.prepare(DATA, q=pd.concat([Q, Q[:1].assign(item="i99")])).notes
    assert "no ratings" in note
    assert "item i99" in note


@pytest.mark.parametrize(
    ("q", "phrase"),
    [
        (None, "A Q-matrix is required"),
        (Q[:0], "is empty"),
        (Q.set_index("item").T, "transposed"),
        (Q.set_index("item").T.reset_index(names="item"), "transposed"),
        (Q.set_index("item").T.reset_index(names="skill"), "transposed"),
        (Q.drop(columns="item"), "no column 'item'"),
        (Q.drop(3), "no row for item i04"),
        (Q.drop([3, 4]), "no row for items i04, i05"),
        (pd.concat([Q, Q[:1]]), "duplicate rows for item i01"),
        (Q.assign(a1=0), "only zeros for item i01"),
        (Q.assign(a6=0), "requires attribute a6"),
        (Q.assign(a2=Q["a2"] * 2), "'2' for item i02 and attribute a2"),
        (Q.assign(a2=Q["a2"].replace(0, np.nan)), "a blank for item i01"),
        (Q.assign(text="wording"), "'wording' for item i01 and attribute text"),
        (Q.assign(**{f"b{k}": 1 for k in range(6)}), "11 attributes"),
        (Q.assign(**{f"b{k}": 1 for k in range(5)}), "more than 6 attributes"),
        (Q.assign(note=1), "'note'"),
    ],
)
def test_invalid_q_matrix_error_names_the_cause(q, phrase):
    assert phrase in get_error_message(DATA, MODEL, q=q)


def test_numbered_items_and_attributes_are_not_read_as_a_transposition():
    q = Q.assign(item=range(1, 11)).set_axis(["task", *"12345"], axis=1)
    data = DATA.assign(item=DATA["item"].str[1:].astype(int))
    np.testing.assert_array_equal(MODEL.prepare(data, q=q).q.entries, Q.iloc[:, 1:])


@pytest.mark.parametrize(("shift", "outlier"), [(0, -1), (0, 2), (1, 0)])
def test_one_outlying_score_requires_a_declared_range(shift, outlier):
    data = DATA.assign(score=(DATA["score"] + shift).mask(DATA.index == 5, outlier))
    assert "Row 5 " in get_error_message(data, MODEL, q=Q)
    minimum = min(shift, outlier)
    scales = MODEL.prepare(data, q=Q, scores=(minimum, 2)).items.scales
    assert scales.min_score.tolist() == [minimum] * 10
    assert scales.step_count.tolist() == [2 - minimum] * 10


@pytest.mark.parametrize(
    ("score", "phrase"),
    [
        (DATA["score"] + (DATA["item"] == "i01"), "never observed for item i01"),
        (DATA["score"] * 2, "consecutive"),
        (DATA["score"].mask(DATA.index == 3, 9), "missing=[9]"),
        (1, "Every score is 1"),
    ],
)
def test_ambiguous_score_range_is_rejected(score, phrase):
    assert phrase in get_error_message(DATA.assign(score=score), MODEL, q=Q)


def test_unlinked_raters_require_random_assignment():
    data = MODEL.simulate(seed=1, persons=40, design="balanced", raters_per_person=1).data
    assert "share no person" in get_error_message(data, MODEL, q=Q)
    assert "random assignment" in MODEL.prepare(data, q=Q, random_assignment=True).notes[0]


@pytest.mark.parametrize(
    ("data", "model", "phrase"),
    [
        (DATA[IS_FIRST_RATER_HALF == IS_FIRST_ITEM_HALF], MODEL, "rater and item are confounded"),
        (DATA.assign(task=IS_FIRST_ITEM_HALF), TASK_MODEL, "task and item are confounded"),
        (
            DATA.assign(task=IS_FIRST_RATER_HALF.astype(int) + IS_FIRST_ITEM_HALF),
            TASK_MODEL,
            "rater, task, item are confounded",
        ),
        (DATA.drop(columns="rater"), MODEL, "no column 'rater'"),
        (DATA.query("rater == 'r1'"), MODEL, "only 1 rater"),
    ],
)
def test_unidentified_design_is_rejected(data, model, phrase):
    assert phrase in get_error_message(data, model, q=Q)


@pytest.mark.parametrize(("is_random", "facets"), [(False, ("rater", "task")), (True, ())])
def test_crossed_facets_are_caseload_regressors_unless_assignment_is_random(is_random, facets):
    data = TASK_MODEL.prepare(DATA.assign(task=DATA.index % 7), q=Q, random_assignment=is_random)
    assert data.parameters["task"].shape == (7,)
    assert data.caseload_facets == facets


def test_too_many_ratings_of_one_person_are_rejected():
    rows = DATA.query("person == 'p02'")
    message = get_error_message(pd.concat([DATA, *[rows] * 39]), MODEL, q=Q)
    assert "p02 has too many ratings" in message


def test_too_many_persons_by_item_steps_are_rejected(monkeypatch):
    data = MODEL.prepare(DATA, q=Q)
    monkeypatch.setattr(limits, "MAX_CELL_COUNT", 399)
    with pytest.raises(rs.DataError, match=r"persons by item steps .* 400 cells"):
        validate_size(data)
