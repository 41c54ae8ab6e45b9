"""The sufficient statistics of the rankings, decomposed into successive picks from choice sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from raterstan.data.rankings.table import Rankings
from raterstan.utils.arrays import IntArray, factorize_codes


class PickCounts:
    """Each person's counts of picks, given one `rater` and `task` code per entry.

    An option is a (rater, task, statement) combination, and a distance a (task, statement) one.
    `person_counts` has one column per distance, which counts the picks of it, and then one per
    choice set, which counts the picks from it.
    """

    def __init__(self, rankings: Rankings, rater: IntArray, task: IntArray) -> None:
        codes, entry_option = factorize_codes(rater, task, rankings.entry_item)
        self.option_rater, option_task, self.option_item = codes
        codes, self.option_distance = factorize_codes(option_task, self.option_item)
        self.distance_task, self.distance_item = codes
        option_count = len(self.option_item)
        picked, choice_sets = zip(*_iterate_picks(rankings), strict=True)
        picked_entry = np.concatenate(picked)
        picked_option = entry_option[picked_entry]
        # A choice set is identified by its sorted options, numbered from 1 and padded with 0.
        max_size = max(map(len, choice_sets))
        padded_sets = [
            np.pad(np.sort(entry_option[x], axis=0) + 1, ((0, max_size - len(x)), (0, 0)))
            for x in choice_sets
        ]
        codes, pick_set = factorize_codes(*np.hstack(padded_sets))
        sets = np.array(codes) - 1
        position, set_index = np.nonzero(sets >= 0)
        shape = sets.shape[1], option_count
        self.set_membership = _count_cells(set_index, sets[position, set_index], shape)
        self.distance_membership = _count_cells(self.option_distance, np.arange(option_count))
        self.option_counts = np.bincount(picked_option, minlength=option_count)
        columns = [self.option_distance[picked_option], len(self.distance_item) + pick_set]
        person = rankings.get_entry_codes("person")[picked_entry]
        counts = _count_cells(np.tile(person, 2), np.concatenate(columns))
        is_dense = counts.nnz > 0.05 * np.prod(counts.shape)
        self.person_counts = counts.toarray() if is_dense else counts


def _iterate_picks(rankings: Rankings) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the picked entries, and the (member, ranking) entries of their choice sets."""
    for form, entries in rankings.split_by_format(np.arange(len(rankings.entry_item))):
        for position in range(1, form.size):
            if form.is_ranked(position):
                yield entries[position], entries[: position + 1]
            elif form.bottom_count:
                # Each unranked statement was preferred to the bottom ones. Treating these events
                # as independent is an adequate approximation for the search.
                yield entries[position], entries[[*range(form.bottom_count), position]]


def _count_cells(rows: IntArray, columns: IntArray, shape: tuple[int, int] | None = None) -> Any:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
