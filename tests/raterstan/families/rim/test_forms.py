import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raterstan as rs
from raterstan.data.linking import label_components
from raterstan.families.rim.data.forms import build_linked_pairs


def make_key(counts):
    trait = np.repeat(range(len(counts)), counts)
    return pd.DataFrame({"statement": [f"s{n + 1}" for n in range(len(trait))], "trait": trait})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 7), min_size=2, max_size=8))
def test_pairs_are_between_traits_and_link_all_statements(counts):
    trait = np.repeat(range(len(counts)), counts)
    pair_counts = {"complete": (sum(counts) ** 2 - sum(n * n for n in counts)) // 2}
    if 2 * max(counts) <= sum(counts) > 2:
        pair_counts["minimum"] = sum(counts)
    for linking, pair_count in pair_counts.items():
        pairs = build_linked_pairs(trait, linking)
        assert len(set(map(frozenset, pairs))) == len(pairs) == pair_count
        assert (trait[pairs[:, 0]] != trait[pairs[:, 1]]).all()
        assert len(set(label_components(*pairs.T, len(trait)))) == 1


@pytest.mark.parametrize(("linking", "pair_count"), [("complete", 26), ("minimum", 9)])
def test_design_puts_key_on_common_scale(linking, pair_count):
    key = make_key([2, 3, 4])
    pairs, trait = rs.RIM.design(key, linking), key.set_index("statement")["trait"]
    assert len(set(map(frozenset, pairs.to_numpy()))) == len(pairs) == pair_count
    assert (pairs["first"].map(trait) != pairs["second"].map(trait)).all()
    assert list(rs.RIM.linking(pairs, key)["statements_on_scale"]) == [9] * 9


def test_linking_table_identifies_separate_scales():
    pairs = pd.DataFrame({"first": ["s1", "s2", "s4"], "second": ["s3", "s3", "s5"]})
    table = rs.RIM.linking(pairs, make_key([2, 2, 2]))
    assert table["scale"].to_dict() == {"s1": 1, "s2": 1, "s3": 1, "s4": 2, "s5": 2, "s6": 3}
    assert list(table.index[~table["utility_identified"]]) == ["s3", "s4", "s5", "s6"]
