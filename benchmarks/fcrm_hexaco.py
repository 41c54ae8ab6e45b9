"""Fit the HEXACO triplets from the command line, and compare the statements' signs with the key.

    python benchmarks/fcrm_hexaco.py DIRECTORY --out results [--model 2P-FCRM] [--keyed]

DIRECTORY contains rankings.csv and statements.csv. Without --keyed, the fit does not use the key.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directory", type=Path)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--model", default="2PL-RANK")
parser.add_argument("--keyed", action="store_true")
parser.add_argument("--seed", default="1")
arguments = parser.parse_args()

key_path = arguments.directory / "statements.csv"
options = [arguments.model, arguments.directory / "rankings.csv", "--out", arguments.out]
options += ["--seed", arguments.seed, *(["--statements", key_path] if arguments.keyed else [])]
start_time = time.perf_counter()
status = subprocess.run([sys.executable, "-m", "raterstan", "fit", *options]).returncode
peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
seconds = time.perf_counter() - start_time
print(f"Exit status {status} after {seconds:.0f} s; peak memory {peak_megabytes:.0f} MB")

items = pd.read_csv(arguments.out / "items.csv", index_col="item")
key = pd.read_csv(key_path, index_col="statement")
signs = np.sign(items["loading" if "loading" in items else "location"])
agreement = (signs == key["keying"]).groupby(items["trait"])
# Without a key, each trait's direction is a convention, so a whole trait may be reflected.
best_counts = np.maximum(agreement.sum(), agreement.size() - agreement.sum())
print(f"Signs that agree with the key as fitted: {agreement.sum().to_dict()}")
print(f"With each trait's direction free: {best_counts.sum()} of {len(items)}")
