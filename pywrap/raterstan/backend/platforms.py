"""The layout and requirements of conda-forge's CmdStan and compiler on each operating system."""

import os
import platform
import sys
from pathlib import Path

from raterstan.backend.processes import capture_output


class Platform:
    """The settings for Linux, which the subclasses override."""

    compiler_pattern = "*-conda-*-c++"  # a glob, in the parent of CmdStan's directory
    make_path = "make"  # relative to that parent
    cmdstan_directory = "bin/cmdstan"  # relative to the conda prefix
    executable_suffix = ""
    architecture_flag = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"

    def get_make_options(self, cmdstan: Path) -> list[str]:
        # Together these halve the time of a gradient. The programs' data blocks check every index.
        flags = f"{self.architecture_flag} -fno-math-errno"
        return ["STAN_NO_RANGE_CHECKS=true", f"CXXFLAGS_OPTIM={flags}"]

    def configure_environment(self, cmdstan: Path, conda_directories: list[Path]) -> None:
        """Set the environment variables that the compiler and the executables require."""


class MacOS(Platform):
    compiler_pattern = "*-apple-darwin*-clang++"

    def configure_environment(self, cmdstan: Path, conda_directories: list[Path]) -> None:
        if "SDKROOT" not in os.environ:
            command, remedy = ["xcrun", "--show-sdk-path"], "Run 'xcode-select --install'."
            os.environ["SDKROOT"] = capture_output(command, cmdstan, remedy).strip()


class Windows(Platform):
    compiler_pattern = "*-w64-mingw32-g++.exe"
    make_path = "../usr/bin/make.exe"
    cmdstan_directory = "Library/bin/cmdstan"
    executable_suffix = ".exe"
    architecture_flag = "-mtune=native"  # MinGW's GCC misaligns AVX values on the stack
    tbb_directory = "stan/lib/stan_math/lib/tbb"

    def get_make_options(self, cmdstan: Path) -> list[str]:
        # MSYS2's make would write /c/... for C:/..., which the linker does not accept.
        tbb_path = (cmdstan / self.tbb_directory).as_posix()
        return [*super().get_make_options(cmdstan), f"TBB_BIN_ABSOLUTE_PATH={tbb_path}"]

    def configure_environment(self, cmdstan: Path, conda_directories: list[Path]) -> None:
        """Windows has no rpath, so the compiler and the programs find their DLLs through PATH."""
        directories = [cmdstan / self.tbb_directory, *conda_directories]
        entries = [*(str(directory.resolve()) for directory in directories), *os.get_exec_path()]
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys(entries))


def get_platform() -> Platform:
    return {"darwin": MacOS, "win32": Windows}.get(sys.platform, Platform)()
