"""One condition of a simulation study, and the digests that identify it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit
from raterstan.api.model import Model
from raterstan.core.simulation import Simulation
from raterstan.core.spec import ModelSpec
from raterstan.io.text_files import read_text
from raterstan.storage.serialization import serialize
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.hashing import compute_digest
from raterstan.utils.version import __version__


def build_recovery_tables(fit: Fit[Any], simulation: Simulation) -> dict[str, pd.DataFrame]:
    """Join each parameter's estimates to its generating values.

    Constants are omitted, and so are binary masteries, which no interval of a probability covers.

    Parameters
    ----------
    fit : Fit
        The fit to the simulated data.
    simulation : Simulation
        The data and their generating values.

    Returns
    -------
    dict of DataFrame
        By parameter, the table of `Fit.estimates` with a further column, `truth`.
    """
    names, tables = fit.parameters(), {}
    for name, truth in simulation.truth.items():
        if name in names and truth.dtype.kind == "f":
            table = fit.estimates(name, mixing=False)
            if table.index.names == truth.index.names:
                tables[name] = table.assign(truth=truth).query("sd > 1e-9").dropna(subset="truth")
    return tables


@dataclass(frozen=True)
class Condition:
    """What each replication of a simulation study simulates, fits and records.

    Conditions with the same `model` (whatever its priors) and `plan` get the same data sets, so
    their fits are paired.

    Parameters
    ----------
    model : Model
        The generating model.
    plan : dict, optional
        The options of its `simulate`.
    fitted : Model, optional
        The model to fit; by default the generating model.
    options : dict, optional
        The options of `fit`.
    measures : callable, optional
        ``measures(fit, simulation)`` returns further numbers to average, by name.
    recover : callable or None, optional
        ``recover(fit, simulation)`` returns tables of `estimate`, `lower`, `upper` and `truth`, by
        name. The study reports the bias, RMSE and coverage of each. By default there is one table
        per parameter; None gives no tables.

    Raises
    ------
    DataError
        If `model` or `fitted` is not a model, or if `plan` or `options` sets `seed`, `cores` or
        `progress`.

    Examples
    --------
    >>> import raterstan as rs
    >>> correct = rs.Condition(rs.CCT(), {"raters": 5})
    >>> misspecified = rs.Condition(rs.CCT(), {"raters": 5}, fitted=rs.CCT(bias=None))
    >>> correct.derive_seed(0, 1) == misspecified.derive_seed(0, 1)
    True
    """

    model: Model[Any]
    plan: Mapping[str, Any] = field(default_factory=dict)
    fitted: Model[Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    measures: Callable[[Any, Simulation], Mapping[str, float]] | None = None
    recover: Callable[[Any, Simulation], Mapping[str, pd.DataFrame]] | None = build_recovery_tables

    def __post_init__(self) -> None:
        for name, model in {"model": self.model, "fitted": self.fitted or self.model}.items():
            if not isinstance(model, Model):
                raise DataError(
                    f"{name} must be a model, such as raterstan.model('RS-MFR'); got {model!r}."
                )
        for name in ["seed", "cores", "progress"]:
            if name in self.plan or name in self.options:
                raise DataError(
                    f"run_study sets {name} for each replication. Remove it from plan and options."
                )

    def derive_seed(self, study_seed: int, replication: int) -> int:
        """Derive the seed of one replication's data.

        The only parts of the condition that matter are those that the simulator reads: `plan`, the
        name of `model`, and its options, other than priors, that differ from their defaults.

        Parameters
        ----------
        study_seed : int
            The `seed` of `run_study`.
        replication : int
            The replication's number, from 1.

        Returns
        -------
        int
            The seed of `simulate`. The seed of `fit` is one greater.
        """
        digest = _hash_value({"model": _describe_generating_model(self.model), "plan": self.plan})
        entropy = [study_seed, replication, int(digest, 16)]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def compute_key(self, study_seed: int) -> str:
        """Compute the digest under which this condition's replications are saved.

        Parameters
        ----------
        study_seed : int
            The `seed` of `run_study`.

        Returns
        -------
        str
            A digest that differs between any two conditions whose results could differ.

        Raises
        ------
        DataError
            If `options` names a Stan program that cannot be read.
        """
        program = self.options.get("program")
        return _hash_value(
            {
                "version": __version__,
                # With a derived seed in the key, a new seeding rule invalidates the saved results.
                "seeds": [study_seed, self.derive_seed(study_seed, 1)],
                "generating_model": _describe_generating_model(self.model),
                "plan": self.plan,
                "fitted_model": repr(self.fitted or self.model),
                "options": self.options,
                "functions": [_describe_function(self.measures), _describe_function(self.recover)],
                "program": read_text(Path(program)) if program else None,
            }
        )


def _hash_value(value: object) -> str:
    """Return 16 hexadecimal digits that do not depend on the order of any dictionary's keys."""
    arrays: ParameterValues = {}
    text = json.dumps(serialize(_sort_keys(value), arrays))
    return compute_digest(text, *arrays.values())[:16]


def _describe_generating_model(model: ModelSpec) -> dict[str, object]:
    """Return the variant's name, and the non-prior options that differ from its defaults."""
    # Omitting the defaults means that a field added in a later release changes no digest.
    default = model.from_variant(model.variant)
    options = {x.name: getattr(model, x.name) for x in fields(model)}  # type: ignore[arg-type]
    del options["priors"]
    overrides = {name: x for name, x in options.items() if x != getattr(default, name)}
    return {"variant": model.name, "options": overrides}


def _describe_function(value: Any, ancestors: tuple[object, ...] = ()) -> object:
    """Return a function's source, closure values and defaults. Return other values unchanged."""
    from joblib.func_inspect import get_func_code

    if not callable(value):
        return value
    if any(value is ancestor for ancestor in ancestors):  # a closure that refers to itself
        return None
    if isinstance(value, partial):
        return [_describe_function(value.func, ancestors), value.args, value.keywords]
    bound_values = [cell.cell_contents for cell in getattr(value, "__closure__", None) or []]
    bound_values += getattr(value, "__defaults__", None) or []
    bound_values += (getattr(value, "__kwdefaults__", None) or {}).values()
    source = get_func_code(value)[0]
    return [source, [_describe_function(x, (*ancestors, value)) for x in bound_values]]


def _sort_keys(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _sort_keys(value[key]) for key in sorted(value, key=repr)}
    return value
