"""Indexed rankings, and their construction from one row per ranked statement."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    MissingCodes,
    describe_label_collisions,
    encode_labels,
    parse_numbers,
    raise_for_invalid_rows,
    recode_labels,
    validate_label_collisions,
)
from raterstan.data.rankings.plackett_luce import RankingFormat, compute_log_probability
from raterstan.data.rankings.ranks import count_ranked_ends, normalize_ranks, parse_ranks
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list
from raterstan.utils.hashing import compute_digest
from raterstan.utils.validation import validate_choice

MAX_BLOCK_SIZE = 6
MAX_SIMULATED_RANKING_COUNT = 5_000_000
DIRECTION_NOTES = {
    "lowest": "Rank 1 is read as 'most'. If it is 'least', pass most='highest' (--most highest).",
    "highest": "The highest rank in a block is read as 'most'.",
}
# The roles that identify a ranking, in sort order. With blocks varying fastest, adjacent rankings
# share no parameter, so the processor can pipeline their gradient updates.
KEY_ROLES = ["rater", "task", "person", "block"]


@dataclass(frozen=True)
class Rankings:
    """Rankings, grouped by format. An entry is one statement in one ranking.

    Entries are sorted by format, then by position from least to most preferred, then by ranking,
    so each format's entries reshape to (position, ranking).
    """

    labels: dict[str, pd.Index]  # of `item`, and of each role in `keys`
    keys: dict[str, IntArray]  # each ranking's person and block, and its rater and task if present
    formats: dict[RankingFormat, int]  # the number of rankings of each format
    entry_ranking: IntArray
    entry_item: IntArray
    excluded_row_counts: dict[str, int]  # by reason

    def __len__(self) -> int:
        return sum(self.formats.values())

    def get_entry_codes(self, role: str) -> IntArray:
        """Return each entry's person, block, rater or task; all 0 if the data lack `role`."""
        return self.keys.get(role, np.zeros(len(self), int))[self.entry_ranking]

    def split_by_format(self, per_entry: IntArray) -> Iterator[tuple[RankingFormat, IntArray]]:
        """Split one value per entry into a (position, ranking) array per format."""
        start = 0
        for ranking_format, count in self.formats.items():
            stop = start + ranking_format.size * count
            shape = ranking_format.size, count, *per_entry.shape[1:]
            yield ranking_format, per_entry[start:stop].reshape(shape)
            start = stop

    def select_rankings(self, mask: IntArray) -> tuple[Self, IntArray]:
        """Return the rankings that `mask` selects, and the mask of their entries."""
        entry_mask = mask[self.entry_ranking]
        counts = {x: int(entries[0].sum()) for x, entries in self.split_by_format(entry_mask)}
        subset = replace(
            self,
            keys={role: codes[mask] for role, codes in self.keys.items()},
            formats={ranking_format: count for ranking_format, count in counts.items() if count},
            entry_ranking=(mask.cumsum() - 1)[self.entry_ranking[entry_mask]],
            entry_item=self.entry_item[entry_mask],
        )
        return subset, entry_mask

    def recode_labels(self, calibration_labels: Mapping[str, pd.Index]) -> Self:
        """Recode `item`, and any other roles in `calibration_labels`, to those labels."""
        labels = {**self.labels, **calibration_labels}
        codes = {x: recode_labels(self.labels[x], labels[x]) for x in calibration_labels}
        keys = {role: codes[role][key] if role in codes else key for role, key in self.keys.items()}
        return replace(self, labels=labels, keys=keys, entry_item=codes["item"][self.entry_item])

    def compute_log_probabilities(self, log_odds: FloatArray) -> FloatArray:
        parts = self.split_by_format(log_odds)
        return np.concatenate([compute_log_probability(values, x) for x, values in parts])

    def build_index(self) -> pd.MultiIndex:
        roles = [role for role in ["person", "rater", "task", "block"] if role in self.keys]
        return pd.MultiIndex.from_arrays([self.labels[role][self.keys[role]] for role in roles])

    def get_notes(self) -> list[str]:
        """Describe any partial rankings, and any person labels that differ only in case. Those are
        not an error, because identifiers may be case-sensitive."""
        phrases = [
            f"{format_count(count, 'specifies', 'specify')} the top {x.top_count} and the bottom "
            f"{x.bottom_count} of {x.size} statements"
            for x, count in self.formats.items()
            if x.unranked_count
        ]
        notes = [f"Some rankings are partial: {format_list(phrases)}."] if phrases else []
        return notes + describe_label_collisions(self.labels["person"])

    def compute_fingerprint(self) -> str:
        """Return a digest that does not depend on the order of the input rows."""
        labels = sorted((role, list(map(str, index))) for role, index in self.labels.items())
        codes = [code.astype(np.int64) for code in [*self.keys.values(), self.entry_item]]
        return compute_digest(repr((labels, self.formats)), *codes)

    def build_stan_data(self) -> dict[str, object]:
        return {
            "F": len(self.formats),
            "E": len(self.entry_item),
            "form_count": list(self.formats.values()),
            "form_bottom": [x.bottom_count for x in self.formats],
            "form_open": [x.unranked_count for x in self.formats],
            "form_top": [x.top_count for x in self.formats],
        }


def index_rankings(
    table: pd.DataFrame, missing: MissingCodes = (), best_rank: str = "lowest"
) -> Rankings:
    """Validate and index a table of person, block, item and rank, and optionally rater and task."""
    validate_choice("most, the rank of the best statement,", best_rank, DIRECTION_NOTES)
    roles = [role for role in KEY_ROLES if role in table]
    table, excluded_row_counts = parse_ranks(table[[*roles, "item", "rank"]], roles, missing)
    codes, labels = {}, {}
    for role in [*roles, "item"]:
        codes[role], labels[role] = encode_labels(table, role)
    for role in ["rater", "task", "item"]:
        if role in labels:
            validate_label_collisions(labels[role])
    keys, ranking = factorize_codes(*(codes[role] for role in roles))
    raise_for_invalid_rows(
        table,
        pd.Series(ranking * len(labels["item"]) + codes["item"]).duplicated(),
        "this statement appears twice in one ranking. If the block was ranked more than once, add "
        "a rater or task column that distinguishes the rankings.",
    )

    items = _build_block_items(codes["block"], codes["item"], labels)[keys[-1]]  # (ranking, slot)
    size = (items >= 0).sum(axis=1)
    table, rank = normalize_ranks(table, ranking, size[ranking], best_rank)
    ranks = np.full(items.shape, np.nan)
    ranks[ranking, (items[ranking] == codes["item"][:, None]).argmax(axis=1)] = rank
    top, bottom = count_ranked_ends(table, ranks, ranking, size)

    # Unranked statements lie between the top and the bottom, in the order of their labels.
    ranks = np.where(np.isnan(ranks), top[:, None] + 0.5, ranks)
    slot_order = np.argsort(np.where(items >= 0, -ranks, np.inf), axis=1, kind="stable")
    items = np.take_along_axis(items, slot_order, axis=1)  # (ranking, position)
    is_complete = top + bottom >= size - 1  # a single unranked statement has a determined rank
    top, bottom = np.where(is_complete, size, top), np.where(is_complete, 0, bottom)
    format_fields, format_index = factorize_codes(bottom, size - bottom - top, top)
    order = np.argsort(format_index, kind="stable")
    formats, entry_rankings, entry_items = {}, [], []
    for index, fields in enumerate(zip(*format_fields, strict=True)):
        ranking_format = RankingFormat(*map(int, fields))
        rows = np.flatnonzero(format_index[order] == index)
        formats[ranking_format] = len(rows)
        entry_rankings.append(np.tile(rows, ranking_format.size))
        entry_items.append(items[order[rows], : ranking_format.size].T.ravel())
    role_codes = {role: key[order] for role, key in zip(roles, keys, strict=True)}
    entry_ranking, entry_item = np.concatenate(entry_rankings), np.concatenate(entry_items)
    return Rankings(labels, role_codes, formats, entry_ranking, entry_item, excluded_row_counts)


def describe_rank_direction(table: pd.DataFrame, best_rank: str) -> list[str]:
    """State the direction of any numeric ranks, because the data cannot confirm it."""
    return [DIRECTION_NOTES[best_rank]] if parse_numbers(table["rank"])[0].notna().any() else []


def _build_block_items(block: IntArray, item: IntArray, labels: dict[str, pd.Index]) -> IntArray:
    """Return each block's statements as a (block, slot) array, padded with -1."""
    (block, item), _ = factorize_codes(block, item)
    sizes = np.bincount(block)
    if (is_invalid := (sizes < 2) | (sizes > MAX_BLOCK_SIZE)).any():
        index = int(is_invalid.argmax())
        members = labels["item"][item[block == index]]
        raise DataError(
            f"Block {labels['block'][index]} has {format_count(len(members), 'statement')} "
            f"({format_list(members)}); a block needs 2 to {MAX_BLOCK_SIZE}. Give each set of "
            "jointly presented statements its own block label."
        )
    items = np.full((len(sizes), sizes.max()), -1)
    items[block, np.arange(len(block)) - np.searchsorted(block, block)] = item
    return items
