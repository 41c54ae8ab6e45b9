"""Converting a table with a column per rater, item or statement to long form."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    LEVEL_SEPARATOR,
    MissingCodes,
    find_missing_values,
    format_label,
    get_column_names,
    normalize_label,
    normalize_name,
    select_columns,
)
from raterstan.data.rankings.statements import read_block_members
from raterstan.data.screening import ACCEPTED_LABELS, list_labels
from raterstan.data.wide_validation import match_names, validate_headings, validate_wide_scores
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.limits import validate_table_size

ID_ROLES = ["person", "rater", "item", "task", "block", "group"]


def from_wide(
    data: pd.DataFrame,
    across: str | Sequence[str],
    *,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    accept: Sequence[str] = (),
    statements: pd.DataFrame | None = None,
    missing: MissingCodes = (),
) -> pd.DataFrame:
    """Convert a wide table to the long form that models take, with one row per score or rank.

    Parameters
    ----------
    data : DataFrame
        Id columns, and a column of scores or ranks for each rater, item or statement.
    across : str or list of str
        The role that the other columns' headings name: "rater", "item", "person", a further facet,
        or "statement" for ranks. Two roles, such as ``["rater", "item"]``, take the two rows of a
        header, or split a heading such as "Kim_grammar" at its first underscore.
    columns : dict, optional
        The names of the id columns by role, as in `fit`. The result names them by role.
    keep : list of str, optional
        Id columns other than person, rater, item, task, block and group.
    drop : list of str, optional
        Columns to exclude, and the ids of rows to exclude.
    accept : list of str, optional
        Columns and row ids that hold ratings, although they resemble totals or covariates.
    statements : DataFrame, optional
        For ranks, a key with the `block` of each `statement`.
    missing : scalar or list, optional
        Missing codes. With ranks, they also mark a statement in the blocks that do not contain it.
        Missing codes among scores remain in the result, so pass `missing` to `fit` too.

    Returns
    -------
    DataFrame
        The id columns, the `across` roles and `score`; for statements, the id columns, `item`,
        `rank` and `block`. Each row has the index label of its row in `data`.

    Raises
    ------
    DataError
        If an id column is missing, a heading does not name the `across` roles, or a column or row
        appears to hold totals, covariates or text.

    Examples
    --------
    >>> import pandas as pd
    >>> import raterstan as rs
    >>> wide = pd.DataFrame({"person": ["a", "b"], "Kim": [4, 2], "Lee": [5, 3], "Total": [9, 5]})
    >>> rs.from_wide(wide, "rater", drop=["Total"])
      person rater  score
    0      a   Kim      4
    0      a   Lee      5
    1      b   Kim      2
    1      b   Lee      3
    """
    across, keep, drop, accept = map(list_labels, [across, keep, drop, accept])
    has_ranks = across == ["statement"]
    roles, value_role = (["item"], "rank") if has_ranks else (across, "score")
    if not 1 <= len(set(roles)) == len(roles) <= 2:
        raise DataError(f"across takes one role or two, such as 'rater'; got {across!r}.")
    columns = {role: name for role, name in (columns or {}).items() if role not in roles}
    optional = [x for x in dict.fromkeys([*ID_ROLES, *columns]) if x not in [*roles, *keep]]
    ids = select_columns(data, keep, optional, columns)
    if ids.columns.empty or "person" not in [*ids, *roles]:
        select_columns(data, ["rater" if "person" in roles else "person"])  # raises if it is absent
    id_names = [columns.get(role, role) for role in ids.columns]
    cells = data.loc[:, ~match_names(data.columns, [*id_names, *drop])]
    if cells.shape[1] < 2:
        raise DataError(f"A wide table needs a column per {roles[0]}; this has {cells.shape[1]}.")
    is_dropped = _find_dropped_rows(data, ids, drop)
    ids, cells = ids[~is_dropped], cells[~is_dropped]
    if cells.isna().all(axis=None):
        raise DataError(f"The table has no {value_role}s below its header.")
    names = pd.Series([format_label(name).strip() for name in cells.columns], dtype=object)
    headings = _parse_headings(names, roles)
    if len(duplicates := names[names.duplicated() & (names != "")].unique()):
        raise DataError(
            f"Several columns have the heading '{duplicates[0]}'. Rename or delete one."
        )
    if has_ranks:
        validate_headings(names, roles, accept)
    else:
        validate_wide_scores(ids, names, cells, roles, missing, accept)
    validate_table_size(cells.size, subject="In long form, the data")
    table = ids.iloc[np.arange(len(ids)).repeat(cells.shape[1])].assign(
        **{str(role): np.tile(labels.to_numpy(), len(ids)) for role, labels in headings.items()}
    )
    table[value_role] = cells.to_numpy().ravel()
    table = _assign_blocks(table, statements, missing) if has_ranks else table
    table.attrs = dict(data.attrs)
    if accept:  # `fit` screens the long table too, and must accept these columns' labels
        accepted_headings = headings[match_names(cells.columns, accept)]
        table.attrs[ACCEPTED_LABELS] = [*accept, *accepted_headings.to_numpy().ravel()]
    return table


def _find_dropped_rows(data: pd.DataFrame, ids: pd.DataFrame, drop: list[str]) -> IntArray:
    is_dropped = np.zeros(len(ids), bool)
    for label in drop:
        if normalize_name(label) in get_column_names(data):
            continue
        is_match = ids.astype(object).map(normalize_label).eq(normalize_name(label)).any(axis=1)
        if not is_match.any():
            raise DataError(
                f"drop names '{label}', which is neither a column nor a row's id. The columns are "
                f"{format_list(data.columns, 12)}."
            )
        is_dropped |= is_match.to_numpy()
    return is_dropped


def _parse_headings(names: pd.Series, roles: list[str]) -> pd.DataFrame:
    """Return the labels in each heading, as a column per role."""
    has_two_rows = names.str.contains(LEVEL_SEPARATOR, regex=False)
    if len(roles) == 1 and has_two_rows.all():
        raise DataError(
            f"The header has two rows, as in '{names[0]}'. Name both roles, the upper first, as in "
            "across=['rater', 'item'] (--across rater --across item)."
        )
    if len(roles) == 1:
        return names.to_frame(roles[0])
    separator = re.escape(LEVEL_SEPARATOR) if has_two_rows.any() else "_"
    parts = names.str.extract(f"^(.+?){separator}(.+)$").set_axis(roles, axis=1)
    if len(invalid_names := names[parts.isna().any(axis=1)]):
        raise DataError(
            f"Each heading must name the {' and the '.join(roles)}, in two rows or as in "
            f"Kim_grammar; got {format_list(map(repr, invalid_names))}. Rename such columns, or "
            "list them in drop=[...] (--drop), or in keep=[...] (--keep) if they are ids."
        )
    if parts.nunique().min() == 1:
        raise DataError(
            f"Split at their first underscore, the headings name only one "
            f"{parts.nunique().idxmin()}. Rename them like Kim_grammar."
        )
    return parts


def _assign_blocks(
    table: pd.DataFrame, key: pd.DataFrame | None, missing: MissingCodes
) -> pd.DataFrame:
    """Add the block column if it is absent; otherwise drop the statements outside each block."""
    members = read_block_members(key)
    table["rank"] = table["rank"].mask(find_missing_values(table["rank"], missing))
    labels = {role: table[role].map(format_label) for role in ["block", "item"] if role in table}
    if members is None and "block" not in table:
        return table.assign(block="all")
    if members is None:  # a block contains the statements that any person ranked in it
        by_statement = table["rank"].notna().groupby([*map(np.asarray, labels.values())])
        return table[by_statement.transform("any").to_numpy()]
    if unlisted := sorted(set(labels["item"]) - set(members["item"])):
        raise DataError(f"The key gives no block for these columns: {format_list(unlisted)}.")
    if "block" in table:
        pairs = pd.MultiIndex.from_arrays(list(labels.values()))
        is_member = pairs.isin(pd.MultiIndex.from_frame(members))
        return table[is_member | table["rank"].notna().to_numpy()]
    if members["item"].duplicated().any():
        raise DataError(
            "The key puts a statement in several blocks, so one column cannot hold its ranks. "
            "Give the table a row per person and block, with a block column."
        )
    return table.assign(block=labels["item"].map(members.set_index("item")["block"]).to_numpy())
