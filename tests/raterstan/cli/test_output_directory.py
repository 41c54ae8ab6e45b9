"""A run's results appear together or not at all."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import raterstan as rs
from factories import fit_small_dataset, make_small_dataset
from raterstan.cli.output_directory import OutputDirectory, lock_output

OLD_FILES = dict.fromkeys(["fit.nc", "raters.csv", "obsolete.csv", "report.html"], "old")
NEW_FILES = dict.fromkeys(["fit.nc", "raters.csv", "added.csv", "report.html"], "new")
UNRELATED_FILES = {"notes.txt": "unrelated"}
FIT_COMMAND = ["fit", "CCT-Basic", "ratings.csv", "--quiet"]


def stage_files(directory, contents):
    for name, text in contents.items():
        directory.stage_file(name).write_text(text)


def publish_files(path, contents, overwrite=True):
    with OutputDirectory(path, overwrite) as directory:
        stage_files(directory, contents)
        directory.publish()


def read_visible_files(path):
    return {file.name: file.read_text(errors="replace") for file in path.glob("[!.]*")}


def list_hidden_files(path):
    return sorted(file.name for file in path.glob(".*"))


@pytest.fixture
def old_results(tmp_path):
    publish_files(path := tmp_path / "results", OLD_FILES)
    (path / "notes.txt").write_text(UNRELATED_FILES["notes.txt"])
    return path


@pytest.fixture
def ratings_file(tmp_path):
    make_small_dataset("cct-ml")[1].to_csv(tmp_path / "ratings.csv", index=False)


def call_after_each_move(monkeypatch, path, callback):
    """Call `callback` after each rename into or out of `path`."""
    replace = Path.replace

    def replace_and_call(source, destination):
        replace(source, destination)
        if path in {source.parent, destination.parent}:
            callback()

    monkeypatch.setattr(Path, "replace", replace_and_call)


def test_new_directory_does_not_exist_until_it_is_complete(tmp_path):
    with OutputDirectory(path := tmp_path / "a" / "b", overwrite=False) as directory:
        stage_files(directory, NEW_FILES)
        assert not (tmp_path / "a").exists()
        directory.publish()
    assert read_visible_files(path) == NEW_FILES
    assert path.stat().st_mode == path.parent.stat().st_mode
    assert list_hidden_files(tmp_path) == []


def test_kill_after_any_move_mixes_no_runs_and_the_next_run_recovers(old_results, monkeypatch):
    """SIGKILL runs no cleanup, so it leaves what a copy taken at that moment holds."""
    snapshots = []

    def take_snapshot():
        snapshots.append(
            shutil.copytree(old_results, old_results.with_name(f"copy{len(snapshots)}"))
        )

    call_after_each_move(monkeypatch, old_results, take_snapshot)
    publish_files(old_results, NEW_FILES)
    assert len(snapshots) >= len(OLD_FILES) + len(NEW_FILES)
    for snapshot in snapshots:
        files = read_visible_files(snapshot)
        assert files.pop("notes.txt") == UNRELATED_FILES["notes.txt"]
        assert len(set(files.values())) <= 1
        assert "fit.nc" not in files or files in (OLD_FILES, NEW_FILES)
        assert "new" in [file.read_text() for file in snapshot.rglob("fit.nc")]
        publish_files(snapshot, {"other.csv": "other"})
        assert read_visible_files(snapshot) == UNRELATED_FILES | {"other.csv": "other"}
        assert list_hidden_files(snapshot) == [".raterstan"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("move_index", range(len(OLD_FILES) + len(NEW_FILES) + 2))
def test_exception_after_any_move_restores_old_results(error, move_index, old_results, monkeypatch):
    manifest, moves = (old_results / ".raterstan").read_text(), count()

    def raise_once():
        if next(moves) == move_index:
            raise error

    call_after_each_move(monkeypatch, old_results, raise_once)
    with pytest.raises(error):
        publish_files(old_results, NEW_FILES)
    assert read_visible_files(old_results) == OLD_FILES | UNRELATED_FILES
    assert (old_results / ".raterstan").read_text() == manifest


def test_subdirectory_with_a_results_name_is_not_replaced(old_results):
    (old_results / "added.csv").mkdir()
    with pytest.raises(rs.DataError, match="is a directory"):
        publish_files(old_results, NEW_FILES)
    (old_results / "added.csv").rmdir()
    assert read_visible_files(old_results) == OLD_FILES | UNRELATED_FILES


def test_directory_created_during_the_run_keeps_its_files(tmp_path):
    with OutputDirectory(path := tmp_path / "results", overwrite=False) as directory:
        stage_files(directory, NEW_FILES)
        path.mkdir()
        (path / "notes.txt").write_text(UNRELATED_FILES["notes.txt"])
        directory.publish()
    assert read_visible_files(path) == NEW_FILES | UNRELATED_FILES


def test_results_published_during_the_run_are_not_replaced(tmp_path):
    with OutputDirectory(path := tmp_path / "results", overwrite=False) as directory:
        stage_files(directory, NEW_FILES)
        path.mkdir()
        publish_files(path, OLD_FILES)
        with pytest.raises(rs.DataError, match="not empty"):
            directory.publish()
    assert read_visible_files(path) == OLD_FILES


def test_only_overwrite_removes_the_fit_of_a_failed_run(tmp_path):
    with suppress(KeyboardInterrupt), OutputDirectory(tmp_path, overwrite=False) as directory:
        (staged_fit := directory.stage_file("fit.nc")).write_text("long")
        raise KeyboardInterrupt
    publish_files(tmp_path, NEW_FILES, overwrite=False)
    assert staged_fit.exists()
    publish_files(tmp_path, NEW_FILES, overwrite=True)
    assert list_hidden_files(tmp_path) == [".raterstan"]


@pytest.mark.parametrize(
    ("command", "locked_path"),
    [
        ("fit CCT-Basic ratings.csv", "out"),
        ("fit CCT-all ratings.csv --overwrite", "out"),
        ("demo", "out"),
        ("simulate RS-MFR", "out"),
        ("code RS-MFR ratings.csv", "out"),
        ("report fit.nc", "out"),
        ("compare a.nc b.nc", "out"),
        ("score fit.nc ratings.csv", "out"),
        ("reproduce mfrm --replications=1", "out/mfrm-table3.md"),
    ],
)
def test_command_is_rejected_while_its_output_is_locked(command, locked_path, run, tmp_path):
    (tmp_path / locked_path).parent.mkdir(exist_ok=True)
    with lock_output(tmp_path / locked_path):
        status, output = run(*command.split(), "--out=out")
    assert status == 2 and "Another raterstan process" in output


def test_one_of_two_concurrent_runs_succeeds(ratings_file, tmp_path):
    command = [sys.executable, "-m", "raterstan", *FIT_COMMAND, "--out=out"]
    processes = {
        seed: subprocess.Popen([*command, f"--seed={seed}"], cwd=tmp_path) for seed in (1, 2)
    }
    seeds = {process.wait(timeout=120): seed for seed, process in processes.items()}
    assert set(seeds) == {0, 2}
    assert rs.load(tmp_path / "out").seed == seeds[0]
    assert list_hidden_files(tmp_path) == []


@pytest.mark.parametrize(
    ("error", "expected_status"), [(OSError, 1), (MemoryError, 2), (KeyboardInterrupt, 130)]
)
def test_failed_report_keeps_old_results_and_names_the_new_fit(
    error, expected_status, run, ratings_file, old_results, monkeypatch
):
    def raise_error(*arguments):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(rs.Fit, "report", raise_error)
        status, output = run(*FIT_COMMAND, "--out=results", "--overwrite")
    assert (status, read_visible_files(old_results)) == (
        expected_status,
        OLD_FILES | UNRELATED_FILES,
    )
    staged_fit = re.search(r"saved as (.+fit\.nc)", output)[1]
    assert run("report", staged_fit, "--out=recovered")[0] == 0


def test_fit_stays_a_result_after_its_report_is_rewritten(run, ratings_file, tmp_path):
    assert run(*FIT_COMMAND, "--out=out")[0] == 0
    assert run("report", "out", "--out=out", "--overwrite")[0] == 0
    publish_files(tmp_path / "out", {"comparison.csv": "new"})
    assert list(read_visible_files(tmp_path / "out")) == ["comparison.csv"]


def test_simulation_replaces_only_an_earlier_simulation(run, old_results):
    assert run("simulate", "facets-DINA", "--out=results", "--overwrite")[0] == 0
    assert (old_results / "q.csv").exists()
    assert run("simulate", "RS-MFR", "--out=results", "--overwrite")[0] == 0
    assert set(read_visible_files(old_results)) == {
        *OLD_FILES,
        *UNRELATED_FILES,
        "data.csv",
        "truth.csv",
    }


def test_failed_export_leaves_the_earlier_tables(tmp_path):
    fit_small_dataset("cct-ml").export(tmp_path)
    expected = read_visible_files(tmp_path)
    unencodable = pd.DataFrame({"label": ["\ud800"]}, dtype=object)
    with pytest.raises(UnicodeEncodeError):
        rs.export_tables({"about": pd.DataFrame({"a": [1]}), "raters": unencodable}, tmp_path)
    assert (read_visible_files(tmp_path), list_hidden_files(tmp_path)) == (expected, [])
