"""Cautions, notes and the methods paragraph."""

import pytest

import raterstan as rs
from exam_designs import Exam
from factories import fit_by_jml, simulate_ratings

MODEL = rs.MFRM()


def test_outlying_caseload_is_reported():
    data, _ = Exam(900, rater_count=10, double_marked_share=0.3).simulate(1)
    is_single = ~data["person"].duplicated(keep=False)
    assert "far from other raters" not in str(MODEL.fit(data).remarks)
    data.loc[is_single & (data["rater"] == "r00004"), "score"] = 6
    assert "in logits: r00004 (+" in str(MODEL.fit(data).remarks)


def test_jml_caution_quantifies_its_bias():
    sparse_data, complete_data = (
        Exam(200, rater_count=8, panel_size=x, item_count=4).simulate(1)[0] for x in [2, 8]
    )
    assert "by about 14%" in fit_by_jml(MODEL, sparse_data).cautions[0]
    assert not fit_by_jml(MODEL, complete_data).cautions and not MODEL.fit(sparse_data).cautions


@pytest.mark.parametrize(
    ("persons", "expected"), [(["p01"], "1 person has"), (["p01", "p02"], "2 persons have")]
)
def test_extreme_scores_are_counted_with_their_adjustment(persons, expected):
    data = simulate_ratings()
    data.loc[data["person"].isin(persons), "score"] = 3
    (note,) = [x for x in fit_by_jml(MODEL, data).remarks if "extreme score" in x]
    assert note.startswith(expected) and "0.3 adjustment" in note and ", ".join(persons) in note


@pytest.mark.parametrize(
    ("scale", "name"), [("rating", "rating scale"), ("partial_credit", "partial credit")]
)
def test_methods_paragraph_names_and_cites_the_model(scale, name):
    paragraph = rs.MFRM(scale).fit(simulate_ratings()).methods_paragraph()
    assert f"{name} many-facet Rasch model" in paragraph and "Linacre, J. M. (1989)" in paragraph
    assert ("Andrich" in paragraph) == (scale == "rating")


@pytest.mark.parametrize(
    ("options", "is_cited"),
    [
        ({}, True),
        ({"rater_fit": {"method": "traditional"}}, False),
        ({"rater_fit": {"method": "slope"}}, False),
        ({"rater_fit": {"method": "rule_of_thumb"}}, False),
        ({"columns": {"weight": "w"}}, False),
    ],
)
def test_methods_paragraph_cites_the_iterative_bootstrap_only_if_it_is_used(options, is_cited):
    fit = fit_by_jml(MODEL, simulate_ratings().assign(w=2), **options)
    text, references = fit.methods_paragraph().split(" References: ")
    assert ("(Guo & Wind, 2021)" in text) == is_cited
    assert ("Guo, W., & Wind, S. A. (2021)." in references) == is_cited
