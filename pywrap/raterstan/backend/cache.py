"""The cache directory, which holds CmdStan and the compiled programs."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from raterstan.utils.errors import StanError
from raterstan.utils.progress import print_status

FALLBACK_CACHE_PARENT = Path("/var/tmp")  # unlike /tmp, it persists across reboots
_REMEDY = "Set RATERSTAN_CACHE to a directory that you own."


def is_valid_make_path(path: PurePath) -> bool:
    """CmdStan's makefiles fail on spaces and on the shell's special characters."""
    flags = re.ASCII if sys.platform == "win32" else re.UNICODE  # MinGW's tools use a code page
    return re.fullmatch(r"([A-Za-z]:)?[\w/.@+-]+", path.as_posix(), flags) is not None


def get_cache_directory() -> Path:
    """Return RATERSTAN_CACHE or else the user's cache directory, creating it if necessary."""
    override = os.environ.get("RATERSTAN_CACHE")
    directory = Path(override).expanduser().resolve() if override else _get_default_directory()
    if not is_valid_make_path(directory):
        raise StanError(
            f"CmdStan does not support the path '{directory}'. Set RATERSTAN_CACHE to a path "
            "without spaces or special characters."
        )
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StanError(f"Cannot create {directory}: {error.strerror}. {_REMEDY}") from error
    # The cache holds executables, so another user must not be able to create it in advance.
    if sys.platform != "win32" and not override and directory.lstat().st_uid != os.getuid():
        raise StanError(f"{directory} belongs to another user. {_REMEDY}")
    return directory


def _get_default_directory() -> Path:
    """Windows has no fallback outside the user's profile, because `stat` reports no owner."""
    directory = user_cache_path("raterstan", appauthor=False)
    if sys.platform != "win32" and not is_valid_make_path(directory):
        return FALLBACK_CACHE_PARENT / f"raterstan-{os.getuid()}"
    return directory


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold an exclusive lock for building `path`. It is released even if the process is killed."""
    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        print_status(f"Waiting for another process to finish {path.name} ...")
        lock.acquire()
    except OSError as error:
        raise StanError(f"Cannot write to {path.parent}: {error.strerror}. {_REMEDY}") from error
    try:
        yield
    finally:
        lock.release()
