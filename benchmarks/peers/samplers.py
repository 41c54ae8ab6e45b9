"""Effective draws per CPU second, from raterstan and from other samplers of the same posterior.

All run on one core. raterstan finds its initial values and runs four chains. The others run one
chain from a draw of raterstan's, so they need no mode search. Compilation is not timed.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from arviz_stats.base import array_stats

from peers import jags, nutpie_bridge
from peers.programs import compile_model
from raterstan.api.fit import Fit
from raterstan.backend.chains import AdaptationState, ChainRunner
from raterstan.backend.compiler import compile_program
from raterstan.backend.toolchain import get_toolchain
from raterstan.inference import sampling
from raterstan.inference.warmup import run_warmup
from timing import StageTimer, get_cpu_seconds

DRAW_COUNT, JAGS_DRAW_COUNT = 400, 600
MAX_WARMUP_TREE_DEPTH = 8


@dataclass(frozen=True)
class SamplerComparison:
    """One posterior, as raterstan fitted it and as the other samplers take it."""

    fit: Fit
    cpu_seconds: dict  # of `fit`, as `setup` and `sampling`
    data: dict  # with 1-based indices
    initial_values: dict  # for Stan and NumPyro, whose parameters have raterstan's names
    jags_inputs: dict  # additional data, and the initial values as `start`
    parameter_names: list  # the structural parameters, which are compared
    numpyro_model: Callable | None = None
    warmup_count: int = 150  # iterations of the other samplers, whose default is 1,000

    def get_model_path(self, suffix):
        return Path(__file__).with_name(self.fit.model.variant.family + suffix)

    def summarize_run(self, draws, cpu_seconds):
        """`apart` is the largest difference from raterstan's means, in its posterior SDs."""
        ess, differences = [], []
        for name in self.parameter_names:
            expected, actual = (
                x.reshape(*x.shape[:2], -1) for x in [self.fit.draws(name), draws[name]]
            )
            is_free = (sd := expected.std(axis=(0, 1))) > 1e-6
            expected, actual = expected[..., is_free], actual[..., is_free]
            ess += [*array_stats.ess(actual, chain_axis=0, draw_axis=1, method="bulk")]
            differences += [*abs(actual.mean((0, 1)) - expected.mean((0, 1))) / sd[is_free]]
        return {"ess": float(min(ess)), "apart": float(max(differences)), **cpu_seconds}


def time_mcmc_fit(model, simulation, seed):
    """Return raterstan's fit, and its CPU seconds up to and after the end of warm-up."""

    def run_timed_warmup(*arguments):
        result = run_warmup(*arguments)
        timestamps.append(get_cpu_seconds())
        return result

    compile_model(model)
    timestamps = [get_cpu_seconds()]
    with patch.object(sampling, "run_warmup", run_timed_warmup):
        options = {"method": "mcmc", "seed": seed, "cores": 1, "progress": False}
        fit = model.fit(simulation.data, **options, **simulation.options)
    start_time, warmup_end = timestamps
    return fit, {"setup": warmup_end - start_time, "sampling": get_cpu_seconds() - warmup_end}


def get_last_draw(fit):
    return {name: x[0, -1].astype(float) for name, x in fit.state.posterior.draws.items()}


def summarize_raterstan(comparison):
    return comparison.summarize_run(comparison.fit.state.posterior.draws, comparison.cpu_seconds)


def run_unoptimized_stan(comparison):
    """Run a direct Stan implementation of the model, built with raterstan's compiler flags."""
    if not (path := comparison.get_model_path(".stan")).exists():
        return None
    executable = compile_program(path.read_text(), path.name, get_toolchain())
    rng, timer, state = (
        np.random.default_rng(comparison.fit.seed),
        StageTimer(),
        comparison.initial_values,
    )
    parameters = {x: comparison.fit.state.data.parameters[x] for x in comparison.parameter_names}
    with tempfile.TemporaryDirectory() as directory:
        runner = ChainRunner(executable, Path(directory), list(state), parameters, core_count=1)
        runner.write_data(comparison.data)
        with timer.measure_stage("setup"):
            options = {"adapt_options": {"engaged": 1}, "max_depth": MAX_WARMUP_TREE_DEPTH}
            warmup = runner.sample_chains(
                [state], AdaptationState(0.01), rng, warmup_count=comparison.warmup_count, **options
            )
        with timer.measure_stage("sampling"):
            output = runner.sample_chains(
                warmup.final_states, warmup.adaptations[0], rng, draw_count=DRAW_COUNT
            )
    return comparison.summarize_run(output.draws, timer.cpu_seconds)


def run_numpyro(comparison):
    """Run NumPyro in its default single precision."""
    if not comparison.numpyro_model:
        return None
    import jax
    from numpyro.infer import NUTS, init_to_value

    kernel = NUTS(
        comparison.numpyro_model,
        step_size=0.01,
        max_tree_depth=(MAX_WARMUP_TREE_DEPTH, 10),
        init_strategy=init_to_value(values=comparison.initial_values),
    )
    data, timer, points = (comparison.data,), StageTimer(), []
    state = kernel.init(
        jax.random.key(comparison.fit.seed), comparison.warmup_count, model_args=data
    )
    step = jax.jit(lambda state: kernel.sample(state, data, {}))
    state = jax.block_until_ready(step(step(state)))  # triggers the compilation
    for stage, iteration_count in {
        "setup": comparison.warmup_count - 2,
        "sampling": DRAW_COUNT,
    }.items():
        with timer.measure_stage(stage):
            for _ in range(iteration_count):
                state = jax.block_until_ready(step(state))
                points.append(state.z)
    points = jax.tree.map(lambda *draws: np.stack(draws), *points[-DRAW_COUNT:])
    draws = jax.jit(jax.vmap(kernel.postprocess_fn(data, {})))(points)
    draws = {name: np.array([x], float) for name, x in draws.items()}
    return comparison.summarize_run(draws, timer.cpu_seconds)


def run_jags(comparison):
    """Run JAGS, without timing its adaptation. So short a chain overestimates its ESS."""
    data = comparison.data | comparison.jags_inputs
    initial_values, path = data.pop("start"), comparison.get_model_path(".jags")
    draws, seconds = jags.sample_chain(
        path, data, initial_values, comparison.parameter_names, JAGS_DRAW_COUNT
    )
    return comparison.summarize_run(draws, {"setup": 0, "sampling": seconds})


def run_nutpie(comparison):
    """Run nutpie on raterstan's program and initial values, without its extra transitions."""
    draws, cpu_seconds = nutpie_bridge.sample_chain(
        comparison.fit, comparison.warmup_count, DRAW_COUNT
    )
    return comparison.summarize_run(draws, cpu_seconds)


SAMPLERS = {
    "raterstan": summarize_raterstan,
    "plain Stan": run_unoptimized_stan,
    "NumPyro": run_numpyro,
    "JAGS": run_jags,
    "nutpie": run_nutpie,
}
