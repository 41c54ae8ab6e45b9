"""How often does the default fit converge on the paper's sparsest design?

    python benchmarks/fcrm_convergence.py --first-seed 27000

Each data set has 1,000 persons, two raters per person and five triplets. Each fit uses one core.
"""

import time
import warnings

import raterstan as rs
from raterstan.experiments.condition import build_recovery_tables
from replications import run_replications

MODEL = rs.model("2P-FCRM-L")


def run_replication(seed):
    simulation = MODEL.simulate(persons=1000, raters_per_person=2, blocks=5, keyed=True, seed=seed)
    start_time = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=rs.ConvergenceWarning):
        fit = MODEL.fit(simulation.data, seed=seed, cores=1, progress=False)
    convergence = fit.state.posterior.convergence
    row = {
        "converged": fit.converged,
        "seconds": time.perf_counter() - start_time,
        "draws": convergence.draw_count,
        "rhat": convergence.max_rhat,
        "ess": convergence.min_bulk_ess,
    }
    for name, table in build_recovery_tables(fit, simulation).items():
        row[f"{name}_coverage"] = table["truth"].between(table["lower"], table["upper"]).mean()
    print(seed, *(f"{name}={value:.4g}" for name, value in row.items()), *fit.doubts, flush=True)
    return row


if __name__ == "__main__":
    rows = run_replications(run_replication, __doc__)
    print(rows.astype(float).agg(["mean", "median", "max"]).T.round(3).to_string())
    print(f"Converged: {rows['converged'].sum()} of {len(rows)}")
