"""Scoring new persons' rankings under a fixed calibration.

Their posteriors can be multimodal, so they are sampled: all persons in parallel, one trait at a
time, by random-walk Metropolis steps and periodic independence proposals from the prior.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import summarize_draws
from raterstan.core.parameter import Parameter
from raterstan.data.rankings.table import Rankings
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, build_indicator_matrix
from raterstan.utils.limits import validate_memory

WARMUP_COUNT, DRAW_COUNT = 40, 220
MAX_BATCH_SIZE = 60_000  # entries times chains, up to which additional chains cost little
MIN_CHAIN_COUNT, MAX_CHAIN_COUNT = 2, 100
TARGET_ACCEPTANCE_RATE = 0.35

# Maps a mask of entries to the function that computes their log odds from the sampler's state
type PredictorFactory = Callable[[IntArray], Callable[[ParameterValues], FloatArray]]


@dataclass(frozen=True)
class ParameterBlock:
    """Conditionally independent parameters, with a trailing axis of chains."""

    values: FloatArray  # a view of the sampler's state
    compute_prior: Callable[[], tuple[FloatArray, FloatArray]]  # conditional normal mean and SD
    ranking_mask: IntArray  # the rankings that depend on them
    value_index: IntArray  # the index in `values` on which each ranking depends


def build_trait_blocks(
    rankings: Rankings,
    item_trait: IntArray,
    trait: FloatArray,
    mean: FloatArray,
    precision: FloatArray,
) -> Iterator[ParameterBlock]:
    """Yield one block per trait of the (person, trait, chain) array `trait`."""

    def compute_prior(index: int) -> tuple[FloatArray, FloatArray]:
        gradient = precision[index] @ trait - precision[index] @ mean
        return trait[:, index] - gradient / precision[index, index], precision[index, index] ** -0.5

    for index in range(trait.shape[1]):
        mask = np.bincount(rankings.entry_ranking, item_trait[rankings.entry_item] == index) > 0
        prior = partial(compute_prior, index)
        yield ParameterBlock(trait[:, index], prior, mask, rankings.keys["person"])


def draw_initial_traits(
    rankings: Rankings, mean: FloatArray, covariance: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return a (person, trait, chain) array of draws from the prior."""
    chain_count = MAX_BATCH_SIZE // len(rankings.entry_item)
    chain_count = int(np.clip(chain_count, MIN_CHAIN_COUNT, MAX_CHAIN_COUNT))
    shape = len(rankings.labels["person"]), chain_count
    byte_count = 12 * DRAW_COUNT * shape[0] * chain_count * len(mean)
    validate_memory(byte_count, "Scoring", "Score fewer persons at a time.")
    draws = rng.multivariate_normal(mean, covariance, shape, method="eigh", check_valid="ignore")
    return draws.swapaxes(1, 2).astype(np.float32)


def sample_traits(
    rankings: Rankings,
    state: ParameterValues,
    blocks: list[ParameterBlock],
    build_predictor: PredictorFactory,
    rng: np.random.Generator,
) -> FloatArray:
    """Return (draw, chain, person, trait) draws. Updating `blocks` modifies `state` in place."""
    updaters = [_MetropolisUpdater(rankings, block, build_predictor, state) for block in blocks]
    log_likelihood, draws = np.zeros((len(rankings), state["trait"].shape[-1]), np.float32), []
    for updater in updaters:
        log_likelihood[updater.rows] = updater.compute_log_likelihood()
    for iteration in range(-WARMUP_COUNT, DRAW_COUNT):
        for updater in updaters:
            updater.update_values(log_likelihood, iteration, rng)
        if iteration >= 0:
            draws.append(state["trait"].transpose(2, 0, 1).copy())
    return np.array(draws)


def summarize_traits(draws: FloatArray, rankings: Rankings, traits: pd.Index) -> pd.DataFrame:
    return summarize_draws(draws, Parameter((rankings.labels["person"], traits)))


class _MetropolisUpdater:
    def __init__(
        self,
        rankings: Rankings,
        block: ParameterBlock,
        build_predictor: PredictorFactory,
        state: ParameterValues,
    ) -> None:
        self.block, self.state, self.rows = block, state, np.flatnonzero(block.ranking_mask)
        self.rankings, entry_mask = rankings.select_rankings(block.ranking_mask)
        self.predictor = build_predictor(entry_mask) if len(self.rows) else None
        self.value_index, value_count = block.value_index[self.rows], len(block.values)
        self.indicator = build_indicator_matrix(self.value_index, value_count).astype(np.float32)
        self.step_size = np.full((value_count, 1), block.compute_prior()[1]).astype(np.float32)

    def compute_log_likelihood(self) -> FloatArray:
        """Return the (ranking, chain) terms of the rankings that depend on the block."""
        if self.predictor is None:
            return np.zeros((0, self.block.values.shape[1]), np.float32)
        return self.rankings.compute_log_probabilities(self.predictor(self.state))

    def update_values(
        self, log_likelihood: FloatArray, iteration: int, rng: np.random.Generator
    ) -> None:
        """Apply one Metropolis step, and update the block's rows of `log_likelihood` in place.
        `iteration` is negative during warmup."""
        is_independent = iteration % (2 if iteration < -25 else 6) == 0
        values, (mean, sd) = self.block.values, self.block.compute_prior()
        previous, noise = values.copy(), rng.standard_normal(values.shape, np.float32)
        if is_independent:  # the prior cancels from the acceptance ratio
            values[:], log_ratio = mean + sd * noise, 0
        else:  # a bimodal proposal mixes faster than a normal one (Yang and Rodriguez, 2013)
            values += self.step_size * (rng.choice([-0.95, 0.95], values.shape) + 0.3 * noise)
            log_ratio = ((previous - mean) ** 2 - (values - mean) ** 2) / (2 * sd**2)
        proposed, current = self.compute_log_likelihood(), log_likelihood[self.rows]
        log_ratio = log_ratio + self.indicator @ (proposed - current)
        is_accepted = -rng.standard_exponential(values.shape) < log_ratio
        values[:] = np.where(is_accepted, values, previous)
        log_likelihood[self.rows] = np.where(is_accepted[self.value_index], proposed, current)
        if iteration < 0 and not is_independent:
            acceptance_rate = np.exp(log_ratio.clip(max=0)).mean(axis=1, keepdims=True)
            self.step_size *= np.exp(0.5 * (acceptance_rate - TARGET_ACCEPTANCE_RATE))
