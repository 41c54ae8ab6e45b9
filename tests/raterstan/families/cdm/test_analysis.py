"""Detection of what the Q-matrix and the rating design leave unidentified."""

import numpy as np

import raterstan as rs
from raterstan.families.cdm.analysis import (
    describe_attribute_identification,
    find_unidentified_profiles,
    find_unreplicated_raters,
)

SIMULATION = rs.CDM().simulate(seed=1, persons=40, raters=4)
DATA, Q = SIMULATION.data, SIMULATION.options["q"]


def test_attributes_with_identical_columns_are_unidentified():
    items = rs.CDM().prepare(DATA, q=Q.assign(copy=Q["a1"])).items
    expected = ["indistinguishable from copy", "", "", "", "", "indistinguishable from a1"]
    assert describe_attribute_identification(items) == expected
    profiles = items.q.profiles
    np.testing.assert_array_equal(
        find_unidentified_profiles(items), profiles[:, 0] != profiles[:, 5]
    )


def test_attribute_that_is_never_required_alone_is_unidentified_under_dina():
    q = Q.assign(a2=Q["a2"] | Q["a1"])  # every item that requires a1 also requires a2
    dina, lcdm = (rs.CDM(rule).prepare(DATA, q=q).items for rule in ["dina", "lcdm"])
    assert describe_attribute_identification(dina)[0] == "unidentified in some profiles"
    assert describe_attribute_identification(lcdm) == [""] * 5


def test_rater_with_no_double_scored_response_is_unreplicated():
    data = DATA[(DATA["rater"] == "r4") == (DATA["item"] == "i01")]
    is_unreplicated = find_unreplicated_raters(rs.CDM(raters="hrm").prepare(data, q=Q))
    assert is_unreplicated.tolist() == [False, False, False, True]
