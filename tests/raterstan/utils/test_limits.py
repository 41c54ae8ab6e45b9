"""Input that exceeds a limit is rejected, even under a memory limit."""

import resource
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from raterstan.core.parameter import Parameter
from raterstan.inference.sampling import SamplerSettings
from raterstan.io import read_limits
from raterstan.utils import limits

MAX_ADDRESS_SPACE = 4 * 1024**3  # bytes


def run_with_limits(*arguments):
    """Run a command with limited memory and CPU time, and return its error message."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE, MAX_ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "raterstan", *map(str, arguments)]
    result = subprocess.run(command, preexec_fn=set_limits, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    return result.stderr


def test_file_with_too_many_rows_is_rejected(tmp_path):
    (tmp_path / "in.csv").write_text(
        "person,rater,score\n" + "a,b,1\n" * (limits.MAX_ROW_COUNT + 1)
    )
    assert "limit is 20,000,000" in run_with_limits(
        "fit", "RS-MFR", tmp_path / "in.csv", "--out", tmp_path / "o"
    )


def test_draws_that_exceed_the_memory_are_rejected(tmp_path):
    rs.CCT().simulate(persons=1500, raters=2, seed=1).data.to_csv(tmp_path / "in.csv")
    options = ["--method=mcmc", "--draws=100000", "--out", tmp_path / "o"]
    assert "The draws would need" in run_with_limits(
        "fit", "CCT-IEMultip", tmp_path / "in.csv", *options
    )


def test_free_memory_limits_max_draws(monkeypatch):
    monkeypatch.setattr(
        "raterstan.inference.sampling.get_free_memory", lambda: 3 * 4 * 8 * 1000 * 500
    )
    settings = SamplerSettings(chains=4, draws=100, max_draws=1000, warmup=100, cores=1)
    assert settings.limit_to_free_memory({"x": Parameter((pd.RangeIndex(1000),))}).max_draws == 500


def test_workbook_limit_applies_to_the_uncompressed_size(tmp_path, monkeypatch):
    monkeypatch.setattr(read_limits, "MAX_FILE_SIZE", 10**6)
    with zipfile.ZipFile(tmp_path / "in.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 2 * 10**6)
    with pytest.raises(rs.DataError, match="the limit is"):
        rs.read(tmp_path / "in.xlsx")


def test_data_frame_with_too_many_rows_is_rejected():
    column = np.broadcast_to(np.int8(1), limits.MAX_ROW_COUNT + 1)
    with pytest.raises(rs.DataError, match="limit is 20,000,000"):
        rs.CCT().fit(pd.DataFrame({"person": column}))


def test_simulation_limit_counts_only_the_administered_pairs():
    design = {"persons": 2000, "traits": 10, "statements_per_trait": 10, "pairs_per_person": 30}
    assert len(rs.RIM().simulate(**design).data) == 60_000
