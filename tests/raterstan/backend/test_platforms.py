"""Other platforms' conda layouts, with CmdStan's real makefiles and stubs for the compilers."""

import os
import shutil
import sys
from unittest.mock import patch

import pytest

from raterstan.backend.compiler import get_executable_path
from raterstan.backend.toolchain import find_cmdstan, inspect_cmdstan


def write_script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def copy_makefiles(cmdstan_toolchain, cmdstan):
    for directory in ["make", "stan/lib/stan_math/make"]:
        shutil.copytree(cmdstan_toolchain.cmdstan / directory, cmdstan / directory)
    shutil.copy(cmdstan_toolchain.cmdstan / "makefile", cmdstan)
    for name in ["main.cpp", "main.d"]:  # the makefile includes the second, made from the first
        write_script(cmdstan / "src/cmdstan" / name)
    for archive in [name for name in cmdstan_toolchain.libraries if name.endswith(".a")]:
        write_script(cmdstan / archive)


@pytest.fixture
def prefix(cmdstan_toolchain, tmp_path):
    write_script(tmp_path / "cmdstan-2.39" / "complete")
    with patch.dict(os.environ, RATERSTAN_CACHE=str(tmp_path)):
        for name in ["CMDSTAN", "SDKROOT"]:
            os.environ.pop(name, None)
        yield tmp_path / "cmdstan-2.39"


@pytest.fixture
def make_path(cmdstan_toolchain):
    return shutil.which("make", path=cmdstan_toolchain.cmdstan.parent) or shutil.which("make")


def test_windows_uses_mingw_and_adds_its_dlls_to_the_path(
    cmdstan_toolchain, prefix, make_path, monkeypatch
):
    copy_makefiles(cmdstan_toolchain, cmdstan := prefix / "Library/bin/cmdstan")
    (cmdstan / "make/local").unlink(missing_ok=True)
    write_script(prefix / "Library/usr/bin/make.exe", f'exec {make_path} OS=Windows_NT "$@"')
    (prefix / "Library/usr/bin/sh.exe").symlink_to("/bin/sh")
    compiler = write_script(prefix / "Library/bin/x86_64-w64-mingw32-g++.exe")
    stanc = write_script(cmdstan / "bin/stanc.exe")
    tbb = write_script(cmdstan / "stan/lib/stan_math/lib/tbb/tbb.dll")
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delattr(os, "getuid")
    actual = inspect_cmdstan(find_cmdstan())
    assert (actual.compile_command[0], actual.stanc) == (str(compiler), stanc)
    assert "-D_USE_MATH_DEFINES" in actual.compile_command
    assert "-march=native" not in actual.compile_command
    assert get_executable_path("model {}", actual).suffix == ".exe"
    assert os.get_exec_path()[:2] == [str(tbb.parent), str(compiler.parent)]


def test_macos_uses_clang_and_sets_the_sdk_root(cmdstan_toolchain, prefix, make_path, monkeypatch):
    copy_makefiles(cmdstan_toolchain, prefix / "bin/cmdstan")
    write_script(prefix / "bin/cmdstan/bin/stanc")
    write_script(prefix / "bin/make", f'exec {make_path} OS=Darwin "$@"')
    write_script(prefix / "bin/xcrun", "echo /SDKs/MacOSX.sdk")
    compiler = write_script(prefix / "bin/arm64-apple-darwin20.0.0-clang++")
    os.environ["PATH"] += f"{os.pathsep}{prefix / 'bin'}"
    monkeypatch.setattr(sys, "platform", "darwin")
    actual = inspect_cmdstan(find_cmdstan())
    assert actual.compile_command[0] == actual.link_command[0] == str(compiler)
    assert os.environ["SDKROOT"] == "/SDKs/MacOSX.sdk"
