"""Each statement's trait and keying, from the data's columns or from a separate key."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    encode_labels,
    format_label,
    parse_numeric_column,
    raise_for_invalid_rows,
    select_columns,
    validate_label_collisions,
)
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list

KEY_COLUMNS = ["statement", "item", "trait", "keying", "block"]


@dataclass(frozen=True)
class Statements:
    traits: pd.Index
    trait: IntArray  # by statement
    keying: FloatArray  # by statement: +1, -1, or 0 if unspecified
    notes: list[str]

    @property
    def trait_labels(self) -> pd.Index:
        """The label of each statement's trait."""
        return self.traits[self.trait]


def index_statements(table: pd.DataFrame, items: pd.Index, key: pd.DataFrame | None) -> Statements:
    """Collect one trait and at most one keying for each of `items`, from `table` and `key`."""
    sources = [table] if key is None else [table, _read_key(key, items)]
    rows = pd.concat([x.filter(["item", "trait", "keying"]) for x in sources]).astype(object)
    if "trait" not in rows:
        raise DataError(
            "The data have no column 'trait'. Add it, name it with columns={'trait': ...} "
            "(--column trait=NAME), or pass a key with statements=... (--statements FILE)."
        )
    key_items = pd.Series(items) if key is None else sources[-1]["item"].dropna()
    if not key_items.isin(items).any():
        raise DataError(f"The key names none of the data's statements ({format_list(items)}).")
    notes = []
    if len(unused := key_items[~key_items.isin(items)].unique()):
        subject = format_count(len(unused), "statement that was", "statements that were")
        notes.append(f"The key names {subject} not ranked: {format_list(unused)}.")
    rows = rows[rows["item"].isin(items)].reindex(columns=["item", "trait", "keying"])
    rows["keying"] = parse_numeric_column(rows, "keying")
    is_invalid = rows["keying"].abs().fillna(1) != 1
    raise_for_invalid_rows(rows, is_invalid, "keying must be +1, -1 or blank.")

    by_item = rows.groupby("item", sort=False)[["trait", "keying"]]
    for role, first in by_item.transform("first").items():
        raise_for_invalid_rows(
            rows,
            rows[role].notna().to_numpy() & (rows[role].to_numpy() != first.to_numpy()),
            f"this statement has another {role} in an earlier row. A statement must have the same "
            f"{role} in every block; give different statements different labels.",
        )
    statements = by_item.first().reindex(items)
    if len(unassigned := items[statements["trait"].isna()]):
        raise DataError(
            f"No trait is given for {format_count(len(unassigned), 'statement')}: "
            f"{format_list(unassigned)}. Complete the key or the trait column."
        )
    trait, traits = encode_labels(statements, "trait")
    validate_label_collisions(traits)
    return Statements(traits, trait, np.nan_to_num(statements["keying"].to_numpy(float)), notes)


def _read_key(key: pd.DataFrame, items: pd.Index) -> pd.DataFrame:
    """Return `key` with a column `item`, whose labels have the type of the matching `items`."""
    key = select_columns(key, [], ["item", "statement", "trait", "keying"])
    if ("item" in key) == ("statement" in key) or key.shape[1] < 2:
        raise DataError("The statement key requires a 'statement' column, and 'trait' or 'keying'.")
    key.index = pd.Index([f"{row} of the key" for row in key.index])
    key, by_text = key.rename(columns={"statement": "item"}), {format_label(x): x for x in items}
    labels = key["item"].astype(object)
    labels = labels.map(lambda x: by_text.get(format_label(x), x), na_action="ignore")
    return key.assign(item=labels)


def read_block_members(key: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return the `block` and `item` labels of `key` as text, or None if it lists no blocks."""
    if key is None:
        return None
    table = select_columns(key, [], ["block", "statement", "item"])
    if "block" not in table or table.shape[1] != 2:
        return None
    members = table.set_axis(["block", "item"], axis=1).dropna(how="all").astype(object)
    raise_for_invalid_rows(
        members, members.isna().any(axis=1), "each row of the key needs a block and a statement."
    )
    return members.map(format_label).drop_duplicates()
