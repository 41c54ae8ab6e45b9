"""Sampling a user's edited copy of a program, which may add data and parameters."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from raterstan.backend.chains import AdaptationState, ChainRunner
from raterstan.backend.comments import strip_comments
from raterstan.backend.toolchain import Toolchain
from raterstan.core.parameter import Parameter, build_numbered_parameters
from raterstan.core.stan_program import ChainInitialization
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


def is_same_program(code: str, original_code: str) -> bool:
    """Return whether the programs differ only in comments and whitespace."""
    return "".join(strip_comments(code).split()) == "".join(strip_comments(original_code).split())


@dataclass(frozen=True)
class EditedProgram:
    parameter_names: list[str]  # of its parameters block
    added_names: list[str]  # the outputs that the original program lacks

    @classmethod
    def from_code(
        cls,
        code: str,
        original_code: str,
        data: Mapping[str, object],
        parameters: Mapping[str, Parameter],
        toolchain: Toolchain,
    ) -> Self:
        """Validate, without compiling, that `code` needs only `data` and outputs `parameters`."""
        declarations = _read_declarations(code, toolchain)
        if missing_names := declarations["inputs"].keys() - data.keys():
            raise DataError(
                f"The edited program requires additional data: {format_list(sorted(missing_names))}"
                ". Pass the values as program_data={...} (--program-data FILE.json)."
            )
        output_names = _get_output_names(declarations)
        required_names = {x.get_stan_name(n) for n, x in parameters.items() if not x.is_derived}
        if missing_names := required_names - set(output_names):
            raise DataError(
                f"The edited program lacks {format_list(sorted(missing_names))}, which the tables "
                "require. Declare each as a parameter, transformed parameter or generated quantity."
            )
        original_names = _get_output_names(_read_declarations(original_code, toolchain))
        added_names = [name for name in output_names if name not in original_names]
        return cls(list(declarations["parameters"]), added_names)

    def extend_initialization(
        self,
        initialization: ChainInitialization,
        executable: Path,
        data: Mapping[str, object],
        rng: np.random.Generator,
    ) -> tuple[ChainInitialization, dict[str, Parameter]]:
        """Return an initialization that includes any added parameters, and those parameters.

        The transition and static HMC are disabled, because they assume the original posterior.
        """
        names, states = [*self.parameter_names, *self.added_names], initialization.initial_values
        with tempfile.TemporaryDirectory(prefix="raterstan-") as directory:
            runner = ChainRunner(executable, Path(directory), names, {}, core_count=1)
            runner.write_data(data)
            # Stan initializes the added parameters, and one negligible step writes them out.
            states = runner.sample_chains(
                states, AdaptationState(1e-9), rng, max_depth=1
            ).final_states
        initialization = replace(
            initialization,
            initial_values=[{name: x[name] for name in self.parameter_names} for x in states],
            transition=None,
            integration_time=None,
            stops_early=False,
        )
        shapes = {name: np.shape(states[0][name]) for name in self.added_names}
        return initialization, build_numbered_parameters(shapes)


def _read_declarations(code: str, toolchain: Toolchain) -> dict[str, Any]:
    command = [str(toolchain.stanc), "--info", "--filename-in-msg=program", "-"]
    result = subprocess.run(command, input=code, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise DataError(f"The edited program is not valid Stan.\n{result.stderr.strip()}")
    return json.loads(result.stdout)


def _get_output_names(declarations: Mapping[str, Any]) -> list[str]:
    blocks = ["parameters", "transformed parameters", "generated quantities"]
    return [name for block in blocks for name in declarations[block]]
