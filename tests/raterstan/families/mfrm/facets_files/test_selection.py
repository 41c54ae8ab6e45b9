"""Which ratings are included, and their elements, scores and weights."""

import pytest

import raterstan as rs
from facets_specification import (
    DATA,
    LINES,
    NUMBERED_DATA,
    assert_same_measures,
    fit_reference,
    format_lines,
    read_specification,
)
from factories import fit_by_jml


def test_excluded_ratings_are_counted_by_reason(tmp_path):
    fit = read_specification(tmp_path, lines=[*LINES, "21,1,1-3,1,2,3", "1,1,1-3,,7,."]).fit()
    assert_same_measures(fit, fit_reference())
    for note in [
        "3 ratings were excluded: an element is not in Labels=",
        "2 ratings were excluded: the score is blank",
        "1 rating was excluded: the score is outside its scale",
    ]:
        assert note in " ".join(fit.remarks)


def test_scores_are_dichotomized_or_recoded(tmp_path):
    expected = fit_by_jml(rs.MFRM(), DATA.assign(score=DATA["score"] // 2))
    recoded = "Pass\nRating scale=Pass,D\n0=no,,,0+1\n1=yes,,,2-3\n*"
    for scale in ["D2", recoded]:
        assert_same_measures(read_specification(tmp_path, {"R3": scale}).fit(), expected)


@pytest.mark.parametrize("unit", [0.5, 0.25])
def test_fractional_scores_are_categories(tmp_path, unit):
    fit = read_specification(
        tmp_path, lines=format_lines(NUMBERED_DATA.assign(score=1 + unit * NUMBERED_DATA["score"]))
    ).fit()
    assert_same_measures(fit, fit_reference())
    assert fit.table("raters")["total"].sum() == len(DATA) + unit * DATA["score"].sum()
    assert f"steps of {unit}" in " ".join(fit.remarks)


@pytest.mark.parametrize(
    ("code", "is_by_label"),
    [
        ("N", False),
        ("NL", False),
        ("B", False),
        ("LN", True),
        ("L", True),
        ("1N, 2L, 3NL", True),
        ("1L, 2N, 3LN", False),
        ("2 B", False),
    ],
)
def test_delements_selects_matching_by_number_or_label(tmp_path, code, is_by_label):
    """The judges' labels are their numbers reversed, and the criteria have no labels."""
    changes = {"Arrange = mN": f"Delements = {code}", "= r1": "= 3", "= r2": "= 2", "= r3": "= 1"}
    changes["1 = i1\n2 = i2\n3 = i3"] = "1-3"
    actual = (
        read_specification(tmp_path, changes, format_lines(NUMBERED_DATA)).data["rater"].astype(int)
    )
    assert (
        actual.tolist()
        == (NUMBERED_DATA["rater"] if is_by_label else 4 - NUMBERED_DATA["rater"]).tolist()
    )


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_labels_identify_elements_in_the_data(tmp_path, separator):
    """The label r1 at the start of a line is not a replication count."""
    changes = {"Arrange = mN": "Delements = NL\nEntry = 2,1,3", "= i1": "= i1: grammar"}
    lines = format_lines(
        DATA.assign(person=NUMBERED_DATA["person"]), ["rater", "person", "item", "score"]
    )
    fit = read_specification(
        tmp_path, changes, [x.replace(",", separator) for x in [*lines, "Kim,1,i1,3"]]
    ).fit()
    assert_same_measures(fit, fit_reference())
    assert "1 rating was excluded: an element is not in Labels=" in " ".join(fit.remarks)


@pytest.mark.parametrize(("keyword", "prefix"), [("", "R3,"), ("", "r3 "), ("Replic=#", "#3,")])
def test_weights_of_models_elements_and_lines_multiply(tmp_path, keyword, prefix):
    models = "\n?,?,1,Marks,2\n?,?,?,Marks\n*\nRating scale=Marks,R3,General\n*"
    changes = {"?,?B,?,R3": models, "= r2": "= r2,,,4", "Arrange = mN": keyword}
    fit = read_specification(
        tmp_path, changes, [prefix + x if x.startswith("7,") else x for x in LINES]
    ).fit()
    count = (
        2 ** (DATA["item"] == "i1")
        * 4 ** (DATA["rater"] == "r2")
        * 3 ** (NUMBERED_DATA.person == 7)
    )
    expected = fit_by_jml(rs.MFRM(), DATA.loc[DATA.index.repeat(count)])
    fit.save(tmp_path / "fit.nc")
    loaded = rs.load(tmp_path / "fit.nc")
    assert_same_measures(loaded, expected)
    assert loaded.table("raters")["count"].tolist() == expected.table("raters")["count"].tolist()
    with pytest.raises(rs.DataError, match="weights"):
        read_specification(tmp_path, changes).fit(method="mml")
