"""Labels that differ only in spacing, invisible characters or number format are merged."""

import pandas as pd
import pytest

import raterstan as rs
from factories import simulate_ratings
from raterstan.data.screening import screen_table

RATINGS, ROLES = simulate_ratings(), rs.MFRM().roles
VARIANTS = [
    ("Ann Lee", "Ann  Lee"),
    ("Ann Lee", "Ann\N{NO-BREAK SPACE}Lee"),
    ("Ann Lee", "Ann Lee\N{ZERO WIDTH SPACE}"),
    ("Zoë", "Zoe\N{COMBINING DIAERESIS}"),
    ("1", "1.0"),
]


def mix_spellings(label, variant):
    data = RATINGS.replace({"rater": {"r1": label}})
    data.loc[(data["rater"] == label) & (data.index % 2 == 0), "rater"] = variant
    return data


def make_anchors(label):
    return pd.DataFrame({"facet": ["rater"], "element": [label], "measure": [0.7]})


@pytest.mark.parametrize(("label", "variant"), VARIANTS)
def test_variant_spellings_are_merged_and_noted(label, variant):
    data, _, [note] = screen_table(mix_spellings(label, variant), ROLES, {})
    assert list(data["rater"]) == list(RATINGS["rater"].replace("r1", label))
    assert "were merged" in note


@pytest.mark.parametrize(("label", "variant"), VARIANTS)
def test_anchors_take_the_spelling_of_the_data(label, variant):
    data = RATINGS.replace({"rater": {"r1": label}})
    _, options, _ = screen_table(data, ROLES, {"anchors": make_anchors(variant)})
    assert list(options["anchors"]["element"]) == [label]


def test_fit_uses_the_merged_labels():
    label, variant = VARIANTS[0]
    fit = rs.MFRM().fit(mix_spellings(label, variant), anchors=make_anchors(variant))
    assert set(fit.table("raters").index) == {label, "r2", "r3", "r4"}
    assert fit.table("raters").loc[label, "measure"] == pytest.approx(0.7)
    assert "were merged" in str(fit)


def test_distinct_numeric_labels_stay_distinct():
    data = RATINGS.replace({"rater": {"r1": "1", "r2": "01", "r3": "1.1", "r4": "1.10"}})
    assert len(rs.MFRM().fit(data).table("raters")) == 4
