"""The coverage of the consensus' 95% intervals, and its RMSE relative to the unweighted mean's.

python benchmarks/cct_coverage.py
"""

import argparse

import numpy as np
import pandas as pd

import raterstan as rs
from stanmodels import VARIANTS

DESIGNS = {
    **{f"{count} raters": {"raters": count} for count in [3, 4, 5, 8, 14]},
    "3 of 14": {"persons": 200, "raters_per_person": 3},
}


def run_replication(model, design, seed):
    """Return the coverage, and the mean squared errors of the consensus and of the mean score."""
    data, truth = model.simulate(seed=seed, **design)
    table, consensus = model.fit(data, scores=(-100, 100)).table("persons"), truth["consensus"]
    squared_errors = (table[["consensus", "mean"]].sub(consensus, axis=0) ** 2).mean()
    return consensus.between(table["lower"], table["upper"]).mean(), *squared_errors


def main(replications):
    rows = {}
    for name in [name for name, variant in VARIANTS.items() if variant.family == "cct"]:
        for label, design in DESIGNS.items():
            runs = [run_replication(rs.model(name), design, seed) for seed in range(replications)]
            coverage, consensus_mse, mean_score_mse = np.mean(runs, axis=0)
            rmse_ratio = np.sqrt(consensus_mse / mean_score_mse)
            rows[name, label] = {"coverage": coverage, "rmse_ratio": rmse_ratio}
    table = pd.DataFrame(rows).T.unstack(sort=False).round(3)
    print(table["coverage"], table["rmse_ratio"], sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    main(**vars(parser.parse_args()))
