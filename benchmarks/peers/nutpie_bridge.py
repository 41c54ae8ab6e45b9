"""nutpie on raterstan's programs, built with raterstan's toolchain and flags.

nutpie normally calls Stan through BridgeStan, which downloads a second copy of Stan. This bridge
adds a Python call to each gradient, about 15 microseconds.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from stanio import write_stan_json

from peers.programs import compile_model
from raterstan.backend.chains import ChainRunner
from raterstan.backend.compiler import STANC_OPTIONS
from raterstan.backend.toolchain import get_toolchain
from raterstan.inference.mode_search import select_initial_modes
from raterstan.utils.progress import Progress
from timing import run_python


def build_library(code, directory):
    """Write stan.so, and return the environment variables that it requires."""
    toolchain, source = get_toolchain(), Path(__file__).with_suffix(".cpp").resolve()
    (directory / "program.stan").write_text(code)
    header, object_file = directory / "program.hpp", directory / "program.o"
    link_inputs = [object_file, *toolchain.libraries]
    for command in [
        [toolchain.stanc, *STANC_OPTIONS, directory / "program.stan"],
        [*toolchain.compile_command, "-fPIC", "-include", header, "-o", object_file, source],
        [*toolchain.link_command, "-shared", *link_inputs, "-o", directory / "stan.so"],
    ]:
        subprocess.run(command, cwd=toolchain.cmdstan, check=True)
    # The compiler's libstdc++ must be loaded before the system's, which may be older.
    command = [toolchain.compile_command[0], "-print-file-name=libstdc++.so.6"]
    return {"LD_PRELOAD": subprocess.check_output(command, text=True).strip()}


def sample_chain(fit, warmup_count, draw_count):
    """Return one chain's draws by name, and its CPU seconds by stage."""
    model, data, rng = fit.model, fit.state.data, np.random.default_rng(fit.seed)
    program = model.estimators["mcmc"].program_class(data)
    initialization = program.initialize_chains(1, rng, Progress(False))
    with tempfile.TemporaryDirectory() as path:
        directory, states = Path(path), initialization.initial_values
        runner = ChainRunner(compile_model(model), directory, list(states[0]), data.parameters, 1)
        runner.write_data({**program.build_stan_data(), **initialization.data_overrides})
        if initialization.mode_search:
            states = select_initial_modes(runner.find_modes(states, rng), 1)
        write_stan_json(directory / "init.json", {n: x for n, x in states[0].items() if np.size(x)})
        script = Path(__file__).with_name("nutpie_chain.py")
        env = os.environ | build_library(model.stan_code(), directory)
        result = run_python(script, directory, warmup_count, draw_count, fit.seed, env=env)
        return initialization.align_draws(runner.read_output(0).draws), json.loads(result.stdout)
