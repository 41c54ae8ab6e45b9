"""Measure how often each test of rater fit flags raters who fit, and raters who do not.

    python benchmarks/mfrm_rates.py --sets 200 --estimator mml

The designs are those of Guo and Wind (2021) at 15 raters, and a ring with a single item.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import raterstan as rs

RING = {"raters_per_person": 2}
STRONG, WEAK = ({"misfitting": 2, "misfit": degree} for degree in ["strong", "weak"])
CONDITIONS = {
    "complete, none": {},
    "complete, weak": WEAK,
    "complete, strong": STRONG,
    "ring, none": RING,
    "ring, weak": RING | WEAK,
    "ring, strong": RING | STRONG,
    "one item, none": RING | {"items": 1, "persons": 600},
    "one item, strong": RING | STRONG | {"items": 1, "persons": 600},
}
METHODS = {
    name: {"method": name} for name in ["iterative", "traditional", "rule_of_thumb", "slope"]
}
METHODS["traditional, interpolated"] = {"method": "traditional", "interpolate": True}


def compute_flag_rates(design, methods, estimator, seed):
    data, _ = rs.MFRM().simulate(seed=seed, **design)
    try:
        with warnings.catch_warnings(action="ignore", category=rs.ConvergenceWarning):
            fit = rs.MFRM().fit(data, method=estimator, seed=seed)
    except rs.DataError:
        return None
    is_misfitting = np.arange(15) < design.get("misfitting", 0)
    rates = {}
    for method in methods:
        table = fit.rater_fit(**METHODS[method])
        flags = table.filter(like="flagged").rename(columns=lambda name: name.split("_")[0])
        rates[method] = {
            **{f"false_{name}": flag[~is_misfitting].mean() for name, flag in flags.items()},
            "chance": table["chance"].mean(),
            "familywise": (table["p_adjusted"][~is_misfitting] <= 0.05).any(),
            **{f"true_{name}": flag[is_misfitting].mean() for name, flag in flags.items()},
            "true_adjusted": (table["p_adjusted"][is_misfitting] <= 0.05).mean(),
        }
    return pd.DataFrame(rates, dtype=float).T


def main(sets, methods, estimator):
    with ProcessPoolExecutor() as pool:
        for name, design in CONDITIONS.items():
            results = list(
                pool.map(partial(compute_flag_rates, design, methods, estimator), range(sets))
            )
            rates = pd.concat(results).groupby(level=0, sort=False).mean().dropna(axis=1, how="all")
            rejected_count = sum(result is None for result in results)
            print(
                f"\n{name} ({rejected_count} data sets rejected)\n{rates.round(3).to_string()}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--estimator", choices=["mml", "jml"], default="mml")
    main(**vars(parser.parse_args()))
