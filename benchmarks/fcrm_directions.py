"""How often is a trait reversed without being flagged as uncertain?

    python benchmarks/fcrm_directions.py --first-seed 28000

Each data set has 80 persons and three traits. One statement per trait is keyed, and its generating
location is +0.2, so the key is weakly informative.
"""

import warnings

import numpy as np
import pandas as pd

import raterstan as rs
from replications import run_replications

MODEL = rs.model("2P-FCRM-L")
KEY = pd.DataFrame({"statement": ["d1s1", "d2s1", "d3s1"], "keying": 1})


def run_replication(seed):
    location = np.random.default_rng(seed).uniform(-2, 2, (3, 6))
    location[:, 0] = 0.2
    values = {"location": location}
    data, truth = MODEL.simulate(persons=80, raters=3, blocks=6, values=values, seed=seed)
    with warnings.catch_warnings(action="ignore", category=rs.ConvergenceWarning):
        fit = MODEL.fit(data, statements=KEY, seed=seed, max_draws=400, cores=1, progress=False)
    estimate = fit.estimates("trait", mixing=False)["estimate"].unstack()
    is_reversed = estimate.corrwith(truth["trait"].unstack()) < 0
    is_uncertain = fit.table("traits")["direction"] == "uncertain"
    return {
        "traits": len(is_reversed),
        "uncertain": is_uncertain.sum(),
        "reversed": is_reversed.sum(),
        "reversed and not uncertain": (is_reversed & ~is_uncertain).sum(),
    }


if __name__ == "__main__":
    print(run_replications(run_replication, __doc__).sum().to_string())
