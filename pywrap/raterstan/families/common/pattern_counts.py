"""Observed, expected and replicated counts of each block's ranking patterns, by rater."""

from collections.abc import Callable, Mapping
from itertools import permutations
from math import factorial
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.core.likelihood import PredictedCounts
from raterstan.data.rankings.plackett_luce import RankingFormat, compute_log_probability
from raterstan.data.rankings.table import Rankings
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    ParameterValues,
    draw_categories,
    factorize_codes,
)

MAX_PATTERN_COUNT = 30  # with more, nearly every cell would be empty


class _FormatGroup(NamedTuple):
    """The rankings of one format. A slot is a statement's index within its block, by label."""

    ranking_format: RankingFormat
    entries: IntArray  # (slot, ranking)
    patterns: IntArray  # (position, pattern): the slot at each position
    first_cell: IntArray  # of each ranking's block and rater


class PatternCounts:
    """The predictive check's table, with one cell per block, rater and pattern."""

    def __init__(
        self, rankings: Rankings, compute_log_odds: Callable[[ParameterValues], FloatArray]
    ) -> None:
        self._compute_log_odds = compute_log_odds
        self._groups = []
        frames: list[pd.DataFrame] = []
        for full_format, entries in rankings.split_by_format(np.arange(len(rankings.entry_item))):
            ranking_format = _coarsen_format(full_format)
            patterns = _enumerate_patterns(ranking_format)
            order = np.argsort(rankings.entry_item[entries], axis=0)
            by_slot = np.take_along_axis(entries, order, axis=0)
            keys = [rankings.get_entry_codes(role)[entries[0]] for role in ["block", "rater"]]
            (block, rater), stratum = factorize_codes(*keys)
            first_cell = stratum * patterns.shape[1]
            cell = first_cell + _match_patterns(np.argsort(order, axis=0), patterns, ranking_format)

            representatives = by_slot[:, np.unique(stratum, return_index=True)[1]].T
            statements = rankings.labels["item"].to_numpy()[rankings.entry_item[representatives]]
            rows = statements[:, patterns.T].reshape(-1, ranking_format.size)
            names = [_format_pattern(row, ranking_format) for row in rows]
            labels = {
                role: rankings.labels[role][codes.repeat(patterns.shape[1])]
                for role, codes in {"block": block, "rater": rater}.items()
                if role in rankings.labels
            }
            first_cell += sum(map(len, frames))
            self._groups.append(_FormatGroup(ranking_format, by_slot, patterns, first_cell))
            observed = np.bincount(cell, minlength=len(names))
            frames.append(pd.DataFrame({**labels, "pattern": names, "observed": observed}))
        self.cells = pd.concat(frames, ignore_index=True)
        groupings = {"block": ["pattern"], "rater": ["block", "pattern"]}
        self.groupings: Mapping[str, list[str]] = {
            role: columns for role, columns in groupings.items() if role in self.cells
        }

    def predict(self, point: ParameterValues, rng: np.random.Generator) -> PredictedCounts:
        log_odds = self._compute_log_odds(point)
        expected, replicated = np.zeros((2, len(self.cells)))
        for group in self._groups:
            by_pattern = log_odds.take(group.entries)[group.patterns]
            probabilities = np.exp(compute_log_probability(by_pattern, group.ranking_format))
            for pattern, probability in enumerate(probabilities):
                expected += np.bincount(group.first_cell + pattern, probability, len(expected))
            cell = group.first_cell + draw_categories(probabilities.T, rng)
            replicated += np.bincount(cell, minlength=len(replicated))
        return PredictedCounts(expected, replicated)


def _coarsen_format(ranking_format: RankingFormat) -> RankingFormat:
    """Treat the lowest ranked positions as unranked, until MAX_PATTERN_COUNT is not exceeded."""
    bottom, unranked, top = ranking_format
    while factorial(ranking_format.size) // factorial(unranked) > MAX_PATTERN_COUNT:
        bottom, top = (bottom - 1, top) if bottom else (0, top - 1)
        unranked += 1
    return RankingFormat(bottom, unranked, top)


def _enumerate_patterns(ranking_format: RankingFormat) -> IntArray:
    unranked = ranking_format.unranked_positions
    orders = [list(order[::-1]) for order in permutations(range(ranking_format.size))]
    return np.array([order for order in orders if order[unranked] == sorted(order[unranked])]).T


def _match_patterns(slots: IntArray, patterns: IntArray, ranking_format: RankingFormat) -> IntArray:
    """Return the index of the pattern that matches each column of `slots` where it is ranked."""
    weights = ranking_format.size ** np.arange(ranking_format.size)
    weights[ranking_format.unranked_positions] = 0
    return pd.Index(weights @ patterns).get_indexer(pd.Index(weights @ slots))


def _format_pattern(labels_by_position: IntArray, ranking_format: RankingFormat) -> str:
    names = [str(label) for label in labels_by_position]
    if ranking_format.unranked_count:
        names[ranking_format.unranked_positions] = ["..."]
    return " > ".join(reversed(names))
