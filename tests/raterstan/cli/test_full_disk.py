"""A failed write gives one line and exit status 1. A limit on file size simulates a full disk."""

import subprocess
import sys

import pytest

from factories import fit_small_dataset, make_small_dataset

resource = pytest.importorskip("resource")
MAX_FILE_SIZE = 1024  # bytes


def run_with_size_limit(arguments, cwd, stdout=subprocess.PIPE):
    return subprocess.run(
        [sys.executable, "-B", "-m", "raterstan", *arguments.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_SIZE,) * 2),
        cwd=cwd,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "fit CCT-Basic ratings.csv --quiet --out=out",
        "report fit.nc --quiet --tables=xlsx --out=out",
        "report fit.nc --quiet --tables=tex --out=out",
        "score fit.nc ratings.csv --out=scores.csv",
        "simulate RS-MFR --out=out",
    ],
)
def test_failed_write_prints_one_line_and_leaves_no_file(arguments, tmp_path):
    make_small_dataset("cct-ml")[1].to_csv(tmp_path / "ratings.csv", index=False)
    fit_small_dataset("cct-ml").save(tmp_path / "fit.nc")
    result = run_with_size_limit(arguments, tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    assert "File too large" in result.stderr and ".tmp" not in result.stderr
    assert {file.name for file in tmp_path.iterdir()} == {"fit.nc", "ratings.csv"}


def test_failed_write_to_stdout_prints_one_line(tmp_path):
    with (tmp_path / "models.txt").open("wb") as stdout:
        result = run_with_size_limit("models", tmp_path, stdout)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
