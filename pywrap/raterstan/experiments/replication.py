"""One replication of a condition, and the record that is saved of it."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

from raterstan.experiments.condition import Condition
from raterstan.utils.errors import ConvergenceWarning

type Record = dict[str, Any]  # a replication's result, as saved in JSON


def run_replication(condition: Condition, seed: int) -> Record:
    """Simulate one data set, fit it, and compute the condition's figures."""
    start_time, model = time.perf_counter(), condition.fitted or condition.model
    try:
        simulation = condition.model.simulate(seed=seed, **condition.plan)
        options: dict[str, Any] = {**simulation.options, **condition.options}
        if (options.get("method") or model.methods[0]) == "mcmc":
            options["cores"] = 1  # the replications already run in parallel
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = model.fit(simulation.data, seed=seed + 1, progress=False, **options)
        tables = condition.recover(fit, simulation) if condition.recover else {}
        figures = {name: _summarize_recovery(table) for name, table in tables.items() if len(table)}
        measures = condition.measures(fit, simulation) if condition.measures else {}
        figures |= {name: {"mean": float(value)} for name, value in measures.items()}
    except Exception as error:  # a failed replication is a result, and does not stop the study
        return build_failure_record(seed, error)
    return {
        "seed": seed,
        "status": "converged" if fit.converged else "not converged",
        "problem": " ".join(fit.doubts),
        "seconds": time.perf_counter() - start_time,
        "figures": figures,
    }


def build_failure_record(seed: int, error: BaseException) -> Record:
    """Build the record of a replication that raised `error`."""
    problem = f"{type(error).__name__}: {error}"
    return {"seed": seed, "status": "failed", "problem": problem, "seconds": np.nan, "figures": {}}


def _summarize_recovery(table: pd.DataFrame) -> dict[str, float]:
    error = table["estimate"] - table["truth"]
    is_covered = table["truth"].between(table["lower"], table["upper"])
    return {
        "bias": float(error.mean()),
        "mse": float((error**2).mean()),
        "coverage": float(is_covered.mean()),
    }
