"""Fixed-point iteration, optionally with Anderson acceleration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raterstan.utils.arrays import FloatArray, ParameterValues

TOLERANCE = 1e-6  # on the largest change in one iteration, in logs or in error SDs
MAX_ITERATION_COUNT = 5000
MAX_RATING_UPDATES = 2e9  # iterations times ratings
POSITIVE_PARAMETERS = {"competence", "easiness", "consensus_sd"}


class IterationResult(NamedTuple):
    point: ParameterValues
    iteration_count: int
    is_converged: bool


def iterate_fixed_point(
    update_parameters: Callable[[ParameterValues], ParameterValues],
    point: ParameterValues,
    error_sd: float,
    rating_count: int,
    history_size: int = 0,
) -> IterationResult:
    """Apply `update_parameters` to `point` until no parameter changes by `TOLERANCE`.

    If `history_size` is positive, each iteration starts from the linear combination of that many
    earlier results that minimizes the predicted change (Anderson acceleration).
    """
    units = {name: 1 if name == "scale" else error_sd for name in point}
    split_indices = np.cumsum([len(x) for x in point.values()])[:-1]

    def pack_point(point: ParameterValues) -> FloatArray:
        parts = [
            np.log(point[name]) if name in POSITIVE_PARAMETERS else point[name] / unit
            for name, unit in units.items()
        ]
        return np.concatenate(parts)

    def unpack_point(vector: FloatArray) -> ParameterValues:
        parts = zip(units, np.split(vector, split_indices), strict=True)
        return {n: np.exp(x) if n in POSITIVE_PARAMETERS else x * units[n] for n, x in parts}

    start = pack_point(point)
    # Ring buffers of the differences between consecutive iterations
    result_differences, change_differences = np.empty((2, history_size, len(start)))
    previous_result, previous_change, stored_count = start, np.zeros_like(start), 0
    iteration_limit = min(MAX_ITERATION_COUNT, int(MAX_RATING_UPDATES / rating_count))
    for iteration_count in range(1, iteration_limit):
        point = update_parameters(point)
        result = pack_point(point)
        change, start = result - start, result
        if np.abs(change).max() < TOLERANCE:
            return IterationResult(point, iteration_count, True)
        if history_size and change @ change < 2 * (previous_change @ previous_change):
            result_differences[stored_count % history_size] = result - previous_result
            change_differences[stored_count % history_size] = change - previous_change
            stored_count += 1
            history = change_differences[:stored_count]
            coefficients = np.linalg.lstsq(history @ history.T, history @ change, rcond=1e-10)[0]
            correction = coefficients @ result_differences[:stored_count]
            start = result - correction / max(1, np.abs(correction).max())
            point = unpack_point(start)
        else:
            stored_count = 0
        previous_result, previous_change = result, change
    return IterationResult(point, iteration_limit, False)
