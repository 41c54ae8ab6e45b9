"""The names and labels of the parameters, and their order in a point."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.utils.arrays import FloatArray, ParameterValues

MEASURE_NAMES = {"person": "ability", "rater": "severity", "item": "difficulty"}
POPULATION_PARAMETER = Parameter((pd.Index(["all"], name="persons"),))


def get_measure_name(facet: str) -> str:
    return MEASURE_NAMES.get(facet, facet)


def build_parameters(problem: EstimationProblem, has_slopes: bool = False) -> dict[str, Parameter]:
    """Return the parameters of a point in order, followed by any slopes."""
    parameters, offset = {}, 0
    for facet, labels in problem.ratings.labels.items():
        stan_slice = None
        if facet not in MEASURE_NAMES:
            stan_slice, offset = ("facet", offset), offset + len(labels)
        parameters[get_measure_name(facet)] = Parameter(
            (labels,), facet != "person", facet != problem.noncentered_facet, stan_slice=stan_slice
        )
    parameters["threshold"] = Parameter((problem.scales.build_threshold_index(),))
    if has_slopes:
        parameters["slope"] = Parameter((problem.ratings.labels["rater"],))
    return parameters


def join_parameters(facets: Iterable[str], values: ParameterValues) -> FloatArray:
    """Concatenate the measures of `facets` and the thresholds along their last axis."""
    names = [*map(get_measure_name, facets), "threshold"]
    return np.concatenate([values[name] for name in names], axis=-1)
