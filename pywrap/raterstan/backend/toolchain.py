"""Finding or installing CmdStan, and reading its compiler commands from its makefile."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from raterstan.backend.cache import get_cache_directory, is_valid_make_path, lock_path
from raterstan.backend.install import CMDSTAN_VERSION
from raterstan.backend.platforms import get_platform
from raterstan.backend.processes import capture_output
from raterstan.utils.errors import StanError
from raterstan.utils.hashing import compute_digest
from raterstan.utils.progress import print_status

MIN_CMDSTAN_VERSION = (2, 37)
_ALTERNATIVE = "or unset CMDSTAN to let raterstan install CmdStan"
_QUERY_MAKEFILE = (
    "raterstan: ; @: $(info $(COMPILE.cpp))$(info $(LINK.cpp))$(info $(LDLIBS))"
    "$(info $(SUNDIALS_TARGETS) $(TBB_TARGETS))"
)


@dataclass(frozen=True)
class Toolchain:
    """Commands to run in the directory `cmdstan`. They write nothing there."""

    cmdstan: Path
    version: str
    compile_command: list[str]
    link_command: list[str]
    libraries: list[str]
    fingerprint: str  # covers the above, the compiler's version and the processor's features

    @property
    def stanc(self) -> Path:
        return self.cmdstan / _get_stanc_path()


def get_toolchain() -> Toolchain:
    """Return the toolchain, installing it on first use."""
    return inspect_cmdstan(find_cmdstan() or _install_cmdstan())


def find_cmdstan() -> Path | None:
    """Return the directory that CMDSTAN names, or else the cache's CmdStan if it is installed."""
    if override := os.environ.get("CMDSTAN"):
        return Path(override).expanduser().resolve()
    prefix = _get_conda_prefix()
    return prefix / get_platform().cmdstan_directory if (prefix / "complete").exists() else None


def inspect_cmdstan(cmdstan: Path) -> Toolchain:
    """Validate a CmdStan directory, and query its makefile for the compiler's command lines."""
    version, platform = _read_supported_version(cmdstan), get_platform()
    make, options = os.environ.get("MAKE", "make"), platform.get_make_options(cmdstan)
    conda_directories = []
    # A CmdStan from conda links only with the compiler of its environment.
    if conda_compiler := min(cmdstan.parent.glob(platform.compiler_pattern), default=None):
        make = str(cmdstan.parent / platform.make_path)
        options.append(f"CXX={conda_compiler.as_posix()}")
        conda_directories = [cmdstan.parent, Path(make).parent]
    platform.configure_environment(cmdstan, conda_directories)
    # The query is a second makefile, because the make of macOS lacks --eval.
    command = [make, "-s", *options, "-f", "makefile", "-f", "-", "raterstan"]
    remedy = f"Install it, {_ALTERNATIVE}."
    make_output = capture_output(command, cmdstan, remedy, _QUERY_MAKEFILE)
    compiler, linker, flags, archives = map(shlex.split, make_output.splitlines()[-4:])
    for name in [_get_stanc_path(), *archives]:
        if not (cmdstan / name).exists():
            raise StanError(
                f"The CmdStan in {cmdstan} lacks {name}. Run 'make build' there, {_ALTERNATIVE}."
            )
    macros = capture_output([*compiler, "-dM", "-E", "-x", "c++", os.devnull], cmdstan, remedy)
    key = "\n".join([str(cmdstan), version, make_output, *sorted(macros.splitlines())])
    return Toolchain(cmdstan, version, compiler, linker, [*flags, *archives], compute_digest(key))


def _get_stanc_path() -> str:
    return f"bin/stanc{get_platform().executable_suffix}"


def _get_conda_prefix() -> Path:
    return get_cache_directory() / f"cmdstan-{CMDSTAN_VERSION}"


def _install_cmdstan() -> Path:
    # The installed files embed the prefix, so they cannot be staged elsewhere and renamed.
    prefix = _get_conda_prefix()
    with lock_path(prefix):
        if not (prefix / "complete").exists():
            print_status(
                f"Installing CmdStan {CMDSTAN_VERSION} and a C++ compiler from conda-forge into "
                f"{prefix}. This happens once and takes about 1 GB."
            )
            shutil.rmtree(prefix, ignore_errors=True)
            command = [sys.executable, "-m", "raterstan.backend.install", str(prefix)]
            if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
                raise StanError(
                    "CmdStan could not be installed. Check the network connection and the free "
                    "disk space and try again, or set CMDSTAN to an existing installation."
                )
            (prefix / "complete").touch()
    return prefix / get_platform().cmdstan_directory


def _read_supported_version(cmdstan: Path) -> str:
    """Return CmdStan's version. Raise StanError if it or its path is unsupported."""
    makefile = cmdstan / "makefile"
    text = makefile.read_text(encoding="utf-8") if makefile.is_file() else ""
    if not (match := re.search(r"^CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", text, re.MULTILINE)):
        raise StanError(f"{cmdstan} is not a CmdStan directory. Correct CMDSTAN, {_ALTERNATIVE}.")
    if (int(match[2]), int(match[3])) < MIN_CMDSTAN_VERSION:
        minimum = ".".join(map(str, MIN_CMDSTAN_VERSION))
        raise StanError(f"CmdStan {match[1]} is too old. Use {minimum} or later, {_ALTERNATIVE}.")
    if not is_valid_make_path(cmdstan):
        raise StanError(
            f"CmdStan does not support spaces or special characters in its path, '{cmdstan}'. "
            f"Move it, {_ALTERNATIVE}."
        )
    return match[1]
