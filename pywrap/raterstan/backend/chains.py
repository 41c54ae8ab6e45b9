"""Running CmdStan's sampler and optimizer: the input files, command lines and results."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from cmdstanpy import write_stan_json

from raterstan.backend.processes import Command, run_commands, run_sequences
from raterstan.backend.stan_csv import read_adaptation, read_variables
from raterstan.core.parameter import Parameter
from raterstan.core.stan_program import Transition
from raterstan.utils.arrays import FloatArray, ParameterValues

MAX_TREE_DEPTH = 10
# A fixed trajectory length resonates with some direction of the posterior, whose variance then
# mixes slowly. So static HMC varies its step size by draw, and its step count by batch, by these
# fractions.
STEP_SIZE_JITTER, STEP_COUNT_JITTER = 0.25, 0.4
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples, modulo 1, cover the interval evenly


@dataclass(frozen=True)
class AdaptationState:
    step_size: float
    inverse_metric: FloatArray | None = None  # a dense matrix, or its diagonal
    integration_time: float | None = None  # of static HMC; None selects NUTS


class PosteriorMode(NamedTuple):
    log_density: float
    point: ParameterValues


@dataclass(frozen=True)
class SamplerOutput:
    """The result of one run of the chains. The arrays have leading (chain, draw) axes."""

    draws: ParameterValues
    statistics: ParameterValues
    final_states: list[ParameterValues]  # per chain, from which it can continue
    adaptations: list[AdaptationState]  # per chain; empty without warm-up

    @classmethod
    def concatenate_draws(cls, outputs: Sequence[Self]) -> Self:
        """Join consecutive runs of the same chains."""
        draws = _concatenate([output.draws for output in outputs], axis=1)
        statistics = _concatenate([output.statistics for output in outputs], axis=1)
        return replace(outputs[-1], draws=draws, statistics=statistics)

    @classmethod
    def concatenate_chains(cls, outputs: Sequence[Self]) -> Self:
        return cls(
            _concatenate([output.draws for output in outputs], axis=0),
            _concatenate([output.statistics for output in outputs], axis=0),
            [state for output in outputs for state in output.final_states],
            [adaptation for output in outputs for adaptation in output.adaptations],
        )


@dataclass(frozen=True)
class ChainRunner:
    """Runs an executable directly, because cmdstanpy leaves chains running after Ctrl-C."""

    executable: Path
    directory: Path  # for its input and output files
    state_names: Sequence[str]  # the Stan variables that make up a chain's state
    parameters: Mapping[str, Parameter]  # those whose draws are returned
    core_count: int

    def write_data(self, data: Mapping[str, object]) -> None:
        """Write the data block that later runs read."""
        self._write_json("data.json", data)

    def sample_chains(
        self,
        initial_values: Sequence[ParameterValues],
        adaptation: AdaptationState,
        rng: np.random.Generator,
        on_iterations: Callable[[int], object] = lambda count: None,
        *,
        draw_count: int = 1,
        warmup_count: int = 0,
        adapt_options: Mapping[str, float] | None = None,
        max_depth: int = MAX_TREE_DEPTH,
        transition: Transition | None = None,
        batch_size: int | None = None,
    ) -> SamplerOutput:
        """Sample each chain. CmdStan restarts every `batch_size` draws, after any `transition`."""
        options = [f"num_warmup={warmup_count}", "adapt"]
        options += [f"{name}={value}" for name, value in (adapt_options or {"engaged": 0}).items()]
        options += ["algorithm=hmc", f"stepsize={adaptation.step_size}"]
        options += self._write_metric(adaptation.inverse_metric)
        chain_count = len(initial_values)
        batch_count = math.ceil(draw_count / (batch_size or draw_count))
        # Batches finish in any order, so each chain needs a separate generator for their seeds.
        rngs = rng.spawn(chain_count) if batch_size else [rng] * chain_count
        outputs = {}

        def generate_commands(chain: int) -> Iterator[Command]:
            state, batches = initial_values[chain], []
            for index, batch in enumerate(np.array_split(range(draw_count), batch_count)):
                state = transition(state, rngs[chain]) if transition else state
                engine = _format_engine(adaptation, max_depth, chain * batch_count + index)
                method = ["sample", f"num_samples={len(batch)}", *options, *engine]
                yield self._prepare_command(method, chain, state, rngs[chain])
                batches.append(self.read_output(chain, has_warmup=warmup_count > 0))
                state = batches[-1].final_states[0]
            outputs[chain] = SamplerOutput.concatenate_draws(batches)

        run_sequences(
            [generate_commands(chain) for chain in range(chain_count)],
            cwd=self.directory,
            core_count=self.core_count,
            on_output=lambda text: on_iterations(text.count(b"Iteration:")),
        )
        output = SamplerOutput.concatenate_chains([outputs[chain] for chain in range(chain_count)])
        if adaptation.integration_time is not None:
            # Static HMC reports neither. exp(-energy error) underflows at an error of 745.
            statistics = output.statistics
            statistics["divergent"] = (statistics["accept_stat"] == 0).astype(float)
            statistics["n_leapfrog"] = statistics.pop("int_time") // adaptation.step_size
        return output

    def find_modes(
        self, initial_values: Sequence[ParameterValues], rng: np.random.Generator
    ) -> list[PosteriorMode]:
        """Run L-BFGS from each of `initial_values`."""
        method = ["optimize", "jacobian=1", "iter=500"]
        commands = [self._prepare_command(method, i, x, rng) for i, x in enumerate(initial_values)]
        # The line search may fail at a nondifferentiable point, which is close enough to the mode.
        run_commands(commands, self.directory, self.core_count, ignored_error=b"Line search failed")
        return [
            PosteriorMode(x["lp__"].item(), {name: x[name][0, -1] for name in self.state_names})
            for x in map(read_variables, map(self._get_output_path, range(len(commands))))
        ]

    def compute_hessian(self, point: ParameterValues) -> FloatArray:
        """Return the log density's Hessian on the unconstrained scale, by finite differences."""
        self._write_json("mode.json", {name: point[name] for name in self.state_names})
        options = "laplace mode=mode.json draws=1 calculate_lp=0 data file=data.json output"
        files = ["file=laplace.csv", "diagnostic_file=hessian.json"]
        run_commands([[self.executable, *options.split(), *files]], self.directory, core_count=1)
        diagnostics = json.loads((self.directory / "hessian.json").read_bytes())
        return np.array(diagnostics["Hessian"], float)

    def read_output(self, chain: int, has_warmup: bool = False) -> SamplerOutput:
        """Read the chain's latest run. Draws of incidental parameters are in single precision."""
        variables = read_variables(path := self._get_output_path(chain))
        draws = {
            name: parameter.extract_draws(name, variables)
            for name, parameter in self.parameters.items()
            if not parameter.is_derived
        }
        states = draws | {name: variables[name] for name in self.state_names}
        return SamplerOutput(
            draws={
                name: x.astype(float if self.parameters[name].is_structural else np.float32, "C")
                for name, x in draws.items()
            },
            statistics={name[:-2]: x.copy() for name, x in variables.items() if name[-2:] == "__"},
            final_states=[{name: x[0, -1].copy() for name, x in states.items()}],
            adaptations=[AdaptationState(*read_adaptation(path))] if has_warmup else [],
        )

    def _get_output_path(self, chain: int) -> Path:
        return self.directory / f"draws-{chain}.csv"

    def _write_json(self, name: str, values: Mapping[str, object]) -> None:
        path = str(self.directory / name)
        try:
            write_stan_json(path, values)
        except OSError as error:
            error.filename = path  # which tells the user which disk is full
            raise

    def _write_metric(self, inverse_metric: FloatArray | None) -> list[str]:
        """Write any metric to its file, and return CmdStan's arguments for it."""
        if inverse_metric is None:
            return []
        self._write_json("metric.json", {"inv_metric": inverse_metric})
        metric_type = "diag_e" if inverse_metric.ndim == 1 else "dense_e"
        return [f"metric={metric_type}", "metric_file=metric.json"]

    def _prepare_command(
        self, method: Sequence[str], chain: int, state: ParameterValues, rng: np.random.Generator
    ) -> Command:
        """Write the chain's initial values, and return its command line."""
        # JSON cannot express the shape of an empty matrix, and Stan does not require one.
        values = {name: state[name] for name in self.state_names if np.size(state.get(name, []))}
        self._write_json(f"init-{chain}.json", values)
        return [
            str(self.executable),
            *method,
            *f"data file=data.json init=init-{chain}.json".split(),
            *f"random seed={rng.integers(2**31)}".split(),
            # With 12 digits, a draw passes the constraint checks as the next run's initial values.
            *f"output file={self._get_output_path(chain).name} sig_figs=12 refresh=1".split(),
        ]


def _format_engine(adaptation: AdaptationState, max_depth: int, batch_index: int) -> list[str]:
    """Return CmdStan's arguments that select the trajectory length of one batch."""
    if adaptation.integration_time is None:
        return ["engine=nuts", f"max_depth={max_depth}"]
    factor = 1 + STEP_COUNT_JITTER * (2 * (batch_index * GOLDEN_RATIO % 1) - 1)
    step_count = round(factor * adaptation.integration_time / adaptation.step_size)
    # CmdStan rounds the number of steps down.
    integration_time = (np.clip(step_count, 1, 2**max_depth) + 0.5) * adaptation.step_size
    return [f"stepsize_jitter={STEP_SIZE_JITTER}", "engine=static", f"int_time={integration_time}"]


def _concatenate(parts: Sequence[ParameterValues], axis: int) -> ParameterValues:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
