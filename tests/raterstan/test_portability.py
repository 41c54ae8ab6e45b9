"""The restrictions of Windows, simulated on any platform."""

import ntpath
import os
import subprocess
import sys

import pandas as pd

import raterstan as rs
from factories import make_small_dataset

# Libraries select their platform's code on import, so they are loaded first.
SCRIPT_WITHOUT_UNIX = """
import os, pkgutil, signal, sys
import cmdstanpy, filelock, joblib, matplotlib.figure, platformdirs, psutil, scipy.stats, xarray
for name in ["resource", "fcntl", "pwd", "grp", "termios"]:
    sys.modules[name] = None
for name in ["killpg", "setsid", "fork"]:
    vars(os).pop(name, None)
for name in ["SIGHUP", "SIGKILL", "SIGPIPE"]:
    vars(signal).pop(name, None)
import raterstan.cli
for module in pkgutil.walk_packages(raterstan.__path__, "raterstan."):
    if module.name != "raterstan.__main__":
        __import__(module.name)
raterstan.cli.main()
"""


def test_fit_needs_no_unix_module_and_no_utf8_locale(tmp_path):
    data = make_small_dataset("cct-ml")[1].replace({"r3": "Иванов"})
    data.to_csv(tmp_path / "ratings.csv", index=False)
    options = ["-X", "warn_default_encoding", "-c", SCRIPT_WITHOUT_UNIX]
    result = subprocess.run(
        [sys.executable, *options, "fit", "CCT-Basic", "ratings.csv", "--out=out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert result.returncode == 0, result.stderr
    assert r"\u0418\u0432" in result.stdout
    assert "Иванов" in (tmp_path / "out" / "raters.csv").read_text(encoding="utf-8")
    warnings = [line for line in result.stderr.splitlines() if "EncodingWarning" in line]
    assert [line for line in warnings if line.startswith(rs.__path__[0])] == []


def test_csv_names_are_valid_and_distinct_on_windows(tmp_path):
    names = ["aux", "NUL.x", "com1", "Task", "task", 'a<b>:"c"|?*\\/', "評" * 40, "評" * 41]
    rs.export_tables({name: pd.DataFrame({"name": [name]}) for name in names}, tmp_path)
    files = list(tmp_path.iterdir())
    assert not any(ntpath.isreserved(file.name) for file in files)
    assert len({file.name.lower() for file in files}) == len(names)
    assert {pd.read_csv(file)["name"][0] for file in files} == set(names)
