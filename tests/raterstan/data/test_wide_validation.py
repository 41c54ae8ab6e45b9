"""Wide tables with totals or covariates are rejected with a working remedy; valid tables pass."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_reference_directory, make_small_dataset
from raterstan.data.screening import screen_table
from screening_rates import get_screening_error, iterate_wide_forms, simulate_panel

ESSAYS = make_small_dataset("cct-ml")[1].pivot(index="person", columns="rater", values="score")
PANEL = simulate_panel(np.random.default_rng(0), 80, 3, 6, 0.4).rename_axis("person")

DERIVED_SCORES = {
    "sum": PANEL.sum(axis=1),
    "subtotal": PANEL.iloc[:, 1:].sum(axis=1),
    "mean": PANEL.mean(axis=1).round(1),
    "percentage": (PANEL.sum(axis=1) / 18 * 100).round(),
    "weighted total": PANEL @ [1, 2, 2],
    "median": PANEL.median(axis=1),
    "highest": PANEL.max(axis=1),
    "difference": (PANEL["rater_1"] - PANEL["rater_2"]).abs(),
    "band": PANEL.sum(axis=1) // 4,
}

COVARIATES = {
    "age": np.random.default_rng(1).integers(15, 19, 80),
    "language": np.random.default_rng(2).integers(1, 4, 80),
}


@pytest.mark.parametrize("kind", DERIVED_SCORES | COVARIATES)
def test_extra_column_is_rejected_by_name(kind):
    wide = PANEL.assign(Extra=(DERIVED_SCORES | COVARIATES)[kind]).reset_index()
    with pytest.raises(rs.DataError, match=re.escape("drop=['Extra']")):
        rs.from_wide(wide, "rater")
    actual = rs.from_wide(wide, "rater", drop=["Extra"])
    expected = rs.from_wide(PANEL.reset_index(), "rater")
    pd.testing.assert_frame_equal(actual, expected)
    accepted = rs.from_wide(wide, "rater", accept=["Extra"])
    assert "Extra" in set(screen_table(accepted, rs.MFRM().roles, {})[0]["rater"])


def test_survey_metadata_are_rejected_together():
    metadata = {"Status": 0, "Progress": 100, "Duration (in seconds)": 60, "Finished": 1}
    with pytest.raises(rs.DataError, match=re.escape(f"drop={list(metadata)}")):
        rs.from_wide(PANEL.assign(**metadata).reset_index(), "item")


def test_progress_alone_is_accepted_as_an_item():
    wide = PANEL.rename(columns={"rater_0": "Progress"}).reset_index()
    assert "Progress" in set(rs.from_wide(wide, "item")["item"])


@pytest.mark.parametrize("label", ["Class average", "Points possible", "Out of"])
def test_summary_row_is_rejected_by_its_label(label):
    wide = PANEL.rename(index=str).reset_index()
    wide.loc[80] = [label, 4, 4, 3]
    with pytest.raises(rs.DataError, match=r"Row 80 .* a summary"):
        rs.from_wide(wide, "rater")


def test_sum_is_detected_despite_missing_scores():
    wide = PANEL.astype(float)
    wide.iloc[5], wide.iloc[9, 1] = np.nan, np.nan
    with pytest.raises(rs.DataError, match=r"'Points' .* the sum"):
        rs.from_wide(wide.assign(Points=wide.sum(axis=1)).reset_index(), "rater")


def test_suggested_flags_drop_two_summary_columns(run):
    PANEL.assign(Summe=DERIVED_SCORES["sum"], Schnitt=DERIVED_SCORES["mean"]).to_csv("wide.csv")
    command = ["fit", "CCT-Basic+", "wide.csv", "--across", "rater", "--out", "results"]
    status, output = run(*command)
    flags = shlex.split(" ".join(re.findall(r"--drop='\w+'", output)))
    assert (status, flags) == (2, ["--drop=Summe", "--drop=Schnitt"])
    assert run(*command, *flags)[0] == 0
    assert list(rs.load("results/fit.nc").table("raters").index) == list(PANEL)


@pytest.mark.parametrize("person_count", [8, 40, 300])
@pytest.mark.parametrize("category_count", [2, 5, 0])
def test_raters_in_close_agreement_are_accepted(person_count, category_count):
    rng = np.random.default_rng(0)
    panels = [
        simulate_panel(rng, person_count, rater_count, category_count, noise)
        for rater_count in [3, 8]
        for noise in [0.1, 0.3]
    ]
    messages = [
        get_screening_error(panel.rename_axis("person").reset_index(), "rater") for panel in panels
    ]
    assert messages == [None] * 4


def test_real_ratings_are_accepted():
    forms = iterate_wide_forms(rs.read(get_reference_directory("ratings_guilford") / "ratings.csv"))
    assert [get_screening_error(*form) for form in forms] == [None] * 4


@pytest.mark.parametrize(
    ("label", "statistic"), [("Max", "max"), ("Rater no.", "count"), ("Schnitt", "mean")]
)
def test_summary_row_is_rejected(label, statistic):
    wide = ESSAYS.reset_index()
    wide.loc[60] = [label, *wide.iloc[:, 1:].agg(statistic).round(2)]
    with pytest.raises(rs.DataError, match=r"Row 60 .* a summary or a second header"):
        rs.from_wide(wide, "rater")


@pytest.mark.parametrize("name", ["Max", "Max Weber", "Min Park"])
def test_max_and_min_are_accepted_as_person_names(name):
    wide = ESSAYS.reset_index()
    wide.loc[3, "person"] = name
    assert name in set(rs.from_wide(wide, "rater")["person"])


def test_each_kind_of_extra_column_is_rejected_until_it_is_dropped():
    wide = ESSAYS.rename_axis("Essay").reset_index()
    options = {"across": "rater", "columns": {"person": "essay"}}
    extras = {
        "Mean score": 1.0,
        "all": ESSAYS.sum(axis=1).to_numpy(),
        "no": range(60),
        "": 2.0,
        "remark": "good",
        "Mittelwert": ESSAYS.mean(axis=1).round(2).to_numpy(),
    }
    for name, values in extras.items():
        with pytest.raises(rs.DataError, match=f"The column '{name}' would be read as"):
            rs.from_wide(wide.assign(**{name: values}), **options)
    actual = rs.from_wide(wide.assign(**extras), drop=list(extras), **options)
    pd.testing.assert_frame_equal(actual, rs.from_wide(ESSAYS.reset_index(), "rater"))
