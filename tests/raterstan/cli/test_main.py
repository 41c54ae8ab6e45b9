"""What all commands share: help texts, lazy imports and the handling of signals."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import raterstan as rs
from raterstan.backend.compiler import compile_program
from raterstan.cli import command_group

DRAW_COUNT = 100_000  # so many that a chain does not finish during a test


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_no_large_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "raterstan", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = set(result.stderr.split())
    assert "Usage:" in result.stdout and "click" in modules
    assert not {"numpy", "pandas", "scipy", "matplotlib", "cmdstanpy", "jinja2"} & modules


def test_every_lazy_export_can_be_imported():
    assert rs.__all__ and all(getattr(rs, name) for name in rs.__all__)


@pytest.mark.parametrize("name", [name for name, x in command_group.commands.items() if x.params])
def test_help_shows_an_example(name, run):
    assert f"raterstan {name}" in run(name, "--help")[1].split("\n", 1)[1]


def get_command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def wait_for_chains(process, timeout=120):
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline:
        children = psutil.Process(process.pid).children()
        if chains := [x for x in children if f"num_samples={DRAW_COUNT}" in get_command_line(x)]:
            return chains
        time.sleep(0.05)
    pytest.fail("sampling did not start")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_stops_the_chains_and_leaves_no_output(signal_number, cmdstan_toolchain, tmp_path):
    model = rs.model("CCT-Basic")
    compile_program(model.stan_code(), model.name, cmdstan_toolchain)
    model.simulate(persons=60, raters=8, seed=1).data.to_csv(tmp_path / "in.csv", index=False)
    (temporary_directory := tmp_path / "tmp").mkdir()
    arguments = f"fit {model.name} in.csv --method=mcmc --draws={DRAW_COUNT} --out=out"
    with subprocess.Popen(
        [sys.executable, "-m", "raterstan", *arguments.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            chains = wait_for_chains(process)
            process.send_signal(signal_number)
            stderr = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    psutil.wait_procs(chains, timeout=3)
    assert not any(map(get_command_line, chains))
    assert not (tmp_path / "out").exists()
    if signal_number != signal.SIGKILL:
        assert process.returncode == 130 and b"Traceback" not in stderr
        assert list(temporary_directory.iterdir()) == []
