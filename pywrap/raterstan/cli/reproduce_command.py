"""The command that reproduces the papers' tables."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from raterstan.cli import options as shared
from raterstan.cli.exit_status import ExitStatus
from raterstan.cli.option_types import PATH, make_option


@click.command(
    "reproduce",
    params=[
        click.Argument(["name"], required=False),
        make_option("--list list_only", "List the tables, by family.", is_flag=True),
        make_option("--replications", "Per condition; by default the paper's number.", type=int),
        make_option("--out", "The output directory.", type=PATH, default="raterstan-reproduced"),
        make_option("--seed", "Makes the result reproducible.", type=int, default=0),
        make_option("--workers", "Local processes; by default one per core.", type=int),
        make_option("--scheduler client", "Run on this Dask cluster.", metavar="ADDRESS"),
        shared.QUIET,
    ],
    context_settings={"show_default": True},
)
def reproduce_tables(name: str | None, list_only: bool, out: Path, **options: Any) -> int:
    """Print a published table beside raterstan's, and write it as NAME.md.

    NAME is a table or a family. Completed replications are kept in the output directory, so an
    interrupted run resumes, and a larger run reuses them.

    \b
    raterstan reproduce --list
    raterstan reproduce mfrm-table3
    raterstan reproduce fcrm --replications 3 --scheduler tcp://127.0.0.1:8786
    """
    from raterstan.cli.output_directory import lock_output
    from raterstan.reproduce import REPRODUCTIONS, reproduce, select_reproductions

    if list_only or not name:
        for reproduction in REPRODUCTIONS.values():
            click.echo(f"{reproduction.family:6}{reproduction.name:13}{reproduction.title}")
        return ExitStatus.SUCCESS
    paths = [out / f"{reproduction.name}.md" for reproduction in select_reproductions(name)]
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as locks:  # per table, so that different tables can run concurrently
        for path in paths:
            locks.enter_context(lock_output(path))
        results = reproduce(name, out=out, **options)
    click.echo("\n".join(result.to_markdown() for result in results))
    return (
        ExitStatus.SUCCESS if all(result.is_complete for result in results) else ExitStatus.FAILURE
    )


COMMANDS = [reproduce_tables]
