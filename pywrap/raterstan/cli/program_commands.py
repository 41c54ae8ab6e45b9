"""The commands that list, export and compile the models' Stan programs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import raterstan as rs
from raterstan.cli import family_options as family
from raterstan.cli import options as shared
from raterstan.cli.exit_status import ExitStatus
from raterstan.cli.option_types import PATH, make_list_option, make_option


@click.command("models")
def list_models() -> None:
    """List the models by their papers' names."""
    from stanmodels import VARIANTS

    for name, variant in VARIANTS.items():
        click.echo(f"{name:21}{variant.summary}")


@click.command(
    "code",
    params=[
        *[shared.MODEL, click.Argument(["file"], type=PATH, required=False)],
        make_option("--out", "The directory for model.stan, data.json and inits.json.", type=PATH),
        *[*shared.INPUT, *family.INPUT, *family.CONSTRUCTOR, *family.FIT],
        *[*shared.PRIORS, shared.SEED, shared.OVERWRITE],
    ],
)
def export_program(
    model_name: str, file: Path | None, out: Path | None, overwrite: bool, **options: Any
) -> None:
    """Print MODEL's Stan program. With FILE, write it with its data and initial values as JSON.

    \b
    raterstan code 2P-FCRM-L > model.stan
    raterstan code facets-DINA ratings.csv --q q.csv --out for-stan
    """
    from raterstan.cli.inputs import build_model, list_input_files, read_data
    from raterstan.cli.output import write_program
    from raterstan.cli.output_directory import OutputDirectory

    seed = options.pop("seed")
    model, options = build_model(model_name, options)
    if not file and not out:
        click.echo(model.stan_code(), nl=False)
        return
    if not file or not out:
        raise rs.DataError("Writing a program's data requires both FILE and --out.")
    input_files = list_input_files(file, *options.values())
    with OutputDirectory(out, overwrite, input_files, manifest=".raterstan-code") as directory:
        data, options = read_data(file, model, options)
        write_program(model.build_stan_program(data, **options), directory, seed)
    click.echo(f"Wrote model.stan, data.json and inits.json to {out}")


@click.command(
    "doctor",
    params=[
        make_option("--install", "Install CmdStan now, if it is missing.", is_flag=True),
        make_list_option("--compile model_names", "MODEL", "Compile this model now, or 'all'."),
    ],
)
def run_doctor(install: bool, model_names: Sequence[str]) -> int:
    """Check the installation; optionally install CmdStan or compile models in advance.

    \b
    raterstan doctor --compile 2P-FCRM-L
    """
    from raterstan.backend.compiler import compile_programs
    from raterstan.backend.toolchain import get_toolchain
    from raterstan.cli.setup_checks import CheckStatus, run_setup_checks
    from stanmodels import VARIANTS

    models = [rs.model(name) for name in (VARIANTS if "all" in model_names else model_names)]
    if install or models:
        compile_programs({model.name: model.stan_code() for model in models}, get_toolchain())
    results = list(run_setup_checks())
    for status, message in results:
        click.echo(f"{status:9}{message}")
    has_error = any(status == CheckStatus.ERROR for status, _ in results)
    return ExitStatus.FAILURE if has_error else ExitStatus.SUCCESS


COMMANDS = [list_models, export_program, run_doctor]
