"""The output of the commands."""

from collections.abc import Iterable, Mapping
from typing import Any

import click
import numpy as np
import pandas as pd
from stanio.json import dump_stan_json

from raterstan.api.comparison import Comparison
from raterstan.api.fit import Fit
from raterstan.cli.console import format_summary, format_table, print_tables, wrap_lines
from raterstan.cli.exit_status import ExitStatus, get_fit_status
from raterstan.cli.output_directory import OutputDirectory
from raterstan.core.diagnostics import flatten_labels
from raterstan.core.simulation import Simulation, create_rng
from raterstan.core.stan_program import StanProgram
from raterstan.core.table_notes import get_notes
from raterstan.io.writers import export_tables, make_csv_names
from raterstan.storage.saved_fit import FIT_FILE_NAME
from raterstan.utils.files import write_csv, write_text
from raterstan.utils.progress import Progress, print_status

REPORT_FILE_NAME = "report.html"
PRINTED_COMPARISON_COLUMNS = [
    *["converged", "pmax", "log_likelihood", "parameters", "aic"],
    *["dic", "dic_diff", "elpd", "elpd_diff", "elpd_diff_se"],
]


def write_and_print_results(
    fit: Fit[Any],
    directory: OutputDirectory,
    formats: Iterable[str],
    progress: bool,
    extra_tables: Mapping[str, pd.DataFrame] | None = None,
    save_fit: bool = True,
) -> ExitStatus:
    """Write the fit, its tables, its summary and its report. Print the default tables, any
    `extra_tables` and the summary."""
    if progress:
        print_status("Checking the fit and writing the report ...")
    if save_fit:  # first, so that no later error can lose a long fit
        fit.save(directory.stage_file(FIT_FILE_NAME))
    tables = fit.collect_tables()
    _write_tables({"about": fit.overview.to_table()} | tables, directory, formats)
    summary = format_summary(fit)
    notes = wrap_lines(f"{name}: {note}" for name, x in tables.items() for note in get_notes(x))
    sections = [summary, "\n".join(notes), *wrap_lines([fit.methods_paragraph()])]
    write_text(directory.stage_file("summary.txt"), "\n\n".join(filter(None, sections)) + "\n")
    fit.report(directory.stage_file(REPORT_FILE_NAME))
    directory.publish()

    print_tables({name: tables[name] for name in fit.default_table_names if name in tables})
    print_tables(extra_tables or {})
    click.echo(f"\n{summary}\n")
    click.echo(f"The report is {directory.path / REPORT_FILE_NAME}. Its directory has all tables.")
    return get_fit_status(fit.converged)


def write_and_print_comparison(
    comparison: Comparison, directory: OutputDirectory | None, formats: Iterable[str]
) -> ExitStatus:
    text = format_table(comparison, PRINTED_COMPARISON_COLUMNS)
    if directory:
        _write_tables({"comparison": comparison}, directory, formats)
        comparison.report(directory.stage_file(REPORT_FILE_NAME))
        directory.publish()
        text += f"\n\nThe report is {directory.path / REPORT_FILE_NAME}."
    click.echo(text)
    return get_fit_status(bool(comparison["converged"].all()))


def write_simulation(simulation: Simulation, directory: OutputDirectory) -> None:
    values = {name: x.set_axis(flatten_labels(x.index)) for name, x in simulation.truth.items()}
    truth = pd.concat(values, names=["parameter", "label"]).rename("value").reset_index()
    for name, table in {"data": simulation.data, **simulation.options, "truth": truth}.items():
        write_csv(directory.stage_file(f"{name}.csv"), table)
    directory.publish()


def write_program(program: StanProgram, directory: OutputDirectory, seed: int | None) -> None:
    """Write the code, data and initial values with which any Stan interface samples the model."""
    initialization = program.initialize_chains(1, create_rng(seed), Progress(False))
    data = {**program.build_stan_data(), **initialization.data_overrides}
    initial_values = {name: x for name, x in initialization.initial_values[0].items() if np.size(x)}
    write_text(directory.stage_file("model.stan"), program.data.spec.stan_code())
    write_text(directory.stage_file("data.json"), dump_stan_json(data))
    write_text(directory.stage_file("inits.json"), dump_stan_json(initial_values))
    directory.publish()


def _write_tables(
    tables: Mapping[str, pd.DataFrame], directory: OutputDirectory, formats: Iterable[str]
) -> None:
    for file_format in dict.fromkeys(formats):
        if file_format == "csv":
            for file_name, table in zip(make_csv_names(tables), tables.values(), strict=True):
                export_tables(table, directory.stage_file(file_name))
        else:
            export_tables(tables, directory.stage_file(f"tables.{file_format}"))
