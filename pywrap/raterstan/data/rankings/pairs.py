"""Indexing one row per paired comparison as rankings of two statements."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    BLANK_VALUES,
    MISSING_CODE_HINT,
    MissingCodes,
    drop_blank_columns,
    encode_labels,
    find_missing_codes,
    format_label,
    get_column_names,
    normalize_missing_codes,
    normalize_name,
    raise_for_invalid_rows,
    select_columns,
    validate_label_collisions,
)
from raterstan.data.rankings.picks import PICKS, select_rankings
from raterstan.data.rankings.plackett_luce import RankingFormat
from raterstan.data.rankings.table import KEY_ROLES, Rankings
from raterstan.utils.arrays import IntArray, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

SIDES = ["first", "second"]
OUTCOMES = ["winner", "loser"]
_SIDE_CODES = [["first", "1"], ["second", "2"]]
_RECODE_HINT = "Recode the choices as 'first' and 'second'."


def select_responses(
    data: pd.DataFrame,
    extra_roles: Sequence[str],
    columns: Mapping[str, str] | None,
    key: pd.DataFrame | None,
    missing: MissingCodes,
) -> pd.DataFrame:
    """Return the columns of pairs or of ranked blocks, whichever layout matches more columns."""
    roles = {*get_column_names(data), *(columns or {})}
    default_roles = ["rater", "task", "keying"]
    optional = [*default_roles, *extra_roles]
    if (roles >= set(OUTCOMES) and "chosen" not in roles) or set(OUTCOMES) & set(columns or {}):
        table = select_columns(data, ["person", *OUTCOMES], optional, columns)
        table = table.rename(columns=dict(zip(OUTCOMES, SIDES, strict=True)))
        table = table.assign(chosen=table["first"])
    elif len(roles & {*SIDES, "chosen"}) >= len(roles & {"block", "item", "rank", *PICKS}):
        table = select_columns(data, ["person", *SIDES, "chosen"], optional, columns)
    else:
        table = select_rankings(data, ["trait", *optional], columns, key, missing)
    return drop_blank_columns(table, default_roles)


def index_pairs(table: pd.DataFrame, missing: MissingCodes = ()) -> tuple[Rankings, pd.DataFrame]:
    """Validate and index a table of person, first, second, chosen, and optionally rater and task.

    Return the rankings, and each block's first and second statement. A pair is the same block in
    either order. If it was presented in both, its statements are listed in label order.
    """
    roles = [role for role in KEY_ROLES if role in table and role != "block"]
    table = table[[*roles, *SIDES, "chosen"]]
    table, is_first_chosen, excluded_row_counts = _parse_choices(table, missing)
    (first, second), statements = encode_sides(table)
    codes, labels = {}, {"item": statements}
    for role in roles:
        codes[role], labels[role] = encode_labels(table, role)
    is_reversed = first > second
    sides, codes["block"] = factorize_codes(np.minimum(first, second), np.maximum(first, second))
    left, right = np.where(np.bincount(codes["block"], ~is_reversed) > 0, sides, sides[::-1])
    blocks = pd.DataFrame({"first": statements[left], "second": statements[right]})
    names = [f"{x} vs {y}" for x, y in blocks.itertuples(index=False)]
    blocks.index = labels["block"] = pd.Index(names, name="block")
    (*keys, _), ranking = factorize_codes(*codes.values(), is_reversed.astype(int))
    raise_for_invalid_rows(
        table,
        pd.Series(ranking).duplicated(),
        "this person already has a response to this pair. Delete the row if it is a duplicate; if "
        "the pair was presented again, add a task column that distinguishes the responses.",
    )
    order = np.argsort(ranking)
    loser_and_winner = np.where(is_first_chosen, [second, first], [first, second])[:, order]
    rankings = Rankings(
        labels=labels,
        keys=dict(zip(codes, keys, strict=True)),
        formats={RankingFormat(bottom_count=0, unranked_count=0, top_count=2): len(order)},
        entry_ranking=np.tile(np.arange(len(order)), 2),
        entry_item=loser_and_winner.ravel(),
        excluded_row_counts=excluded_row_counts,
    )
    return rankings, blocks


def encode_sides(table: pd.DataFrame) -> tuple[IntArray, pd.Index]:
    """Return the codes of the first and of the second statements, and their common labels."""
    (first, first_labels), (second, second_labels) = (encode_labels(table, side) for side in SIDES)
    # In a column with blanks, pandas stores the label 7 as 7.0.
    labels = [int(x) if format_label(x) != str(x) else x for x in [*first_labels, *second_labels]]
    if len(set(map(type, labels))) > 1:
        labels = list(map(str, labels))
    codes, statements = encode_labels(pd.DataFrame({"item": labels}, dtype=object), "item")
    validate_label_collisions(statements.rename("statement"))
    first, second = codes[first], codes[len(first_labels) + second]
    raise_for_invalid_rows(table, first == second, "a statement is paired with itself.")
    return np.array([first, second]), statements


def _parse_choices(
    table: pd.DataFrame, missing: MissingCodes
) -> tuple[pd.DataFrame, IntArray, dict[str, int]]:
    """Return the rows that have a choice, whether each chose `first`, and the counts of the other
    rows by reason."""
    (chosen, first, second), texts = _encode_jointly(table[["chosen", *SIDES]])
    is_blank = chosen < 0
    is_first_chosen = (chosen == first) & ~is_blank
    is_statement = is_first_chosen | (chosen == second) & ~is_blank
    is_missing_code = find_missing_codes(table["chosen"], missing)
    raise_for_invalid_rows(
        table, is_missing_code & is_statement, "the chosen statement is also a missing code."
    )
    is_blank |= texts.isin(BLANK_VALUES)[chosen] & ~is_statement & ~is_missing_code
    has_choice = ~is_blank & ~is_missing_code
    if not has_choice.any():
        raise DataError("The data contain no choices: there are no rows, or no row has a choice.")
    is_valid = is_statement
    if not is_statement.any():
        is_first_chosen, is_second_chosen = (texts.isin(codes)[chosen] for codes in _SIDE_CODES)
        is_valid = is_first_chosen | is_second_chosen
    if (is_invalid := has_choice & ~is_valid).any():
        _raise_for_invalid_choices(table, is_invalid, texts[np.unique(chosen[has_choice])])
    is_first_chosen = is_first_chosen[has_choice]
    if is_missing_code.any() and has_choice.sum() >= 20 and len(np.unique(is_first_chosen)) == 1:
        raise DataError(f"Without the missing codes, one side is always chosen. {_RECODE_HINT}")
    missing_codes = format_list(normalize_missing_codes(missing))
    counts = {
        "the choice is blank": int(is_blank.sum()),
        f"the choice is a missing code ({missing_codes})": int(is_missing_code.sum()),
    }
    return table[has_choice], is_first_chosen, {x: count for x, count in counts.items() if count}


def _raise_for_invalid_choices(table: pd.DataFrame, is_invalid: IntArray, codes: pd.Index) -> None:
    if len(codes) == 2:
        problem = f"the codes of chosen ({format_list(codes)}) are ambiguous. {_RECODE_HINT}"
    else:
        code = repr(format_label(table["chosen"][is_invalid].iloc[0]))
        problem = (
            "chosen must name one of the two statements, or be 'first' or 'second' in every row. "
            f"The model allows no ties. {MISSING_CODE_HINT.format(code)}"
        )
    raise_for_invalid_rows(table, is_invalid, problem)


def _encode_jointly(table: pd.DataFrame) -> tuple[list[IntArray], pd.Index]:
    """Encode all columns by one index of texts, ignoring case and type. A blank gets code -1."""
    columns = [pd.factorize(column) for _, column in table.items()]
    # In a column with blanks, pandas writes the label 7 as 7.0.
    column_texts = [
        [re.sub(r"^(\d+)\.0$", r"\1", normalize_name(format_label(value))) for value in values]
        for _, values in columns
    ]
    texts = pd.Index([*(x for column in column_texts for x in column), ""], dtype=object).unique()
    mappings = (np.append(texts.get_indexer(pd.Index(column)), -1) for column in column_texts)
    return [mapping[codes] for mapping, (codes, _) in zip(mappings, columns, strict=True)], texts
