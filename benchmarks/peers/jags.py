"""Running JAGS from its command line."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from timing import get_cpu_seconds

ADAPTATION_COUNT = 100


def sample_chain(model_path, data, initial_values, monitored_names, draw_count):
    """Return one chain's draws by name, and their CPU seconds without compilation or adaptation."""
    arguments = model_path, data, initial_values, monitored_names
    draws, seconds = _run_jags(*arguments, ADAPTATION_COUNT, draw_count)
    compilation_seconds = _run_jags(*arguments, 0, 1)[1]
    return draws, (seconds - compilation_seconds) * draw_count / (ADAPTATION_COUNT + draw_count)


def _run_jags(model_path, data, initial_values, monitored_names, adaptation_count, draw_count):
    script = [f'model in "{model_path.resolve()}"', 'data in "data.R"', "compile"]
    script += ['parameters in "inits.R"', "initialize", f"adapt {adaptation_count}"]
    script += [*(f"monitor {name}" for name in monitored_names), f"update {draw_count}", "coda *"]
    with tempfile.TemporaryDirectory() as path:
        directory = Path(path)
        _write_r_dump(directory / "data.R", data)
        _write_r_dump(directory / "inits.R", initial_values)
        (directory / "script").write_text("\n".join(script) + "\n")
        start_time = get_cpu_seconds()
        result = subprocess.run(["jags", "script"], cwd=directory, capture_output=True, text=True)
        seconds = get_cpu_seconds() - start_time
        if not (directory / "CODAchain1.txt").exists():
            raise subprocess.SubprocessError(result.stdout + result.stderr)
        table = np.loadtxt(directory / "CODAchain1.txt")[:, 1].reshape(-1, draw_count).T
        index = (directory / "CODAindex.txt").read_text().splitlines()
    names = np.array([line.split()[0].partition("[")[0] for line in index])
    return {name: table[np.newaxis, :, names == name] for name in monitored_names}, seconds


def _write_r_dump(path, values):
    """Write arrays in R's dump format, which is column-major."""
    lines = []
    for name, value in values.items():
        array = np.asarray(value)
        numbers = f"c({', '.join(map(str, array.ravel(order='F')))})"
        if array.ndim > 1:
            numbers = f"structure({numbers}, .Dim = c{array.shape})"
        lines.append(f'"{name}" <- {numbers}\n')
    path.write_text("".join(lines))
