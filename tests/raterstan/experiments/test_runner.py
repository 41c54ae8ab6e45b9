"""Running, resuming and summarizing a simulation study."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raterstan as rs

CONDITION = rs.Condition(rs.CCT(), {"raters": 4, "persons": 20})
CONDITIONS = {"with bias": CONDITION, "without bias": replace(CONDITION, fitted=rs.CCT(bias=None))}


def run_small_study(directory, conditions=CONDITIONS, replications=4, **options):
    return rs.run_study(conditions, replications, out=directory, **{"workers": 1} | options)


def wait_for_records(directory, record_count, timeout=900):
    deadline = time.monotonic() + timeout
    while len(list(directory.glob("*.json"))) < record_count:
        assert time.monotonic() < deadline, f"fewer than {record_count} records after {timeout} s"
        time.sleep(0.05)


def test_table_matches_a_direct_loop_over_the_seeds(tmp_path):
    result, errors, is_covered = run_small_study(tmp_path, {"c": CONDITION}, 30), [], []
    for seed in result.replications()["seed"]:
        data, truth = CONDITION.model.simulate(seed=seed, **CONDITION.plan)
        estimates = CONDITION.model.fit(data).estimates("shift")
        errors.append(estimates["estimate"] - truth["shift"])
        is_covered.append(truth["shift"].between(estimates["lower"], estimates["upper"]))
    table, mse = result.table().sort_index().loc["c", "shift"], np.square(errors).mean(axis=1)
    expected = [np.mean(errors), np.mean(is_covered), np.sqrt(mse.mean())]
    np.testing.assert_allclose(table["value"], expected, atol=1e-12)
    bootstrap_rmse = np.sqrt(np.random.default_rng(0).choice(mse, (4000, 30)).mean(axis=1))
    assert table.loc["rmse", "mcse"] == pytest.approx(bootstrap_rmse.std(), rel=0.1)


def test_results_depend_on_neither_workers_nor_other_conditions(tmp_path):
    serial, parallel = run_small_study(tmp_path / "a"), run_small_study(tmp_path / "b", workers=2)
    pd.testing.assert_frame_equal(serial.table(), parallel.table())
    single = run_small_study(tmp_path / "c", {"renamed": CONDITIONS["without bias"]})
    expected = serial.table()["value"].xs("without bias")
    np.testing.assert_array_equal(single.table()["value"], expected)
    seeds = serial.replications()["seed"]
    assert list(seeds["with bias"]) == list(seeds["without bias"]) and seeds.nunique() == 4
    assert not set(seeds) & set(run_small_study(tmp_path / "a", seed=1).replications()["seed"])


def test_failed_and_nonconverged_replications_are_counted_and_reported(tmp_path):
    def divide_by_seed_parity(fit, simulation):
        return {"one": 1 / (fit.seed % 2)}

    conditions = {
        "degenerate": rs.Condition(CONDITION.model, {"raters": 3}, options={"method": "ml"}),
        "failing": replace(CONDITION, measures=divide_by_seed_parity),
    }
    result = run_small_study(tmp_path, conditions, 10)
    failure_count = (result.replications().loc["failing", "seed"] % 2).sum()
    counts = result.counts()[["converged", "not converged", "failed"]].to_numpy().tolist()
    assert counts == [[0, 10, 0], [10 - failure_count, 0, failure_count]]
    assert result.table().loc[("degenerate", "consensus", "rmse"), "replications"] == 10
    text, issue = " ".join(str(result).split()), result.replications()["problem"].iloc[0]
    assert "10 of 20 replications did not converge" in text
    assert issue and issue[:30] in text
    assert f"{failure_count} of 20 replications failed" in text and "ZeroDivisionError" in text


def test_changed_condition_does_not_reuse_saved_results(tmp_path):
    def make_conditions(value):
        return {"c": replace(CONDITION, measures=lambda fit, simulation: {"x": value})}

    for value in [1, 2]:
        table = run_small_study(tmp_path, make_conditions(value), 1).table()
        assert table.loc[("c", "x", "mean"), "value"] == value


def test_functions_with_different_bound_values_have_separate_results(tmp_path):
    def make_nested_closure(k):
        def get_value():
            return k

        return lambda fit, simulation: {"k": get_value()}

    measures = {k: lambda fit, simulation, k=k: {"k": k} for k in [1, 2]}
    measures |= {k: make_nested_closure(k) for k in [3, 4]}
    conditions = {str(k): replace(CONDITION, measures=x, recover=None) for k, x in measures.items()}
    assert run_small_study(tmp_path, conditions, 1).table()["value"].tolist() == [1, 2, 3, 4]


def test_invalid_plan_raises_before_any_replication(tmp_path):
    with pytest.raises(rs.DataError, match="'judges'"):
        run_small_study(tmp_path, CONDITIONS | {"c": rs.Condition(rs.CCT(), {"judges": 3})})
    assert not list(tmp_path.iterdir())


def test_killed_study_resumes(tmp_path):
    script = (
        "import sys, raterstan as rs\n"
        f"conditions = {{'c': rs.Condition(rs.CCT(), {CONDITION.plan})}}\n"
        "rs.run_study(conditions, 1000, out=sys.argv[1], workers=1)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "killed"]) as process:
        wait_for_records(tmp_path / "killed", 3)
        process.kill()
    write_times = {path: path.stat().st_mtime_ns for path in (tmp_path / "killed").glob("*.json")}
    replication_count = len(write_times) + 2
    resumed, uninterrupted = (
        run_small_study(tmp_path / name, {"c": CONDITION}, replication_count)
        for name in ["killed", "new"]
    )
    pd.testing.assert_frame_equal(resumed.table(), uninterrupted.table())
    assert write_times == {path: path.stat().st_mtime_ns for path in write_times}
    assert len(list((tmp_path / "killed").glob("*.json"))) == replication_count


@pytest.mark.slow
@pytest.mark.extended
def test_cluster_compiles_once_and_recovers_from_a_killed_worker(cmdstan_toolchain, tmp_path):
    from distributed import Client, LocalCluster

    conditions = {"c": rs.Condition(rs.CCT(bias=None), CONDITION.plan, options={"method": "mcmc"})}
    environment = {
        "RATERSTAN_CACHE": str(tmp_path / "cache"),
        "CMDSTAN": str(cmdstan_toolchain.cmdstan),
    }
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(tmp_path)}
    with (
        LocalCluster(
            host="127.0.0.1", dashboard_address=None, env=environment, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        worker_pid = next(iter(client.run(os.getpid).values()))

        def kill_worker():
            wait_for_records(tmp_path / "cluster", 4)
            os.kill(worker_pid, signal.SIGKILL)

        (thread := threading.Thread(target=kill_worker)).start()
        address = cluster.scheduler_address
        remote = run_small_study(tmp_path / "cluster", conditions, 24, client=address)
        thread.join()
        assert worker_pid not in client.run(os.getpid).values()
    assert len(list((tmp_path / "cache").glob("programs-*/program-" + "?" * 20))) == 1
    assert remote.counts().loc["c", "converged"] == 24
    local = run_small_study(tmp_path / "local", conditions, 24)
    pd.testing.assert_frame_equal(remote.table(), local.table())
