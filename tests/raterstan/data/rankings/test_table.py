import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, simulate_unbalanced_rankings
from raterstan.data.rankings.plackett_luce import RankingFormat

MODEL = rs.FCRM(leniency=None)
_ = np.nan


def make_rankings(first_ranks, statements="abcd"):
    """Return 10 persons' rankings of one block. The first, in rows 0 to 3, has `first_ranks`."""
    size = len(statements)
    return pd.DataFrame(
        {
            "person": np.arange(10).repeat(size),
            "block": "B",
            "item": list(statements) * 10,
            "trait": list(statements.upper()) * 10,
            "rank": [*first_ranks, *list(range(1, size + 1)) * 9],
        }
    )


def get_first_ranking(data):
    rankings = MODEL.prepare(data).rankings
    is_first = rankings.get_entry_codes("person") == 0
    ranking_format = next(x for x, mask in rankings.split_by_format(is_first) if mask.any())
    return ranking_format, "".join(rankings.labels["item"][rankings.entry_item[is_first]][::-1])


@pytest.mark.parametrize(
    "ranks, ranking_format, order",
    [
        ([3, 1, 4, 2], RankingFormat(0, 0, 4), "bdac"),
        ([3, 1, 4, _], RankingFormat(0, 0, 4), "bdac"),
        ([_, _, 1, _], RankingFormat(0, 3, 1), "cdba"),
        ([4, _, 1, _], RankingFormat(1, 2, 1), "cdba"),
        ([_, 4, _, _], RankingFormat(1, 3, 0), "dcab"),
        (["2", "NA", " 1 ", ""], RankingFormat(0, 2, 2), "cadb"),
    ],
)
def test_ranks_determine_format_and_order(ranks, ranking_format, order):
    assert get_first_ranking(make_rankings(ranks)) == (ranking_format, order)


def test_absent_rows_mean_unranked_statements_unless_ambiguous():
    for ranks in [[_, _, 1, _], [4, _, 1, _]]:
        assert get_first_ranking(make_rankings(ranks).dropna()) == get_first_ranking(
            make_rankings(ranks)
        )
    assert "own block label" in get_error_message(make_rankings([1, 2, _, _]).dropna(), MODEL)
    assert "own block label" in get_error_message(make_rankings([1, _, _, _]).drop(index=3), MODEL)


def test_notes_describe_how_ambiguous_input_was_read():
    data = make_rankings([1, 2, _, _]).replace({"person": {1: "p", 2: "P"}})
    key = pd.DataFrame({"statement": ["a", "bb"], "keying": 1})
    partial, persons, unused, direction = MODEL.prepare(data, statements=key).notes
    assert "Rank 1 is read as 'most'" in direction
    assert "1 specifies the top 2 and the bottom 0 of 4" in partial
    assert "'P', 'p'" in persons
    assert "1 statement that was not ranked: bb" in unused


@pytest.mark.parametrize(
    "ranks, row, cause",
    [
        ([1, 2, 2, 4], 1, "tied"),
        ([1, 2, 3, 5], 3, "whole number from 1"),
        ([0, 1, 2, 3], 0, "whole number from 1"),
        ([1, 2.5, _, 4], 1, "whole number from 1"),
        ([1, 2, -9, _], 2, "Leave a missing rank blank"),
        ([1, "two", 3, 4], 1, "not a number"),
        ([1, _, 3, _], 0, "'least' takes the rank"),
    ],
)
def test_invalid_rank_raises_error_with_row_and_cause(ranks, row, cause):
    message = get_error_message(make_rankings(ranks), MODEL)
    assert message.startswith(f"Row {row} (")
    assert "person 0, block B" in message
    assert cause in message


@pytest.mark.parametrize(
    "column, value, cause",
    [
        ("item", "a", "Row 5 .* appears twice"),
        ("person", " ", "Row 5 .* person is blank"),
        ("trait", "A", "Row 5 .* another trait"),
        ("keying", 2, "Row 5 .* keying must be"),
        ("keying", -1, "Row 5 .* another keying"),
        ("block", "C", r"Block C has 1 statement \("),
    ],
)
def test_inconsistent_cell_raises_error_with_cause(column, value, cause):
    data = make_rankings([1, 2, 3, 4]).assign(keying=1).astype(object)
    data.loc[5, column] = value
    with pytest.raises(rs.DataError, match=cause):
        MODEL.fit(data)


def test_oversized_block_and_empty_data_are_rejected():
    assert "needs 2 to 6" in get_error_message(make_rankings(range(1, 8), "abcdefg"), MODEL)
    assert "no rankings" in get_error_message(make_rankings([1, 2, 3, 4]).assign(rank=_), MODEL)
    assert "no rankings" in get_error_message(make_rankings([1, 2, 3, 4])[:0], MODEL)


def test_labels_that_differ_only_in_case_are_rejected():
    data = make_rankings([1, 2, 3, 4]).replace({"trait": {"B": "a"}})
    assert "'A', 'a' differ only in case" in get_error_message(data, MODEL)


def test_excluded_rows_are_counted():
    data = pd.concat([make_rankings([_, _, _, _]), make_rankings([1, 2, 3, 4]).assign(block="C")])
    data.loc[99] = _
    assert MODEL.prepare(data).rankings.excluded_row_counts == {
        "the row is empty": 1,
        "no statement of the block was ranked": 4,
    }


def test_separate_key_provides_traits_and_keying():
    data = make_rankings([1, 2, 3, 4]).drop(columns="trait")
    key = pd.DataFrame({"Statement": [*"dcbaz"], "Trait": [*"yyxxz"], "Keying": [-1, 1, _, 1, 1]})
    statements = MODEL.prepare(data, statements=key).statements
    assert statements.trait_labels.tolist() == [*"xxyy"]
    assert statements.keying.tolist() == [1, 0, 1, -1]
    assert "for 1 statement: d." in get_error_message(data, MODEL, statements=key[1:])
    assert "no column 'trait'" in get_error_message(data, MODEL)


def test_stan_data_is_invariant_to_row_order_and_column_names():
    model = rs.model("2P-MF-FCRM-RL")
    data = simulate_unbalanced_rankings(model)[0]
    original = data.copy()
    shuffled = data.sample(frac=1, random_state=1).rename(columns=str.upper).iloc[:, ::-1]
    shuffled = shuffled.rename(columns={"PERSON": "student"}).assign(person="ignored")
    shuffled.index = pd.Index([0] * len(shuffled), name="item")
    np.testing.assert_equal(
        model.stan_data(shuffled, columns={"person": "Student"}), model.stan_data(data)
    )
    pd.testing.assert_frame_equal(data, original)
