"""The cache of executables, with shell scripts as stubs for the compiler."""

import multiprocessing
import time
from dataclasses import replace

import pytest

from raterstan.backend.compiler import compile_program, get_executable_path
from raterstan.backend.toolchain import Toolchain
from raterstan.utils.errors import StanError

STANC = """#!/bin/sh
for argument; do case $argument in --o=*) output=${argument#--o=};; esac; done
cp "$argument" "$output"
"""
# Usage: ... -o OUTPUT INPUT. It writes partial output, and blocks while the file "pause" exists.
COMPILER = """#!/bin/sh
while [ "$1" != -o ]; do shift; done
echo "$3" >> log
echo partial > "$2"
sleep 0.2; while [ -e pause ]; do sleep 0.05; done
grep -qs invalid "$3" && { echo "error: invalid input"; exit 1; }
echo complete > "$2"
"""
LINKER = '#!/bin/sh\ncat "$1" "$2" > "$4"\n'
EXPECTED_EXECUTABLE = "complete\ncomplete\n"  # the program's object, and main.o


@pytest.fixture
def toolchain(tmp_path, monkeypatch):
    monkeypatch.setenv("RATERSTAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "bin").mkdir()
    for name, script in {"stanc": STANC, "cc": COMPILER, "ld": LINKER}.items():
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "log").touch()
    return Toolchain(tmp_path, "2.39.0", ["bin/cc"], ["bin/ld"], [], "one processor")


def count_compilations(toolchain):
    return len((toolchain.cmdstan / "log").read_text().splitlines())


def start_compilation(code, toolchain):
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=compile_program, args=(code, "x", toolchain))
    process.start()
    return process


def test_cache_is_keyed_by_code_and_toolchain(toolchain):
    executable = compile_program("a", "A", toolchain)
    assert compile_program("a  // comment", "other name", toolchain) == executable
    assert count_compilations(toolchain) == 2
    assert compile_program("b", "A", toolchain) != executable
    assert count_compilations(toolchain) == 3
    other_toolchain = replace(toolchain, fingerprint="another processor")
    assert compile_program("a", "A", other_toolchain) != executable
    assert count_compilations(toolchain) == 5


def test_cache_key_is_stable_across_releases(toolchain):
    path = get_executable_path("/** Block. */\nmodel {}  // line\n", toolchain)
    assert path.name == "program-910fe1f2cfccd1bd8bbf"


@pytest.mark.parametrize("template", ['print("a//b"); {}', "/* https://a */ {}"])
def test_code_after_slashes_that_start_no_comment_is_in_the_key(template, toolchain):
    assert len({get_executable_path(template.format(x), toolchain) for x in "xy"}) == 2


def test_concurrent_processes_compile_each_object_once(toolchain):
    processes = [start_compilation(code, toolchain) for code in "aabb"]
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0] * 4
    assert count_compilations(toolchain) == 3
    assert {get_executable_path(x, toolchain).read_text() for x in "ab"} == {EXPECTED_EXECUTABLE}


def test_killed_build_is_repeated_and_its_files_are_removed(toolchain):
    (pause_file := toolchain.cmdstan / "pause").touch()
    process = start_compilation("a", toolchain)
    while not count_compilations(toolchain) and process.is_alive():
        time.sleep(0.02)
    process.kill()
    process.join()
    pause_file.unlink()
    executable = get_executable_path("a", toolchain)
    assert list(executable.parent.glob("*building*")) and not executable.exists()
    assert compile_program("a", "A", toolchain).read_text() == EXPECTED_EXECUTABLE
    assert not list(executable.parent.glob("*building*"))


def test_failed_build_reports_the_compiler_output_and_caches_nothing(toolchain):
    with pytest.raises(StanError, match="error: invalid input"):
        compile_program("invalid", "B", toolchain)
    assert not get_executable_path("invalid", toolchain).exists()
