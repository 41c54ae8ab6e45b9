"""Time the API and the commands, and compare with other software. Run it on an idle machine.

    pip install -e ".[benchmarks]"
    python benchmarks/speed.py --out timings [--data DIRECTORY] [--only REGEX] [PART ...]

The peers also need `jags`, and `Rscript` with TAM and CDM, on the path; conda-forge has them as
jags, r-tam, r-cdm and r-mass. Each completed row is cached in --out and is not timed again.
"""

import argparse
import json
import os
import re
import secrets
import tempfile
from functools import partial
from pathlib import Path

from cases import CASES_BY_PART
from raterstan.backend.toolchain import get_toolchain
from tables import write_tables
from timing import run_python

PARTS = [*CASES_BY_PART, "peers", "compiling"]
COMPILED_MODELS = ["2P-FCRM-L", "2P-MF-FCRM-RL", "facets-LCDM", "random-facets-LCDM", "HRM-LCDM"]
COMPILED_MODELS += ["RIM", "GPC-MFR", "CCT-IEMultip+x"]
# Longer sampling is not repeated through the command line, which adds only a few seconds.
MAX_REPEATED_SECONDS = 90
run_command = partial(run_python, "-m", "raterstan")


def time_case(case, reference_directory, seed):
    """Time one case through the API, and then through the commands."""
    if case.method == "mcmc":
        run_command("doctor", f"--compile={case.model}")
    with tempfile.TemporaryDirectory() as directory:
        table_options = case.write_files(Path(directory), reference_directory, seed)
        job = {"directory": directory, "model_name": case.model, "table_options": table_options}
        job |= {"method": case.method, "missing": case.missing, "seed": seed}
        result = run_python(Path(__file__).with_name("stages.py"), json.dumps(job))
        row = json.loads(result.stdout) | {"peak_mb": result.peak_mb}
        arguments = [case.model, "data.csv", f"--method={case.method}", f"--seed={seed}"]
        arguments += [f"--{name}={name}.csv" for name in table_options]
        arguments += [f"--missing={code}" for code in case.missing]
        if row["fit"] < MAX_REPEATED_SECONDS:
            row["command_fit"] = run_command("fit", *arguments, "--out=out", cwd=directory).seconds
        if "score" in row:
            row["command_score"] = run_command("score", "fit.nc", "new.csv", cwd=directory).seconds
    return [{name: getattr(case, name) for name in ["family", "model", "method", "design"]} | row]


def time_compilation():
    """Compile into an empty cache. The first program also builds CmdStan's main object."""
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"RATERSTAN_CACHE": cache, "CMDSTAN": str(get_toolchain().cmdstan)}
        results = {x: run_command("doctor", f"--compile={x}", env=env) for x in COMPILED_MODELS}
    return [{"model": n, "seconds": x.seconds, "peak_mb": x.peak_mb} for n, x in results.items()]


def build_jobs(part, reference_directory, seed):
    """Return, by name, functions that each compute some rows of the part's table."""
    if part == "peers":
        from peers import build_peer_jobs

        return build_peer_jobs(seed)
    if part == "compiling":
        return {"programs": time_compilation}
    return {
        f"{x.model} {x.method} {x.design}": partial(time_case, x, reference_directory, seed)
        for x in CASES_BY_PART[part]
        if reference_directory or not x.is_reference
    }


def main(parts, out, data, only, seed):
    out.mkdir(parents=True, exist_ok=True)
    print(f"Seed {seed}", flush=True)
    rows_by_part = {}
    for part in parts or PARTS:
        for name, job in build_jobs(part, data, seed).items():
            file = out / f"{part} {name}.json"
            if not file.exists() and re.search(only, name):
                print(f"Timing {part}: {name}", flush=True)
                file.write_text(json.dumps([row | {"seed": seed} for row in job()]))
            if file.exists():
                rows_by_part.setdefault(part, []).extend(json.loads(file.read_text()))
    write_tables(rows_by_part, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default: {', '.join(PARTS)}")
    parser.add_argument("--out", type=Path, required=True, help="For the rows, tables and plot")
    parser.add_argument("--data", type=Path, help="The reference data, which are not distributed")
    parser.add_argument("--only", default="", help="Time the rows whose names match this")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    main(**vars(parser.parse_args()))
