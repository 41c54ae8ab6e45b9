"""The commands that fit or simulate a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import raterstan as rs
from raterstan.cli import family_options as family
from raterstan.cli import options as shared
from raterstan.cli.option_types import PATH, drop_unset, make_option, make_pairs_option

ALL_CONSENSUS_MODELS = "cct-all"


@click.command(
    "fit",
    params=[
        *[shared.MODEL, click.Argument(["file"], type=PATH), *shared.OUTPUT],
        *[*shared.INPUT, *family.INPUT, *family.CONSTRUCTOR, *family.FIT],
        *[*shared.PRIORS, *shared.EDITED_PROGRAM, *shared.ESTIMATION],
    ],
)
def fit_model(
    model_name: str, file: Path, out: Path, formats: Sequence[str], overwrite: bool, **options: Any
) -> int:
    """Fit MODEL to FILE, and write its tables, its report and the fit itself.

    FILE is CSV, TSV, Excel, SPSS, Stata or Parquet. 'raterstan models' lists the models, and
    CCT-all compares the twelve consensus models.

    \b
    raterstan fit RS-MFR ratings.csv --column person=student --missing 99 --out results
    raterstan fit RS-MFR 'class.xlsx#Spring' --across item --drop Total --out results
    raterstan fit facets-DINA ratings.sav --q q.csv --out results
    raterstan fit 2P-FCRM-L rankings.csv --most highest --out results
    raterstan fit 2PL-RANK rankings.csv --statements key.csv --out results
    raterstan fit RIM pairs.csv --statements key.csv --groups school --out results
    raterstan fit CCT-Basic+ essays.csv --across rater --tables xlsx --out results
    """
    from raterstan.cli.inputs import build_model, list_input_files, read_data
    from raterstan.cli.output import write_and_print_comparison, write_and_print_results
    from raterstan.cli.output_directory import OutputDirectory

    is_comparison = model_name.casefold() == ALL_CONSENSUS_MODELS
    if is_comparison and (options["prior_overrides"] or options["program"]):
        raise rs.DataError("--prior and --program apply to a single model, not to CCT-all.")
    model, options = build_model("CCT-Basic" if is_comparison else model_name, options)
    with OutputDirectory(out, overwrite, list_input_files(file, *options.values())) as directory:
        data, options = read_data(file, model, options)
        if is_comparison:
            comparison = rs.CCT.compare(data, **options)
            return write_and_print_comparison(comparison, directory, formats)
        fit = model.fit(data, **options)
        return write_and_print_results(fit, directory, formats, options["progress"])


@click.command(
    "facets",
    params=[
        click.Argument(["specification"], type=PATH),
        *shared.OUTPUT,
        make_option("--data", "A data file that replaces those in Data=.", type=PATH),
        make_pairs_option("--role roles", "ROLE=FACET", "ROLE is person, rater or item."),
        *[shared.ENCODING, *shared.SCREENING, *family.FACETS_ANALYSIS, *shared.ESTIMATION],
    ],
)
def run_facets_specification(
    specification: Path, out: Path, formats: Sequence[str], overwrite: bool, **options: Any
) -> int:
    """Run a Facets SPECIFICATION, with its data and anchors.

    \b
    raterstan facets essays.txt --out results
    raterstan facets anchors.txt --data spring.dat --role rater=Reader --out results
    """
    from raterstan.cli.output import write_and_print_results
    from raterstan.cli.output_directory import OutputDirectory

    arguments = {name: options.pop(name) for name in ["data", "roles", "encoding"]}
    analysis = rs.read_facets(specification, **arguments)
    with OutputDirectory(out, overwrite, analysis.files) as directory:
        fit = analysis.fit(**drop_unset(options))
        return write_and_print_results(fit, directory, formats, options["progress"])


@click.command(
    "demo",
    params=[
        make_option("--out", "The directory for the results.", type=PATH, default="raterstan-demo"),
        *[shared.OVERWRITE, shared.QUIET],
    ],
    context_settings={"show_default": True},
)
def run_demo(out: Path, overwrite: bool, progress: bool) -> int:
    """Fit a simulated rater study, print its tables and write its report.

    \b
    raterstan demo --out first-try
    """
    from raterstan.cli.demo_data import MODEL, SEED, simulate_demo_data
    from raterstan.cli.output import write_and_print_results
    from raterstan.cli.output_directory import OutputDirectory
    from raterstan.utils.files import write_csv

    data_file_name = "simulated_rankings.csv"
    with OutputDirectory(out, overwrite or (out / data_file_name).exists()) as directory:
        data, leniency = simulate_demo_data()
        click.echo(
            "Simulated study: 4 raters rank 6 triplets of statements for each of 200 students."
        )
        fit = MODEL.fit(data, seed=SEED, progress=progress)
        write_csv(directory.stage_file(data_file_name), data)
        truth = {"true leniency": leniency.to_frame("leniency")}
        return write_and_print_results(fit, directory, ["csv"], progress, truth)


@click.command(
    "simulate",
    params=[
        shared.MODEL,
        make_option("--out", "The directory for the CSV files.", type=PATH, required=True),
        make_pairs_option(
            "--set design", "NAME=VALUE", "A simulation option.", has_json_values=True
        ),
        *[*family.SIMULATION, *family.CONSTRUCTOR, shared.SEED, shared.OVERWRITE],
    ],
)
def simulate_data(
    model_name: str, out: Path, design: dict[str, Any], overwrite: bool, **options: Any
) -> None:
    """Simulate data from MODEL. Write data.csv, truth.csv and any Q-matrix or statement key.

    \b
    raterstan simulate 2P-FCRM-L --set persons=300 --set raters_per_person=2 --out simulated
    """
    from raterstan.cli.inputs import build_model, list_input_files, read_option_files
    from raterstan.cli.output import write_simulation
    from raterstan.cli.output_directory import OutputDirectory

    model, options = build_model(model_name, options)
    input_files = list_input_files(*options.values())
    with OutputDirectory(out, overwrite, input_files, manifest=".raterstan-simulate") as directory:
        write_simulation(model.simulate(**read_option_files(options) | design), directory)
    click.echo(f"Wrote simulated data and their generating values to {out}")


COMMANDS = [fit_model, run_facets_specification, run_demo, simulate_data]
