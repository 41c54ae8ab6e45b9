"""The command line of a simulation study that fits one data set per seed."""

import argparse
from concurrent.futures import ProcessPoolExecutor

import pandas as pd


def run_replications(function, description, *designs):
    """Call `function` with each seed and the next element of each design. Return its rows."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, required=True)
    parser.add_argument("--sets", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.sets)
    with ProcessPoolExecutor() as executor:
        return pd.DataFrame(executor.map(function, seeds, *designs))
