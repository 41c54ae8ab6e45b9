"""A short warm-up, in which the chains pool their estimates of the metric."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from raterstan.backend.chains import MAX_TREE_DEPTH, AdaptationState, ChainRunner, SamplerOutput
from raterstan.utils.arrays import FloatArray, ParameterValues

MAX_NUTS_STEP_FACTOR = 1.25  # of the adapted step size
STATIC_STEP_FACTOR = 1.1  # of the adapted step size, for an acceptance rate near 0.8


def run_warmup(
    runner: ChainRunner,
    states: list[ParameterValues],
    dense_metric: FloatArray | None,
    integration_time: float | None,
    iteration_count: int,
    rng: np.random.Generator,
    on_iterations: Callable[[int], object],
) -> tuple[list[ParameterValues], AdaptationState]:
    """Adapt the sampler in a fraction of Stan's default 1,000 iterations.

    The chains start near the posterior's bulk, and pool their variance estimates. Until those are
    available, the tree depth is limited. Each stage ends with one draw, which initializes the next.
    Any `dense_metric` is averaged with the estimate. Warm-up always uses NUTS; with an
    `integration_time`, its trajectories stay about as short as the static ones that follow.
    """
    run_chains = partial(runner.sample_chains, rng=rng, on_iterations=on_iterations)

    def run_stage(length: int, init_buffer: int, window: int, max_depth: int) -> SamplerOutput:
        options = {"init_buffer": init_buffer, "window": window, "term_buffer": 0}
        return run_chains(
            states, adaptation, warmup_count=length, adapt_options=options, max_depth=max_depth
        )

    second_depth, last_depth = (6, MAX_TREE_DEPTH) if integration_time is None else (5, 4)
    if dense_metric is None:
        adaptation, stages = AdaptationState(0.01), [(0.3, 5), (0.4, second_depth)]
    else:
        adaptation, stages = AdaptationState(0.2, dense_metric), [(0.7, 6)]
    for fraction, max_depth in stages:
        length = int(fraction * iteration_count) - 1
        init_buffer = length // 4 if dense_metric is None else 8
        output = run_stage(length, init_buffer, length - init_buffer, max_depth)
        metric = np.array([chain.inverse_metric for chain in output.adaptations]).mean(axis=0)
        if dense_metric is not None:  # these draws are too few to estimate a dense metric alone
            weight = 1 / (1 + len(dense_metric) / (length * len(states)))
            metric = weight * (metric + metric.T) / 2 + (1 - weight) * dense_metric
        states, adaptation = output.final_states, AdaptationState(0.05, metric)
    # Without a window, only the step size adapts.
    output = run_stage(int(0.3 * iteration_count) - 1, 0, 0, last_depth)
    step_size = float(np.median([chain.step_size for chain in output.adaptations]))
    if integration_time is None:
        step_size = scale_nuts_step_size(step_size)
    else:
        step_size *= STATIC_STEP_FACTOR
    return output.final_states, AdaptationState(step_size, metric, integration_time)


def scale_nuts_step_size(step_size: float) -> float:
    """Increase an adapted step size, whose acceptance rate is about 0.88 for a target of 0.8.

    A longer step moves further for the same number of gradients, unless trajectories then stop one
    doubling earlier. With a good metric, they stop at the first doubling whose length exceeds pi.
    """
    steps_below_pi = 2 ** math.floor(math.log2(math.pi / step_size + 1)) - 1
    max_step_size = 0.95 * math.pi / max(steps_below_pi, 1)
    return max(step_size, min(MAX_NUTS_STEP_FACTOR * step_size, max_step_size))
