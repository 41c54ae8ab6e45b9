"""The checks of `raterstan doctor`."""

import platform
import shutil
from collections.abc import Iterator
from enum import StrEnum

from raterstan.backend.cache import get_cache_directory
from raterstan.backend.compiler import get_executable_path
from raterstan.backend.toolchain import find_cmdstan, inspect_cmdstan
from raterstan.utils.concurrency import get_core_count
from raterstan.utils.errors import StanError
from raterstan.utils.formatting import format_count
from raterstan.utils.version import __version__
from stanmodels import VARIANTS, render

MIN_FREE_GIGABYTES = 2  # while the download and the installed files are both on disk


class CheckStatus(StrEnum):
    OK = "ok"
    PENDING = "to do"  # the first fit does it
    ERROR = "problem"


def run_setup_checks() -> Iterator[tuple[CheckStatus, str]]:
    system = f"raterstan {__version__}, Python {platform.python_version()}, {platform.system()}"
    yield CheckStatus.OK, f"{system}, {format_count(get_core_count(), 'core')}"
    try:
        yield from _run_cmdstan_checks()
    except StanError as error:
        yield CheckStatus.ERROR, str(error)


def _run_cmdstan_checks() -> Iterator[tuple[CheckStatus, str]]:
    cache = get_cache_directory()
    gigabytes = shutil.disk_usage(cache).free / 1e9
    yield CheckStatus.OK, f"Cache: {cache}, {gigabytes:.1f} GB free (RATERSTAN_CACHE moves it)"
    if not (cmdstan := find_cmdstan()):
        if gigabytes < MIN_FREE_GIGABYTES:
            raise StanError(
                f"CmdStan requires {MIN_FREE_GIGABYTES} GB. Free space, or set RATERSTAN_CACHE."
            )
        yield (
            CheckStatus.PENDING,
            "CmdStan is not installed. The first MCMC fit downloads it, as does 'raterstan doctor "
            "--install'. To use an existing installation, set CMDSTAN.",
        )
        return
    toolchain = inspect_cmdstan(cmdstan)
    yield CheckStatus.OK, f"CmdStan {toolchain.version}: {cmdstan}"
    yield CheckStatus.OK, f"Compiler: {toolchain.compile_command[0]}"
    paths = {name: get_executable_path(render(x), toolchain) for name, x in VARIANTS.items()}
    if compiled_names := [name for name, path in paths.items() if path.exists()]:
        yield CheckStatus.OK, f"Compiled: {', '.join(compiled_names)}"
    if pending_names := [name for name in paths if name not in compiled_names]:
        remedy = "Each compiles on first use, or with 'raterstan doctor --compile NAME' (or 'all')."
        yield CheckStatus.PENDING, f"Not compiled: {', '.join(pending_names)}. {remedy}"
