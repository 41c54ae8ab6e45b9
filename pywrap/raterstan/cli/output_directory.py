"""A directory in which the results of a run appear together, and the lock on an output path."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from raterstan.storage.saved_fit import FIT_FILE_NAME
from raterstan.utils.errors import DataError
from raterstan.utils.files import replace_files, write_text


class OutputDirectory:
    """A context manager that locks `path`, and stages results in a hidden directory.

    The files `inputs` are never replaced. The hidden file `manifest` lists the published results,
    so that the next run with the same `manifest` can remove them.
    """

    def __init__(
        self, path: Path, overwrite: bool, inputs: Iterable[Path] = (), manifest: str = ".raterstan"
    ) -> None:
        self.path, self._overwrite, self._manifest = path, overwrite, manifest
        self._inputs = list(inputs)
        self._names: list[str] = []

    def __enter__(self) -> Self:
        """Raise DataError, before any fit, if `path` is locked, unwritable or in use."""
        existing_path = next(x for x in [self.path, *self.path.absolute().parents] if x.exists())
        if not existing_path.is_dir():
            raise DataError(f"Cannot write to {self.path}: {existing_path} is not a directory.")
        with ExitStack() as stack:
            self._lock_file = stack.enter_context(lock_output(self.path))
            self._staging = self._lock_file.with_suffix(f".staging-{secrets.token_hex(4)}")
            self._validate_overwrite(file.name for file in self.path.glob("*"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        """Discard unpublished results, unless they include a fit, which may have taken hours."""
        with self._stack:
            if not (fit_path := self._staging / FIT_FILE_NAME).exists():
                shutil.rmtree(self._staging, ignore_errors=True)
            elif error:
                error.add_note(f"The fit is saved as {fit_path}, which 'raterstan report' accepts.")

    def stage_file(self, name: str) -> Path:
        """Return the path at which to write the result `name`."""
        self._staging.mkdir(exist_ok=True)
        while self._is_input(self.path / name):
            name = f"new_{name}"
        self._names.append(name)
        return self._staging / name

    def publish(self) -> None:
        """Move the staged results to `path`. A new directory appears by one atomic rename."""
        destination = self.path.resolve()
        if not destination.exists():
            self._write_manifest()
            destination.parent.mkdir(parents=True, exist_ok=True)
            self._staging.rename(destination)
        elif self._lock_file.parent == destination:
            self._replace_results()
        else:  # it was created during this run, so another run may have locked or filled it
            with lock_output(self.path):
                names = [self._manifest, *self._names]
                self._validate_overwrite(name for name in names if (self.path / name).exists())
                self._replace_results()
        self._remove_staging_directories()

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(x.exists() and x.samefile(path) for x in self._inputs)

    def _validate_overwrite(self, existing_names: Iterable[str]) -> None:
        if not self._overwrite and any(not x.startswith(".raterstan-") for x in existing_names):
            raise DataError(f"{self.path} is not empty. Choose another --out, or pass --overwrite.")

    def _write_manifest(self, retained_names: Iterable[str] = ()) -> None:
        write_text(self._staging / self._manifest, "\n".join([*retained_names, *self._names, ""]))

    def _replace_results(self) -> None:
        """The fit is the first result removed and the last added, so it marks a complete set."""
        manifest = self.path / self._manifest
        old_names = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
        old_files = [file for file in self.path.iterdir() if file.name in old_names]
        obsolete_names = [file.name for file in old_files if not self._is_input(file)]
        self._write_manifest(
            x.name for x in old_files if x.name == FIT_FILE_NAME and self._is_input(x)
        )
        replace_files(
            self._staging,
            self.path,
            [self._manifest, *sorted(self._names, key=lambda name: name == FIT_FILE_NAME)],
            sorted(obsolete_names, key=lambda name: name != FIT_FILE_NAME),
        )

    def _remove_staging_directories(self) -> None:
        """Include those of failed runs, but remove a fit only if asked to overwrite results."""
        for staging in self._lock_file.parent.glob(f"{self._lock_file.stem}.staging-*"):
            is_input = self._is_input(staging) or self._is_input(staging / FIT_FILE_NAME)
            if not (staging / FIT_FILE_NAME).exists() or (self._overwrite and not is_input):
                shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def lock_output(path: Path) -> Iterator[Path]:
    """Lock an output file or directory without creating it, or raise DataError without waiting.

    Yield the lock file, which is in the deepest existing directory of `path`, and so on its file
    system. The lock is released even if the process is killed.
    """
    resolved_path = path.resolve()
    directory = next(x for x in [resolved_path, *resolved_path.parents] if x.is_dir())
    if not os.access(directory, os.W_OK):
        raise DataError(f"Cannot write to {path}: {directory} is not a writable directory.")
    # In lower case, because file systems on Windows and macOS ignore case.
    key = os.fsencode(str(resolved_path.relative_to(directory)).lower())
    lock_file = directory / f".raterstan-{hashlib.sha256(key).hexdigest()[:8]}.lock"
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise DataError(
            f"Another raterstan process is writing to {path}. Wait for it, or choose another --out."
        ) from None
    with lock:
        try:
            yield lock_file
        finally:
            with suppress(PermissionError):  # on Windows, releasing the lock deletes it
                lock_file.unlink(missing_ok=True)
