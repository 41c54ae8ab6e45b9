"""Conversion of a posterior to ArviZ's groups and names."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from raterstan.core.diagnostics import flatten_labels
from raterstan.core.fit_state import FitState
from raterstan.evaluation.loo import compute_log_likelihood_draws
from raterstan.utils.arrays import ParameterValues

if TYPE_CHECKING:
    from xarray import DataTree

_ARVIZ_NAMES = {  # of CmdStan's sampler statistics
    "lp": "lp",
    "accept_stat": "acceptance_rate",
    "stepsize": "step_size",
    "treedepth": "tree_depth",  # static HMC has none
    "n_leapfrog": "n_steps",
    "energy": "energy",
}


def escape_variable_name(name: str) -> str:
    """Escape "/", which netCDF reads as a path. A parameter may take a data column's name."""
    return name.replace("/", "%2F")


def restore_sampler_statistics(sample_stats: ParameterValues) -> ParameterValues:
    """Return ArviZ's group `sample_stats` under CmdStan's names."""
    statistics = {name: sample_stats[x] for name, x in _ARVIZ_NAMES.items() if x in sample_stats}
    return statistics | {"divergent": sample_stats["diverging"].astype(float)}


def build_datatree(state: FitState[Any, Any], with_log_likelihood: bool) -> DataTree:
    from arviz_base import from_dict

    posterior = state.posterior
    parameters, statistics = posterior.parameters, posterior.statistics
    axes = {escape_variable_name(name): parameter.axes for name, parameter in parameters.items()}
    sample_stats = {x: statistics[name] for name, x in _ARVIZ_NAMES.items() if name in statistics}
    groups = {
        "posterior": {escape_variable_name(name): x.copy() for name, x in posterior.draws.items()},
        "sample_stats": sample_stats | {"diverging": statistics["divergent"] > 0},
    }
    if with_log_likelihood:
        draws = compute_log_likelihood_draws(state, posterior.total_draw_count)
        groups["log_likelihood"] = {"response": draws.reshape(*statistics["lp"].shape, -1)}
        axes["response"] = (state.likelihood.build_index(),)

    reserved_names, axis_by_name = {*parameters, "chain", "draw"}, dict[str, pd.Index]()

    def assign_dimension(axis: pd.Index) -> str:
        """Return a name that no variable and no different axis has, as xarray requires."""
        name = "_".join(map(str, axis.names))
        while name in reserved_names or not axis_by_name.setdefault(name, axis).equals(axis):
            name += "_name"
        return escape_variable_name(name)

    dimensions = {name: list(map(assign_dimension, x)) for name, x in axes.items()}
    coordinates = {
        escape_variable_name(name): x.tolist() if x.dtype.kind in "iuf" else flatten_labels(x)
        for name, x in axis_by_name.items()
    }
    return from_dict(groups, coords=coordinates, dims=dimensions)
