"""Totals in a long table are rejected by label, and `drop` and `accept` resolve the error."""

import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, simulate_ratings
from raterstan.data.screening import screen_table

RATINGS = simulate_ratings()


def compute_fingerprint(data, **options):
    data, options, _ = screen_table(data, rs.MFRM().roles, options)
    return rs.MFRM().prepare(data, **options).observations.compute_fingerprint()


@pytest.mark.parametrize("role", ["item", "rater", "person"])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
def test_derived_element_in_long_form_is_rejected(role, statistic):
    others = [name for name in ["person", "rater", "item"] if name != role]
    derived = RATINGS.groupby(others, as_index=False)["score"].agg(statistic).round(2)
    data = pd.concat([RATINGS, derived.assign(**{role: "Gesamt"})], ignore_index=True)
    assert f"The {role} 'Gesamt' is the {statistic}" in get_error_message(data, rs.MFRM())
    assert compute_fingerprint(data, drop=["Gesamt"]) == compute_fingerprint(RATINGS)


def test_accept_overrides_a_summary_name():
    data = RATINGS.replace({"item": {"i3": "Total"}})
    assert "accept=['Total']" in get_error_message(data, rs.MFRM())
    assert "Total" in rs.MFRM().fit(data, accept=["Total"]).table("items").index


def test_fit_with_dropped_label_reloads(tmp_path):
    fit = rs.MFRM().fit(RATINGS, drop=["i3"])
    fit.save(tmp_path / "fit.nc")
    loaded = rs.load(tmp_path / "fit.nc")
    assert list(loaded.table("items").index) == ["i1", "i2"]
    assert "120 rows were excluded: the item i3 was dropped" in str(loaded)


def test_unknown_drop_label_is_rejected():
    assert "is not a label in the data" in get_error_message(RATINGS, rs.MFRM(), drop=["i9"])


def test_ambiguous_drop_label_is_rejected():
    data = RATINGS.replace({"rater": {"r1": "i1"}})
    assert "several columns" in get_error_message(data, rs.MFRM(), drop=["i1"])
