"""The raterstan command. Its subcommands import the library lazily, so that --help is fast."""

import signal
import sys
import warnings
from contextlib import suppress
from io import TextIOWrapper

import click

import raterstan as rs
from raterstan.cli import fit_commands, program_commands, reproduce_command, saved_fit_commands
from raterstan.cli.exit_status import ExitStatus
from raterstan.utils.progress import print_status

_MODULES = [fit_commands, saved_fit_commands, program_commands, reproduce_command]


@click.group(
    commands=[command for module in _MODULES for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(rs.__version__)
def command_group() -> None:
    """Models for data in which people judge people.

    \b
    raterstan demo
    raterstan fit RS-MFR ratings.xlsx --out results
    raterstan score results new_ratings.csv --out scores.csv

    Exit status: 0 success, 1 failure (in Stan, or in writing a file), 2 invalid input, 3 not
    converged (the output is still written).
    """


def main(arguments: list[str] | None = None) -> None:
    _interrupt_on_termination()
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack the characters of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.simplefilter("ignore", rs.ConvergenceWarning)  # the printed summary reports it
    try:
        status = command_group.main(arguments, prog_name="raterstan", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = ExitStatus.INVALID_INPUT
    except click.Abort as error:
        _print_error("Interrupted.", error.__cause__)
        status = ExitStatus.INTERRUPTED
    except MemoryError as error:
        _print_error("Error: There is not enough memory. Use fewer persons at a time.", error)
        status = ExitStatus.INVALID_INPUT
    except (rs.DataError, rs.StanError, OSError) as error:
        _print_error(f"Error: {error}", error)
        status = ExitStatus.INVALID_INPUT if isinstance(error, rs.DataError) else ExitStatus.FAILURE
    _flush_stdout()
    sys.exit(int(status or ExitStatus.SUCCESS))


def _interrupt_on_termination() -> None:
    """Raise KeyboardInterrupt, so that chains are stopped and temporary files removed."""
    for number in signal.Signals:
        is_termination = number.name in {"SIGTERM", "SIGHUP", "SIGBREAK"}
        if is_termination and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _print_error(message: str, error: BaseException | None) -> None:
    notes = getattr(error, "__notes__", [])
    print_status(" ".join([f"{message.removesuffix('.')}.", *notes]) if notes else message)


def _flush_stdout() -> None:
    """Discard output that cannot be written, or else Python reports the error again at exit."""
    try:
        print(end="", flush=True)
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
