"""The commands that use saved fits. None requires CmdStan."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import raterstan as rs
from raterstan.cli import family_options as family
from raterstan.cli import options as shared
from raterstan.cli.exit_status import get_fit_status
from raterstan.cli.option_types import PATH, drop_unset, make_option
from raterstan.utils.formatting import format_count

FIT_PATH = click.Argument(["fit_path"], metavar="FIT", type=PATH)


@click.command(
    "score",
    params=[
        *[FIT_PATH, click.Argument(["file"], type=PATH)],
        make_option("--out", "A .csv, .xlsx or .tex file; by default, print scores.", type=PATH),
        *[*shared.INPUT, *family.INPUT, shared.SEED, shared.OVERWRITE],
    ],
)
def score_persons(
    fit_path: Path, file: Path, out: Path | None, overwrite: bool, **options: Any
) -> int:
    """Score the new persons in FILE under FIT: a fit.nc, or the directory that contains one.

    \b
    raterstan score results autumn.csv --out scores.xlsx
    """
    from raterstan.cli.console import format_table
    from raterstan.cli.inputs import list_input_files, read_data
    from raterstan.cli.output_directory import lock_output
    from raterstan.core.table_notes import get_notes

    input_files = list_input_files(fit_path, file, *options.values())
    with lock_output(out) if out else nullcontext():
        if out and out.resolve() in map(Path.resolve, input_files):
            raise rs.DataError(f"{out} is one of the command's inputs. Choose another --out.")
        if out and out.exists() and not overwrite:
            raise rs.DataError(f"{out} exists. Choose another --out, or pass --overwrite.")
        fit = rs.load(fit_path)
        data, options = read_data(file, fit.model, drop_unset(options), fit.state.inputs)
        scores = fit.score(data, **options)
        if out:
            rs.export_tables({"scores": scores}, out)
            persons = format_count(scores.index.get_level_values(0).nunique(), "person")
            click.echo("\n".join([*get_notes(scores), f"Wrote the scores of {persons} to {out}"]))
        else:
            click.echo(format_table(scores))
    return get_fit_status(fit.converged)


@click.command(
    "compare",
    params=[
        click.Argument(["fit_paths"], metavar="FIT FIT...", type=PATH, nargs=-1, required=True),
        make_option("--out", "The directory for the table and its report.", type=PATH),
        *[shared.TABLE_FORMATS, shared.OVERWRITE],
    ],
)
def compare_fits(
    fit_paths: Sequence[Path], out: Path | None, formats: Sequence[str], overwrite: bool
) -> int:
    """Compare fits to the same data. Each is a fit.nc, or the directory that contains one.

    \b
    raterstan compare rating-scale partial-credit --out comparison
    """
    from raterstan.cli.output import write_and_print_comparison
    from raterstan.cli.output_directory import OutputDirectory
    from raterstan.storage.saved_fit import FIT_FILE_NAME

    if out and (out / FIT_FILE_NAME).exists():
        raise rs.DataError(f"{out} contains a fit's results. Choose another --out.")
    with OutputDirectory(out, overwrite, fit_paths) if out else nullcontext() as directory:
        comparison = rs.compare({str(path): rs.load(path) for path in fit_paths})
        return write_and_print_comparison(comparison, directory, formats)


@click.command("report", params=[FIT_PATH, *shared.OUTPUT, shared.QUIET])
def write_report(
    fit_path: Path, out: Path, formats: Sequence[str], overwrite: bool, progress: bool
) -> int:
    """Write the tables and the report of a saved FIT again.

    \b
    raterstan report results/fit.nc --tables xlsx --tables tex --out for-the-paper
    """
    from raterstan.cli.output import write_and_print_results
    from raterstan.cli.output_directory import OutputDirectory
    from raterstan.storage.saved_fit import FIT_FILE_NAME

    existing_fit = out / FIT_FILE_NAME
    if existing_fit.exists() and fit_path.resolve() not in {out.resolve(), existing_fit.resolve()}:
        raise rs.DataError(f"{out} contains another fit. Choose another --out.")
    with OutputDirectory(out, overwrite, [fit_path, existing_fit]) as directory:
        fit = rs.load(fit_path)
        return write_and_print_results(fit, directory, formats, progress, save_fit=False)


COMMANDS = [score_persons, compare_fits, write_report]
