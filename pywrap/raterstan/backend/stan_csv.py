"""Reading CmdStan's output files."""

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
import stanio

from raterstan.utils.arrays import FloatArray, ParameterValues

_parse_header = lru_cache(maxsize=1)(stanio.parse_header)


def read_variables(path: Path) -> ParameterValues:
    """Return a (1, draw, ...) view of each variable. Those of size 0, which CmdStan omits, are
    created on access."""
    header, table = stanio.read_csv(str(path))
    table = table.reshape(1, -1, table.shape[-1])
    variables = {name: x.extract_reshape(table) for name, x in _parse_header(header).items()}
    return defaultdict(lambda: np.empty((*table.shape[:2], 0)), variables)


def read_adaptation(path: Path) -> tuple[float, FloatArray]:
    """Return the adapted step size and inverse metric, from the file's comments.

    Neither stanio nor cmdstanpy parses these. CmdStan's `save_metric` JSON has the same values to
    12 significant digits instead of 6, so using it would change the draws for every seed.
    """
    with path.open(encoding="utf-8") as lines:
        comments = "".join(line for line in lines if line.startswith("#"))
    step_size, rows = re.findall(r"Step size = (\S+)\n#.*\n((?:# [-\d].*\n)+)", comments)[0]
    return float(step_size), np.loadtxt(rows.replace("#", "").splitlines(), delimiter=",", ndmin=1)
