"""Selecting rankings from a table, as ranks or as the statements picked as most and least."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    MissingCodes,
    find_missing_codes,
    format_label,
    get_column_names,
    raise_for_invalid_rows,
    select_columns,
)
from raterstan.data.rankings.statements import read_block_members
from raterstan.utils.errors import DataError

PICKS = ["most", "least"]
RANKING_ROLES = ["person", "block", "item", "rank", *PICKS, "trait", "rater", "task", "keying"]


def select_rankings(
    data: pd.DataFrame,
    optional: Sequence[str],
    columns: Mapping[str, str] | None,
    key: pd.DataFrame | None,
    missing: MissingCodes,
) -> pd.DataFrame:
    """Return a table of person, block, item, rank and any `optional` roles that `data` has."""
    roles = {*get_column_names(data), *(columns or {})}
    if "rank" in roles or roles.isdisjoint(PICKS):
        return select_columns(data, ["person", "block", "item", "rank"], optional, columns)
    table = select_columns(data, ["person", "block"], [*PICKS, *optional], columns)
    if (members := read_block_members(key)) is None:
        raise DataError(
            "Most-least responses need a key that lists every block's statements, with the "
            "columns 'block' and 'statement': pass statements=... (--statements FILE)."
        )
    labels = table.reindex(columns=["block", *PICKS]).astype(object)
    labels = labels.map(format_label, na_action="ignore")
    is_unknown = ~labels["block"].isin(members["block"]) & table.notna().any(axis=1)
    raise_for_invalid_rows(table, is_unknown, "the key does not have this block.")
    member_index = pd.MultiIndex.from_frame(members)
    for pick in PICKS:
        is_member = pd.MultiIndex.from_frame(labels[["block", pick]]).isin(member_index)
        labels[pick] = labels[pick].mask(find_missing_codes(labels[pick], missing))
        raise_for_invalid_rows(
            table,
            labels[pick].notna() & ~is_member,
            f"'{pick}' must name one of the block's statements in the key. Leave a missing "
            "response blank, or declare its code with missing=[...] (--missing).",
        )
    is_tied = labels["most"] == labels["least"]
    raise_for_invalid_rows(table, is_tied, "one statement is both most and least.")
    entries = labels.assign(row=np.arange(len(labels))).merge(members, on="block")
    rank = np.select([entries["item"] == entries[pick] for pick in PICKS], PICKS, "")
    rows = table.drop(columns=PICKS, errors="ignore").iloc[entries["row"]]
    return rows.assign(item=entries["item"].to_numpy(), rank=rank)
