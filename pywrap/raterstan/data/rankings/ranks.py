"""Parsing and validation of the rank column."""

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    MissingCodes,
    find_missing_codes,
    parse_numeric_column,
    raise_for_invalid_rows,
)
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.errors import DataError

# Words that are accepted as ranks. Until the block's size is known, they are coded as infinities.
RANK_WORDS = {"most": -np.inf, "m": -np.inf, "least": np.inf, "l": np.inf}


def parse_ranks(
    table: pd.DataFrame, roles: list[str], missing: MissingCodes
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Convert `rank` to numbers, and drop the rankings (groups by `roles`) that have no rank.
    Return the table, and the counts of the dropped rows by reason."""
    rank = table["rank"].mask(find_missing_codes(table["rank"], missing))
    word_masks = [find_missing_codes(rank, word) for word in RANK_WORDS]
    numbers = parse_numeric_column(table.assign(rank=rank.mask(np.any(word_masks, axis=0))), "rank")
    raise_for_invalid_rows(table, np.isinf(numbers), "the rank is not a number.")
    table = table.assign(rank=np.select(word_masks, list(RANK_WORDS.values()), numbers))
    is_empty = table.isna().all(axis=1).to_numpy()
    rankings = table.reset_index(drop=True).groupby(roles, dropna=False, sort=False, observed=True)
    has_rank = rankings["rank"].transform("count").to_numpy() > 0
    if not has_rank.any():
        raise DataError("The data contain no rankings: there are no rows, or no row has a rank.")
    counts = {
        "the row is empty": int(is_empty.sum()),
        "no statement of the block was ranked": int((~has_rank & ~is_empty).sum()),
    }
    return table[has_rank & ~is_empty], {reason: count for reason, count in counts.items() if count}


def normalize_ranks(
    table: pd.DataFrame, ranking: IntArray, block_size: IntArray, best_rank: str
) -> tuple[pd.DataFrame, FloatArray]:
    """Return `table` with its rank words as numbers, for error messages, and each row's validated
    rank with 1 as the most preferred. `ranking` and `block_size` are by row."""
    raw = table["rank"].to_numpy()
    rank = raw if best_rank == "lowest" else block_size + 1 - raw
    rank = np.select([raw == RANK_WORDS["most"], raw == RANK_WORDS["least"]], [1, block_size], rank)
    table, is_ranked = table.assign(rank=np.where(np.isinf(raw), rank, raw)), ~np.isnan(rank)
    raise_for_invalid_rows(
        table,
        is_ranked & ((rank < 1) | (rank > block_size) | (rank != np.round(rank))),
        "a rank must be a whole number from 1 to the number of statements in its block. "
        "Leave a missing rank blank, or declare its code with missing=[...] (--missing).",
    )
    is_tied = pd.DataFrame({"ranking": ranking, "rank": rank}).duplicated(keep=False).to_numpy()
    raise_for_invalid_rows(
        table,
        is_ranked & is_tied,
        "this rank is tied with another in the same block. Break the tie, or leave the ranks of "
        "unordered statements blank.",
    )
    return table, rank


def count_ranked_ends(
    table: pd.DataFrame, ranks: FloatArray, ranking: IntArray, block_size: IntArray
) -> tuple[IntArray, IntArray]:
    """Return each ranking's number of consecutive ranks from the top, and from the bottom.
    `ranks` is (ranking, slot), and `block_size` is by ranking."""
    offsets = np.arange(ranks.shape[1])

    def count_consecutive(sequence: IntArray) -> IntArray:
        is_present = (ranks[:, None, :] == sequence[..., None]).any(axis=2)
        return is_present.cumprod(axis=1).sum(axis=1)

    ranked_count, row_count = np.isfinite(ranks).sum(axis=1), np.bincount(ranking)
    top = count_consecutive(offsets + 1)
    bottom = np.where(top == block_size, 0, count_consecutive(block_size[:, None] - offsets))
    # Absent rows mean unranked statements, except in a ranking that also has blank ranks, or that
    # has only the ranks 1 to k, which could be a complete ranking of a different, smaller block.
    is_ambiguous = (ranked_count < row_count) | ((top == row_count) & (top > 1))
    raise_for_invalid_rows(
        table,
        ((row_count < block_size) & is_ambiguous)[ranking],
        "this ranking has no row for some statements that its block has in other rankings. If they "
        "were presented but not ranked, add their rows with a blank rank; otherwise give this set "
        "of statements its own block label.",
    )
    raise_for_invalid_rows(
        table,
        (top + bottom < ranked_count)[ranking],
        "the ranks of a partial ranking must be consecutive from the top (1, 2, ...) or from the "
        "bottom; 'least' takes the rank equal to the number of statements in the block.",
    )
    return top, bottom
