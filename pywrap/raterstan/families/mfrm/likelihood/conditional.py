"""The distribution of each person's ratings, given that person's total.

In a Rasch model the total is sufficient for ability. So this distribution involves neither the
person's ability nor any assumption about the population, and residuals from it are calibrated
however few ratings a person has.

The recursions track the total that remains for a person's later ratings, modulo a period. The
period is either longer than the highest total, or over six SDs of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from raterstan.families.mfrm.data.design import RatingDesign, compute_moments
from raterstan.utils.arrays import FloatArray, IntArray, split_by_size
from raterstan.utils.concurrency import get_thread_count, map_in_threads

MAX_BLOCK_SIZE = 20_000  # persons times categories times the root of the rating count
EPSILON = 1e-300


@dataclass(frozen=True, eq=False)
class _PersonBlock:
    """Persons with similar rating counts. Padding has the index -1, and always scores 0."""

    rating: IntArray  # (position, person)
    probabilities: FloatArray  # (position, step, person)
    total: IntArray  # modulo the period
    is_anchored: IntArray  # the total of such a person is left free
    period: int

    def _shift(self, values: FloatArray, direction: int) -> FloatArray:
        """From (total, person) values, return a (step, total, person) view of those at
        `total + direction * step`."""
        max_step = self.probabilities.shape[1] - 1
        padded = values[np.arange(-max_step, self.period + max_step) % self.period]
        windows = sliding_window_view(padded, self.period, axis=0).mT
        return windows[max_step::direction]

    def _compute_suffixes(self) -> list[FloatArray]:
        """For each position, return the (total, person) probabilities of the later ratings."""
        last = (np.arange(self.period)[:, np.newaxis] == 0) | self.is_anchored
        suffixes = [last.astype(float)]
        for probabilities in self.probabilities[:0:-1]:
            suffixes.append(np.einsum("kp,ktp->tp", probabilities, self._shift(suffixes[-1], -1)))
        return suffixes[::-1]

    def iterate_marginals(self) -> Iterator[FloatArray]:
        """Yield the (step, person) conditional probabilities at each position."""
        remaining = (np.arange(self.period)[:, np.newaxis] == self.total).astype(float)
        for probabilities, suffix in zip(self.probabilities, self._compute_suffixes(), strict=True):
            joint = probabilities * np.einsum("tp,ktp->kp", remaining, self._shift(suffix, -1))
            yield joint / (joint.sum(axis=0) + EPSILON)
            remaining = np.einsum("kp,ktp->tp", probabilities, self._shift(remaining, 1))

    def iterate_draws(self, replicate_count: int, rng: np.random.Generator) -> Iterator[IntArray]:
        """Yield the (person, replicate) steps at each position."""
        person_count = len(self.total)
        # An index into a flattened (total, person) array
        state = (self.total * person_count + np.arange(person_count))[:, np.newaxis]
        state = state.repeat(replicate_count, axis=1)
        for probabilities, suffix in zip(self.probabilities, self._compute_suffixes(), strict=True):
            cumulative = probabilities[:, np.newaxis] * self._shift(suffix, -1)
            for index in range(1, len(cumulative)):
                cumulative[index] += cumulative[index - 1]
            limits = ((cumulative[:-1] + EPSILON) / (cumulative[-1] + EPSILON)).astype(np.float32)
            uniform, step = rng.random(state.shape, np.float32), np.zeros(state.shape, np.int8)
            for limit in limits:
                step += uniform >= limit.take(state)
            state -= step * np.int32(person_count)
            state += (state < 0) * np.int32(suffix.size)
            yield step


class ConditionalDistribution:
    """The conditional distribution of the ratings in `design`, which are sorted by person.

    `probabilities` is (step, rating), at an estimate of each ability; in a Rasch model that
    estimate only keeps the recursions accurate. `is_anchored` marks the persons whose ability is
    known, and whose total is not conditioned on."""

    def __init__(
        self, design: RatingDesign, probabilities: FloatArray, is_anchored: IntArray
    ) -> None:
        step_variance = compute_moments(probabilities).variance
        count, total, max_total, variance = (
            np.bincount(design.person, values, design.person_count)
            for values in [None, design.step, design.max_step, step_variance]
        )
        self.shape, first_rating = probabilities.shape, count.cumsum() - count
        padded = np.column_stack([probabilities, np.arange(len(probabilities)) == 0])
        period = np.minimum(max_total + 1, np.ceil(6 * np.sqrt(variance)) + 2 * len(probabilities))
        order = np.argsort(count, kind="stable")[np.count_nonzero(count == 0) :]
        size = np.ceil(np.sqrt(count[order])).astype(int)
        self._blocks = []
        for rows in split_by_size(size, MAX_BLOCK_SIZE // len(probabilities)):
            persons = order[rows]
            position = np.arange(count[persons[-1]])[:, np.newaxis]
            max_period = int(period[persons].max())
            rating = np.where(position < count[persons], first_rating[persons] + position, -1)
            by_position = padded[:, rating].transpose(1, 0, 2)
            totals = total[persons].astype(int) % max_period
            block = _PersonBlock(rating, by_position, totals, is_anchored[persons], max_period)
            self._blocks.append(block)

    def compute_marginals(self) -> FloatArray:
        """Return the (step, rating) probabilities."""
        marginals = np.empty((self.shape[0], self.shape[1] + 1))
        for block in self._blocks:
            for rating, values in zip(block.rating, block.iterate_marginals(), strict=True):
                marginals[:, rating] = values
        return marginals[:, :-1]

    def draw_steps(self, replicate_count: int, rng: np.random.Generator) -> IntArray:
        """Return (rating, replicate) steps. Each block has its own generator, so the result
        does not depend on the number of cores."""
        steps = np.empty((self.shape[1] + 1, replicate_count), np.int8)

        def fill_block(task: tuple[_PersonBlock, np.random.Generator]) -> None:
            block, generator = task
            draws = block.iterate_draws(replicate_count, generator)
            for rating, values in zip(block.rating, draws, strict=True):
                steps[rating] = values

        tasks = zip(self._blocks, rng.spawn(len(self._blocks)), strict=True)
        list(map_in_threads(fill_block, tasks, get_thread_count()))
        return steps[:-1]
