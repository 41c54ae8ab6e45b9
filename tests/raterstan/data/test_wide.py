"""A wide table gives the same observations as its long form."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, make_small_dataset

RATINGS, ESSAYS, RANKINGS = (make_small_dataset(case)[1] for case in ["mfrm-jml", "cct-ml", "fcrm"])
KEY = RANKINGS[["block", "item", "trait", "keying"]].drop_duplicates()


def pivot_to_wide(data, index, columns, values="score"):
    wide = data.pivot(index=index, columns=columns, values=values)
    wide.columns = ["_".join(np.atleast_1d(name)) for name in wide.columns]
    return wide.reset_index()


def has_same_observations(model, data, expected_data, **options):
    actual, expected = model.prepare(data, **options), model.prepare(expected_data)
    return actual.observations.compute_fingerprint() == expected.observations.compute_fingerprint()


@pytest.mark.parametrize("across", [["item"], ["rater"], ["person"], ["rater", "item"]])
def test_any_facet_can_be_in_the_headings(across):
    data = RATINGS.replace({"rater": {"<i>$x_1$": "r1"}}).drop(index=[3, 50])
    wide = pivot_to_wide(
        data, [role for role in ["person", "rater", "item"] if role not in across], across
    )
    assert has_same_observations(rs.MFRM(), rs.from_wide(wide, across), data)


@pytest.mark.parametrize(("ids", "key"), [([], KEY), (["block"], KEY), (["block"], None)])
def test_statement_columns_become_rankings(ids, key):
    wide = pivot_to_wide(RANKINGS, ["person", "rater", *ids], "item", "rank")
    data = rs.from_wide(wide, "statement", statements=key)
    assert has_same_observations(rs.FCRM(), data, RANKINGS, statements=KEY)


def test_most_highest_reverses_the_ranks():
    assert has_same_observations(
        rs.FCRM(), RANKINGS.assign(rank=4 - RANKINGS["rank"]), RANKINGS, most="highest"
    )
    assert not has_same_observations(rs.FCRM(), RANKINGS, RANKINGS, most="highest")


@pytest.mark.parametrize("model", [rs.FCRM(leniency=None), rs.RIM()])
def test_most_and_least_are_read_from_columns_or_words(model):
    data = rs.FCRM(leniency=None).simulate(persons=12, block_size=4, blocks=6, seed=1).data
    key = data[["block", "item", "trait"]].drop_duplicates()
    expected = data.assign(rank=data["rank"].where(data["rank"].isin([1, 4])))
    words = data.assign(rank=data["rank"].map({1: "Most", 4: "least"}))
    ids = [name for name in ["person", "rater", "block"] if name in data]
    picks = words.dropna().pivot(index=ids, columns="rank", values="item").reset_index()
    assert has_same_observations(model, words, expected)
    assert has_same_observations(model, picks, expected, statements=key)
    assert "need a key" in get_error_message(picks, model)
    assert "both most and least" in get_error_message(
        picks.assign(least=picks["Most"]), model, statements=key
    )
    assert "one of the block's" in get_error_message(picks.assign(least="?"), model, statements=key)


def test_errors_quote_the_wide_tables_row():
    wide = pd.DataFrame({"person": ["a", "b"], "Kim": ["1", "2"], "Lee": ["2", "x"]}, [5, 6])
    assert "Row 6 (person b, rater Lee" in get_error_message(rs.from_wide(wide, "rater"), rs.CCT())


@pytest.mark.parametrize("code", ["NA", 99])
def test_missing_codes_do_not_add_statements_to_a_block(code):
    wide = (
        pivot_to_wide(RANKINGS, ["person", "rater", "block"], "item", "rank")
        .astype(object)
        .fillna(code)
    )
    assert has_same_observations(
        rs.FCRM(), rs.from_wide(wide, "statement", missing=99), RANKINGS, statements=KEY
    )


def test_long_table_is_rejected():
    with pytest.raises(rs.DataError, match="long form already"):
        rs.from_wide(ESSAYS, "rater")


def test_fit_of_a_wide_table_suggests_across():
    assert "--across" in get_error_message(pivot_to_wide(ESSAYS, "person", "rater"), rs.CCT())


def test_duplicate_headings_are_rejected():
    wide = pd.DataFrame([["a", 1, 2]], columns=["person", "Kim", "Kim "])
    with pytest.raises(rs.DataError, match="Several columns have the heading 'Kim'"):
        rs.from_wide(wide, "rater")
