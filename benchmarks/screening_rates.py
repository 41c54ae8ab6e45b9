"""Measure how often screening rejects valid tables (false positives), and how often it detects an
injected total or covariate.

    python benchmarks/screening_rates.py [--data DIRECTORY]

DIRECTORY has a subdirectory per real data set, with ratings.csv, consensus.csv or responses.csv.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import raterstan as rs
from raterstan.data.screening import screen_table

ROLES = ["person", "rater", "item", "score"]


def simulate_panel(rng, person_count, rater_count, category_count, noise):
    """Return a (person, rater) table. `noise` is the raters' mean error SD over the persons' SD,
    and raters differ in it by a factor of up to 2. `category_count=0` gives continuous scores."""
    error_sd = noise * rng.uniform(0.67, 1.33, rater_count)
    z = rng.normal(size=(person_count, 1)) + rng.normal(0, noise, rater_count)
    z += rng.normal(0, error_sd, z.shape)
    if category_count:
        z = np.round((z / 4.5 + 0.5) * (category_count - 1)).clip(0, category_count - 1) + 1
    return pd.DataFrame(z if category_count else (50 + 10 * z).round(1)).add_prefix("rater_")


def get_screening_error(wide, across):
    """Return the error message from screening the table in wide and in long form, or None."""
    try:
        screen_table(rs.from_wide(wide, across), ROLES, {})
    except rs.DataError as error:
        return str(error)
    return None


def iterate_wide_forms(data):
    """Yield every wide form of a long table that has at most 2 million cells."""
    roles = [role for role in ROLES[:3] if role in data and data[role].nunique() > 1]
    for across in [*([role] for role in roles), *([roles[1:]] if len(roles) == 3 else [])]:
        index = [role for role in roles if role not in across]
        if data.groupby(index).ngroups * data.groupby(across).ngroups <= 2_000_000:
            wide = data.pivot_table("score", index, across)
            wide.columns = [" | ".join(np.atleast_1d(name)) for name in wide.columns]
            yield wide.reset_index(), across


EXTRA_COLUMNS = {
    "sum": lambda table, rng: table.sum(axis=1),
    "mean to 2 decimals": lambda table, rng: table.mean(axis=1).round(2),
    "percentage": lambda table, rng: (100 * table.mean(axis=1) / table.max(axis=None)).round(),
    "weighted total": lambda table, rng: table @ np.arange(1, table.shape[1] + 1),
    "rounded mean": lambda table, rng: np.floor(table.mean(axis=1) + 0.5),
    "median": lambda table, rng: table.median(axis=1),
    "pass mark": lambda table, rng: (table.mean(axis=1) > 3.5) * 1,
    "age": lambda table, rng: rng.integers(14, 19, len(table)),
    "binary covariate": lambda table, rng: rng.integers(1, 3, len(table)),
}


def measure_simulated_tables(seed):
    rng, valid_results, injections = np.random.default_rng(seed), [], []
    for design in product(
        [5, 10, 30, 100, 1000], [3, 4, 6, 12], [2, 4, 6, 10, 0], [0.05, 0.15, 0.4]
    ):
        for _ in range(5):
            wide = simulate_panel(rng, *design).rename_axis("person").reset_index()
            message = get_screening_error(wide, "rater")
            valid_results.append({"persons": design[0], "is_rejected": bool(message)})
    for person_count, rater_count, name in product([10, 30, 200], [2, 3, 5], EXTRA_COLUMNS):
        for _ in range(10):
            table = simulate_panel(rng, person_count, rater_count, 6, 0.4)
            wide = table.assign(x=EXTRA_COLUMNS[name](table, rng)).rename_axis("person")
            message = get_screening_error(wide.reset_index(), "rater") or ""
            injections.append(
                {"column": name, "persons": person_count, "is_detected": "'x'" in message}
            )
    print(pd.DataFrame(valid_results).groupby("persons")["is_rejected"].agg(["sum", "size"]))
    rates = pd.DataFrame(injections).pivot_table("is_detected", "column", "persons", sort=False)
    print(rates.round(2))


def measure_real_tables(directory):
    names = {"ratings.csv", "consensus.csv", "responses.csv"}
    messages = [
        (file.parent.name, across, get_screening_error(wide, across))
        for file in sorted(directory.glob("*/*.csv"))
        if file.name in names
        for wide, across in iterate_wide_forms(rs.read(file))
    ]
    rejected = [row for row in messages if row[2]]
    print(f"{len(rejected)} of {len(messages)} tables were rejected.", *rejected, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    measure_simulated_tables(arguments.seed)
    if arguments.data:
        measure_real_tables(arguments.data)
