"""Atomic file writing."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from raterstan.utils.errors import DataError

PathLike = str | os.PathLike[str]


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` on success. An OSError names `path`."""
    target = Path(path)
    if target.is_dir():
        raise DataError(f"Cannot write {target}: it is a directory.")
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {target}: there is no directory {target.parent}.")
    temporary_path = target.with_name(f".raterstan-{secrets.token_hex(4)}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def replace_files(
    source: Path, destination: Path, names: Sequence[str], obsolete_names: Iterable[str] = ()
) -> None:
    """Move the files `names` from `source` to `destination`, and undo every move on an exception.

    First the destination's `obsolete_names` and `names` move to a subdirectory of `source`, which
    the caller deletes. So old and new files never coexist, even if the process is killed.
    """
    for name in names:
        if (destination / name).is_dir():
            raise DataError(f"Cannot write {destination / name}: it is a directory.")
    (backup := source / ".replaced").mkdir()
    with ExitStack() as rollback:
        for name in [*obsolete_names, *names]:
            if (destination / name).is_file():
                _move_reversibly(destination / name, backup / name, rollback)
        for name in names:
            _move_reversibly(source / name, destination / name, rollback)
        rollback.pop_all()


def _move_reversibly(source: Path, destination: Path, rollback: ExitStack) -> None:
    @rollback.callback  # before the move, since KeyboardInterrupt can be raised right after it
    def undo_move() -> None:
        if not source.exists(follow_symlinks=False):
            destination.replace(source)

    source.replace(destination)


def write_bytes(path: PathLike, *chunks: bytes | memoryview) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(chunks)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    """Write a table's columns. A label that a spreadsheet would evaluate is prefixed with '."""
    formula_start = r"^(?![+-]?[\d.]*$)(?=[=+\-@\t\r])"
    escaped = table.replace(formula_start, "'", regex=True)
    escaped.columns = table.columns.astype(str).str.replace(formula_start, "'", regex=True)
    write_text(path, escaped.to_csv(index=False, float_format="{:z.8g}".format))
