"""Test forms whose pairs put all statements on a common scale."""

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    encode_labels,
    recode_labels,
    select_columns,
    validate_label_collisions,
)
from raterstan.data.rankings.pairs import SIDES, encode_sides
from raterstan.data.rankings.statements import Statements, index_statements
from raterstan.families.rim.data.linked_sets import LinkedSets
from raterstan.families.rim.data.model_data import validate_positive_keying
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice


def build_form(key: pd.DataFrame, linking: str) -> pd.DataFrame:
    labels, statements = _index_key(key)
    if len(labels) < 2:
        raise DataError(f"A form requires at least 2 statements; the key has {len(labels)}.")
    first, second = build_linked_pairs(statements.trait, linking).T
    if linking == "complete":  # counterbalance, so that position bias is not confounded with traits
        is_swapped = (first + second) % 2 == 0
        first, second = np.where(is_swapped, [second, first], [first, second])
    return pd.DataFrame({"first": labels[first], "second": labels[second]})


def find_linked_sets(pairs: pd.DataFrame, key: pd.DataFrame) -> LinkedSets:
    """Return the linked sets of all statements in `key`, including any that `pairs` omits."""
    (first, second), items = encode_sides(select_columns(pairs, SIDES).dropna(how="all"))
    index_statements(pd.DataFrame(), items, key)  # raises if the key lacks a paired statement
    labels, statements = _index_key(key)
    codes = recode_labels(items, labels)
    return LinkedSets.from_pairs(codes[first], codes[second], labels, statements)


def _index_key(key: pd.DataFrame) -> tuple[pd.Index, Statements]:
    rows = select_columns(key, ["statement", "trait"]).dropna(how="all")
    labels = encode_labels(rows, "statement")[1]
    validate_label_collisions(labels)
    statements = index_statements(pd.DataFrame(), labels, key)
    validate_positive_keying(labels[statements.keying < 0])
    return labels, statements


def build_linked_pairs(trait: IntArray, linking: str) -> IntArray:
    """Return a (pair, 2) array of statements. With one trait, any two may be paired."""
    validate_choice("linking", linking, ["complete", "minimum"])
    if linking == "minimum" and len(trait) > 2:
        order = build_ring(trait)
        return np.column_stack([order, np.roll(order, -1)])
    pairs = np.column_stack(np.triu_indices(len(trait), 1))
    return pairs[np.ptp(trait[pairs], axis=1) > 0] if trait.any() else pairs


def build_ring(trait: IntArray) -> IntArray:
    """Return a cyclic order of the statements in which adjacent statements differ in trait, and
    all pairs of traits are adjacent about equally often."""
    if not trait.any():
        return np.arange(len(trait))
    remaining = np.bincount(trait)
    if 2 * remaining.max() > len(trait):
        raise DataError(
            f"One trait has {remaining.max()} of the {len(trait)} statements, but minimum linking "
            "allows at most half. Balance the traits, or use linking='complete'."
        )
    one_hot = np.eye(len(remaining), dtype=int)
    pair_counts = np.zeros_like(one_hot)
    sequence = [int(remaining.argmax())]
    remaining -= one_hot[sequence[0]]
    while remaining.any():
        # After a candidate trait, the remaining statements must still be able to close the ring.
        capacity = remaining.sum() - one_hot - one_hot[sequence[0]]
        is_feasible = (2 * (remaining - one_hot) <= capacity).all(axis=1)
        is_allowed = is_feasible & (remaining > 0) & (one_hot[sequence[-1]] == 0)
        next_trait = int(np.lexsort((pair_counts[sequence[-1]], -remaining, ~is_allowed))[0])
        pair_counts[[next_trait, sequence[-1]], [sequence[-1], next_trait]] += 1
        remaining[next_trait] -= 1
        sequence.append(next_trait)
    order = np.empty(len(trait), int)
    order[np.argsort(sequence, kind="stable")] = np.argsort(trait, kind="stable")
    return order
