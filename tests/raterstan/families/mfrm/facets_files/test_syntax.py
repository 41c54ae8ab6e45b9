"""Equivalent spellings of a specification, and invalid or unsupported ones."""

import re

import numpy as np
import pytest

import raterstan as rs
from facets_specification import (
    LINES,
    NUMBERED_DATA,
    assert_same_measures,
    fit_reference,
    read_specification,
)

SINGLE_RATING_LINES = [
    f"{x.rater} {x.person:03} 77 {x.item} {x.score}" for x in NUMBERED_DATA.itertuples()
]


@pytest.mark.parametrize(
    ("changes", "lines"),
    [
        ({}, LINES),
        ({"Models = ?,?B,?,R3": "MODEL=\n?B,?B,?,R3\n?,?B,?B,R3\n*"}, LINES),
        ({"R3": "Marks\nRating scale = Marks,R3,General,Ordinal\n0=low\n3=high\n*"}, LINES),
        ({"Non-centered = 1": "centre=2,3", "Positive = 1": "neg=2,3"}, LINES),
        ({"Arrange = mN": "Missing = 08 9", "R3": "R9"}, [*LINES, "1,1,1-3,8,9.0,09"]),
        ({"Arrange = mN": "Entered=2,1,0,3"}, SINGLE_RATING_LINES),
        (
            {"Arrange = mN": "Entry order = 2,1,0,3", "Facets = 3": "Facets = 4"},
            SINGLE_RATING_LINES,
        ),
        ({"Labels =": "Beep = No\nLabels = Nobuild", "Judges": "Judges,N"}, LINES),
        ({"?,?B,?,R3": "?,?,?,R3\n?B,?B,?,R3\n*"}, LINES),
        ({"Arrange = mN": "Entry=3,1,2\nDvalues=1,1-3"}, [x.replace("1-3,", "") for x in LINES]),
        ({}, ['"' + x.replace(",", '","') + '"' for x in LINES]),
        ({"Arrange = mN": "Dvalues = 3, 1-3"}, [x.replace("1-3,", "") for x in LINES]),
        ({"Arrange = mN": "Delements = LN"}, [x.replace(",2,1-3", ",r2,1_3") for x in LINES]),
        ({"=": "\t"}, [x.replace(",", "\t").replace("1-3", "1-3a") for x in LINES]),
        ({"?,?B,?,R3": "\n?,9,?,M\n?,?,?,R3\n*", "3 = r3": "3 = r3\n9 = r9"}, [*LINES, "1,9,1,3"]),
    ],
)
def test_equivalent_specifications_give_the_same_measures(tmp_path, changes, lines):
    assert_same_measures(read_specification(tmp_path, changes, lines).fit(), fit_reference())


@pytest.mark.parametrize(
    ("changes", "lines", "message"),
    [
        ({"Arrange = mN": "Umean = 50, -10"}, LINES, "line 5 (50, -10): under Umean="),
        ({"Arrange = mN": "Xtreme = 0.3, 0"}, LINES, "Xtreme="),
        ({"Arrange = mN": "Fair = Typical"}, LINES, "Fair="),
        ({"Arrange = mN": "WHexact = No"}, LINES, "WHexact=No"),
        ({"Arrange = mN": "Inter-rater = 2, 3"}, LINES, "Inter-rater="),
        ({"Arrange = mN": "Delements = 2LS1W2"}, LINES, "Delements= code 2LS1W2"),
        ({"Arrange = mN": "Delements = 2L"}, ["1,r,1,3"], "a part of a label"),
        ({"Arrange = mN": "Delements = 2L", "= r2": "= r1"}, ["1,r1,1,3"], "elements 1, 2"),
        ({"Arrange = mN": "%spec.txt"}, LINES, "would include itself"),
        ({"Arrange = mN": "Magic = 1"}, LINES, "keyword 'Magic'"),
        ({"Arrange = mN": "Entered = 1,1,2,2"}, LINES, "Entered="),
        ({"Arrange = mN": "Entered = 1,2,4"}, LINES, "Entered="),
        ({"Arrange = mN": "Dvalues = 3,1,$Group"}, LINES, "Dvalues="),
        ({"Non-centered = 1": "Center = 2Z"}, LINES, "(Z)"),
        ({"Non-centered = 1": "Noncenter = 0"}, LINES, "Noncenter="),
        ({"R3": "R3,-2"}, LINES, "a weight cannot be negative"),
        ({"R3": "B10"}, LINES, "binomial"),
        ({"?B": "-?"}, LINES, "the term -?"),
        ({"?,?B,?,R3": "\n?,1,1,R3\n?,?,?,R3\n*"}, LINES, "on several facets"),
        ({"1 = r1": "1 = r1,,,,2"}, LINES, "a target"),
        ({"Judges": "Judges,X"}, LINES, "anchor code X"),
        ({"Judges": "Judges, day one"}, LINES, "Quote a name"),
        ({"Judges": "Judges,A", "1 = r1": "1\tr1\t1,25"}, LINES, "decimal point"),
        ({"r3\n*": "r3"}, LINES, "closing * missing"),
        ({"Judges": "Panel"}, LINES, "--role rater=NAME"),
        ({}, [*LINES, "1,1,1,2.3"], "(rating 2.3): it is not a whole, half or quarter point"),
        ({}, [*LINES, "1,1,1,2.5"], "of the ratings are in steps of 0.5"),
        ({}, ["1,0,1,3"], "does not apply"),
        ({}, ["1,1,1-2,3,2,1"], "2 ratings, but it has more"),
        ({"Data =": "Data = absent.txt"}, [], "cannot find absent.txt"),
    ],
)
def test_invalid_or_unsupported_input_is_named_in_the_error(tmp_path, changes, lines, message):
    with pytest.raises(rs.DataError, match=re.escape(message)):
        read_specification(tmp_path, changes, lines)


def test_output_keywords_are_ignored(tmp_path):
    keywords = """T = A title
    Anchor output file = a.txt
    Arrangement by Number = N
    ASCII output table display format = Yes
    Barcharts output = Yes
    Batch file processing = Yes
    Beep sound = No
    Boxshow = Yes
    CSV output format = Tab
    Glabel =
    2,1,Experienced
    *
    Graph plotting file name = g.txt
    Hardware = 80
    Heading lines = Yes
    Iterations = 0
    Juxtapose = 0
    Left-hand = No
    Newton = 0.5
    Omit-unobserved = Yes
    Output file = o.txt
    Pt-biserial = measure
    QM = Double
    Query = No
    Residual file = r.txt
    Score file = s.txt
    Simulated data = d.txt
    Subset detection = Yes
    T3onscreen = Yes
    T4MAX = 100
    Tables = Yes
    Usort = (1,2,3),(Z,3)
    UTF8Encode = Yes
    Vertical = 2N,3A
    WHexact = Yes
    Write = No
    Yardstick = 80,2
    Zscore = , 2"""
    actual, expected = (
        read_specification(tmp_path, {"Arrange = mN": keywords}),
        read_specification(tmp_path),
    )
    assert (actual.model, actual.options) == (expected.model, expected.options)
    assert actual.notes == expected.notes
    np.testing.assert_array_equal(actual.data, expected.data)
