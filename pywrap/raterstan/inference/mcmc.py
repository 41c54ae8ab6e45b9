"""The MCMC estimator: compile the program, sample it, and post-process the draws."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from raterstan.backend.compiler import compile_program
from raterstan.backend.toolchain import get_toolchain
from raterstan.core.estimator import Estimator
from raterstan.core.model_data import ModelData
from raterstan.core.results import Posterior
from raterstan.core.simulation import create_rng
from raterstan.core.stan_program import StanProgram
from raterstan.inference.edited_program import EditedProgram, is_same_program
from raterstan.inference.sampling import SamplerSettings, sample_posterior
from raterstan.io.text_files import read_text
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.concurrency import get_core_count, limit_blas_threads, map_adaptively
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike
from raterstan.utils.progress import Progress
from raterstan.utils.validation import validate_count

DEFAULT_MAX_DRAWS = 4000


@dataclass(frozen=True)
class MCMC[Data: ModelData[Any] = ModelData](Estimator[Data]):
    """Hamiltonian Monte Carlo in CmdStan. A family's subclass sets `program_class`.

    Parameters
    ----------
    chains : int, default 4
        MCMC only. The number of chains, at least 4.
    draws : int, default 400
        MCMC only. The draws per chain before convergence is first checked, at least 50.
    max_draws : int, optional
        MCMC only. The maximum number of draws per chain; by default 4000, or `draws` if larger.
    warmup : int, default 120
        MCMC only. The warm-up iterations per chain, at least 80.
    cores : int, optional
        MCMC only. The number of chains that run in parallel; by default one per core.
    program : str or path-like, optional
        A file with an edited copy of `stan_code`, which is sampled instead. It implies MCMC.
    program_data : dict, optional
        The values of any data that `program` adds.
    """

    program_class: ClassVar[type[StanProgram[Any]]]
    uses_priors: ClassVar[bool] = True

    chains: int = 4
    draws: int = 400
    max_draws: int | None = None
    warmup: int = 120
    cores: int | None = None
    program: PathLike | None = None
    program_data: Mapping[str, object] | None = None

    def __post_init__(self) -> None:
        for name, minimum in {"chains": 4, "draws": 50, "warmup": 80}.items():
            validate_count(name, getattr(self, name), minimum)
        for name, minimum in {"max_draws": self.draws, "cores": 1}.items():
            if getattr(self, name) is not None:
                validate_count(name, getattr(self, name), minimum)
        if self.program_data and not self.program:
            raise DataError("program_data requires program, the edited program that reads it.")

    @property
    def settings(self) -> SamplerSettings:
        max_draws = self.max_draws or max(DEFAULT_MAX_DRAWS, self.draws)
        cores = self.cores or get_core_count()
        return SamplerSettings(self.chains, self.draws, max_draws, self.warmup, cores)

    def estimate_parameters(self, data: Data, seed: int, progress: Progress) -> Posterior:
        rng, settings = create_rng(seed), self.settings.limit_to_free_memory(data.parameters)
        program, added_data = self.program_class(data), dict(self.program_data or {})
        original_code = data.spec.stan_code()
        code = read_text(Path(self.program)) if self.program else original_code
        stan_data, toolchain, edit = program.build_stan_data() | added_data, get_toolchain(), None
        if added_data or not is_same_program(code, original_code):
            edit = EditedProgram.from_code(
                code, original_code, stan_data, data.parameters, toolchain
            )
        program_name = "the edited program" if edit else data.spec.name
        executable = compile_program(code if edit else original_code, program_name, toolchain)

        start_time = time.perf_counter()
        initialization = program.initialize_chains(settings.chains, rng, progress)
        stan_data |= {**initialization.data_overrides, **added_data}
        parameters = dict(data.parameters)
        if edit:
            initialization, added_parameters = edit.extend_initialization(
                initialization, executable, stan_data, rng
            )
            parameters |= added_parameters
        posterior = sample_posterior(
            executable, stan_data, parameters, initialization, settings, rng, progress
        )
        draws = posterior.draws if edit else posterior.draws | program.adjust_draws(posterior.draws)
        return replace(
            posterior,
            draws=draws | _compute_derived_draws(program, draws, settings.cores),
            report=initialization.report,
            seconds=time.perf_counter() - start_time,
            cmdstan_version=toolchain.version,
            edited_program=code if edit else None,
        )


@limit_blas_threads()
def _compute_derived_draws(
    program: StanProgram[Any], draws: ParameterValues, core_count: int
) -> ParameterValues:
    sample_shape = next(iter(draws.values())).shape[:2]
    derived = {
        name: np.empty(sample_shape + parameter.shape, np.float32)
        for name, parameter in program.data.parameters.items()
        if parameter.is_derived
    }
    indices = list(np.ndindex(sample_shape)) if derived else []
    points = ({name: x[index].astype(float) for name, x in draws.items()} for index in indices)
    results = map_adaptively(program.compute_derived_parameters, points, core_count)
    for index, values in zip(indices, results, strict=True):
        for name, value in values.items():
            derived[name][index] = value
    return derived
