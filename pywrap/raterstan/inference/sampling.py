"""Sampling in rounds, until the structural parameters have converged."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np

from raterstan.backend.chains import AdaptationState, ChainRunner, SamplerOutput
from raterstan.core.diagnostics import ConvergenceDiagnostics, assess_convergence
from raterstan.core.parameter import Parameter
from raterstan.core.results import Posterior
from raterstan.core.stan_program import ChainInitialization
from raterstan.inference.mode_search import estimate_dense_metric, select_initial_modes
from raterstan.inference.warmup import run_warmup
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.limits import get_free_memory, validate_memory
from raterstan.utils.progress import Progress

MAX_RESTART_COUNT = 2  # each with half the step size, after excess divergences
# Draws per run of CmdStan, where it must restart: for a transition, or to vary a static
# trajectory's length. A restart costs about 40 gradients, so batches are short only if mixing
# needs frequent transitions. The tuples are indexed by MixingRate.
NUTS_TRANSITION_BATCH_SIZES, STATIC_TRANSITION_BATCH_SIZES = (50, 10, 10), (12, 4, 1)
STATIC_BATCH_SIZE = 40
MIN_PROJECTION_DRAW_COUNT = 1000  # with fewer draws, the projected total is too noisy to act on
MAX_INTEGRATION_TIME = 6.0  # beyond this, effective draws per gradient fall
# In draws per effective draw. Up to the maximum, R-hat's noise across the many fast-mixing
# parameters determines the number of draws, and longer trajectories would only add cost.
TARGET_AUTOCORRELATION_TIME, MAX_AUTOCORRELATION_TIME = 2.5, 10.0
MIN_STATIC_ACCEPTANCE = 0.65  # a chain below this rate reduces the step size of all chains
PEAK_COPY_COUNT = 3  # of the draws, while they are read, concatenated and summarized


class MixingRate(IntEnum):
    FAST = 0
    SLOW = 1
    TOO_SLOW = 2  # to converge within max_draws


@dataclass(frozen=True)
class SamplerSettings:
    """The validated options of `MCMC`. Counts are per chain."""

    chains: int
    draws: int
    max_draws: int
    warmup: int
    cores: int

    def limit_to_free_memory(self, parameters: Mapping[str, Parameter]) -> Self:
        """Limit `max_draws` to the free memory. Raise DataError if `draws` exceed it."""
        sizes = (math.prod(p.shape) * (8 if p.is_structural else 4) for p in parameters.values())
        bytes_per_draw = PEAK_COPY_COUNT * self.chains * sum(sizes)
        remedy = "Fit a sample of the persons and score the rest, or request fewer draws."
        validate_memory(bytes_per_draw * self.draws, "The draws", remedy)
        capacity = max(get_free_memory() // bytes_per_draw, self.draws)
        return replace(self, max_draws=min(self.max_draws, capacity))


@limit_blas_threads()  # idle BLAS threads busy-wait, and would take cores from the chains
def sample_posterior(
    executable: Path,
    data: Mapping[str, object],
    parameters: Mapping[str, Parameter],
    initialization: ChainInitialization,
    settings: SamplerSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> Posterior:
    """Run any mode search, the warm-up and the sampling rounds."""
    states, search = initialization.initial_values, initialization.mode_search
    with tempfile.TemporaryDirectory(prefix="raterstan-") as path:
        runner = ChainRunner(executable, Path(path), list(states[0]), parameters, settings.cores)
        if search:
            runner.write_data({**data, **search.data_overrides})
            states = select_initial_modes(runner.find_modes(states, rng), settings.chains)
        if not search or search.data_overrides:
            runner.write_data(data)
        with progress.create_bar("Warming up", settings.chains * settings.warmup) as bar:
            metric, integration_time = None, initialization.integration_time
            if search and search.uses_hessian_metric:
                metric = estimate_dense_metric(runner, states[0], rng)
            states, adaptation = run_warmup(
                runner, states, metric, integration_time, settings.warmup, rng, bar.update
            )
        return _sample_rounds(runner, states, adaptation, initialization, settings, rng, progress)


def _sample_rounds(
    runner: ChainRunner,
    states: list[ParameterValues],
    adaptation: AdaptationState,
    initialization: ChainInitialization,
    settings: SamplerSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> Posterior:
    outputs: list[SamplerOutput] = []
    restart_count, draw_count, transition = 0, settings.draws, initialization.transition
    rate = MixingRate.SLOW if initialization.needs_frequent_transitions else MixingRate.FAST
    while draw_count:
        with progress.create_bar("Sampling", settings.chains * draw_count) as bar:
            latest = runner.sample_chains(
                states,
                adaptation,
                rng,
                bar.update,
                draw_count=draw_count,
                transition=transition,
                batch_size=_get_batch_size(adaptation, transition is not None, rate),
            )
        total = SamplerOutput.concatenate_draws([*outputs, latest])
        states, outputs = latest.final_states, [total]
        total.draws.update(initialization.align_draws(total.draws))
        convergence = assess_convergence(total.draws, total.statistics, runner.parameters)
        draw_count = _count_remaining_draws(convergence, settings, initialization.stops_early)
        if convergence.has_excess_divergences and restart_count < MAX_RESTART_COUNT:
            adaptation = replace(adaptation, step_size=adaptation.step_size / 2)
            outputs, restart_count, draw_count = [], restart_count + 1, settings.draws
        else:
            # More frequent transitions are cheaper than longer trajectories, and are tried first.
            may_lengthen = rate > MixingRate.FAST or not transition
            adaptation = _retune_static_hmc(adaptation, convergence, latest, may_lengthen)
        rate = max(rate, _classify_mixing(convergence, settings))
    return Posterior(
        parameters=runner.parameters,
        draws=total.draws,
        statistics=total.statistics,
        convergence=convergence,
    )


def _get_batch_size(
    adaptation: AdaptationState, has_transition: bool, rate: MixingRate
) -> int | None:
    if adaptation.integration_time is None:
        return NUTS_TRANSITION_BATCH_SIZES[rate] if has_transition else None
    return STATIC_TRANSITION_BATCH_SIZES[rate] if has_transition else STATIC_BATCH_SIZE


def _count_remaining_draws(
    convergence: ConvergenceDiagnostics, settings: SamplerSettings, stops_early: bool
) -> int:
    """Return the number of additional draws per chain.

    Return 0 if R-hat and bulk ESS meet their thresholds, or if the projected total exceeds a
    budget: `2 * max_draws` from 1,000 draws on, and with `stops_early`, `max_draws / 2` at the
    first check.
    """
    draw_count = convergence.draw_count
    budget = 2 * settings.max_draws if draw_count >= MIN_PROJECTION_DRAW_COUNT else math.inf
    if stops_early and draw_count == settings.draws:
        budget = settings.max_draws / 2
    if convergence.has_mixed or draw_count * convergence.required_draw_ratio > budget:
        return 0
    growth = min(max(convergence.required_draw_ratio - 1, 0.25), 1.5)
    return min(math.ceil(draw_count * growth), settings.max_draws - draw_count)


def _classify_mixing(convergence: ConvergenceDiagnostics, settings: SamplerSettings) -> MixingRate:
    draw_count, ratio = convergence.draw_count, convergence.required_draw_ratio
    if draw_count >= MIN_PROJECTION_DRAW_COUNT and draw_count * ratio > settings.max_draws:
        return MixingRate.TOO_SLOW
    return MixingRate.SLOW if ratio > 2 else MixingRate.FAST


def _retune_static_hmc(
    adaptation: AdaptationState,
    convergence: ConvergenceDiagnostics,
    latest: SamplerOutput,
    may_lengthen: bool,
) -> AdaptationState:
    """Return the adaptation for the round after `latest`. That of NUTS does not change.

    The autocorrelation time of a slow direction falls with the square of the integration time, so
    this lengthens the latter until the former would meet its target.
    """
    if (integration_time := adaptation.integration_time) is None:
        return adaptation
    if latest.statistics["accept_stat"].mean(axis=1).min() < MIN_STATIC_ACCEPTANCE:
        adaptation = replace(adaptation, step_size=0.75 * adaptation.step_size)
    total_draw_count = convergence.chain_count * convergence.draw_count
    autocorrelation_time = total_draw_count / convergence.min_bulk_ess
    if may_lengthen and autocorrelation_time > MAX_AUTOCORRELATION_TIME:
        factor = math.sqrt(autocorrelation_time / TARGET_AUTOCORRELATION_TIME)
        integration_time = min(factor * integration_time, MAX_INTEGRATION_TIME)
    return replace(adaptation, integration_time=integration_time)
