"""Timing a call in R."""

import subprocess
import tempfile
from pathlib import Path


def time_r_call(package, call, setup="", **tables):
    """Return the elapsed seconds of `call`, excluding `setup`. `tables` become R data frames."""
    with tempfile.TemporaryDirectory() as directory:
        for name, table in tables.items():
            table.to_csv(Path(directory) / f"{name}.csv", index=False)
        script = [f"library({package})", *(f'{name} <- read.csv("{name}.csv")' for name in tables)]
        script += [setup, f'cat("\\n", system.time({call})[["elapsed"]])']
        result = subprocess.run(
            ["Rscript", "-e", "\n".join(script)], cwd=directory, capture_output=True, text=True
        )
    if result.returncode:
        raise subprocess.SubprocessError(result.stderr)
    return float(result.stdout.split()[-1])
