"""A fit as one netCDF file.

ArviZ's groups hold the draws. The group `raterstan` holds a JSON header and the arrays that it
names: the model's options, the arguments of `prepare`, and the results. Loading prepares the data
again, and estimates nothing. A checksum follows the netCDF content.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from raterstan.core.diagnostics import ConvergenceDiagnostics, flatten_labels
from raterstan.core.fit_state import FitState
from raterstan.core.likelihood import Likelihood
from raterstan.core.parameter import Parameter, build_numbered_parameters
from raterstan.core.results import EstimationReport, PointEstimate, Posterior
from raterstan.evaluation.arviz_export import (
    build_datatree,
    escape_variable_name,
    restore_sampler_statistics,
)
from raterstan.storage.checksum import build_checksum, validate_checksum
from raterstan.storage.serialization import deserialize, serialize
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike, write_bytes
from raterstan.utils.hashing import compute_digest
from raterstan.utils.version import __version__

FORMAT_VERSION = 1
FIT_FILE_NAME = "fit.nc"  # in an output directory
GROUP_NAME = "raterstan"

# The stored key of each attribute. The keys belong to the format, and never change.
_REPORT_KEYS = {"notes": "remarks", "convergence_issues": "doubts", "tables": "tables"}
_CONVERGENCE_KEYS = {
    "table": "table",
    "chain_count": "chains",
    "draw_count": "draws",
    "divergence_count": "divergences",
}
_POINT_ESTIMATE_KEYS = {
    "estimator_description": "estimator",
    "estimates": "estimates",
    "observation_count": "observations",
    "free_parameter_count": "free_parameters",
    "likelihood_description": "conditions_on",
    "fingerprint": "fingerprint",
    "details": "details",
}
# The key "method" is optional. Without it, the stored "estimator" identifies the method.
_METHOD_BY_ESTIMATOR = {
    None: "mcmc",
    "joint maximum likelihood": "jml",
    "marginal maximum likelihood": "mml",
    "regularized likelihood": "regularized",
    "bounded maximum likelihood": "ml",
}


def save_fit(state: FitState[Any, Any], path: PathLike) -> None:
    from xarray import Dataset, DataTree

    spec, result = state.data.spec, state.result
    content = {
        "model": {option.name: getattr(spec, option.name) for option in fields(spec)},
        "inputs": state.inputs,
        "findings": _to_stored_keys(result.report, _REPORT_KEYS),
        "method": state.method,
        "seed": state.seed,
        "seconds": result.seconds,
        "version": state.version,
    }
    if isinstance(result, PointEstimate):
        record = _to_stored_keys(result, _POINT_ESTIMATE_KEYS) | {"evaluate": result.log_likelihood}
        content |= {"result": record, "cmdstan_version": None, "program": None}
        tree = DataTree()
    else:
        posterior = state.posterior
        content |= {
            "result": {
                "convergence": _to_stored_keys(posterior.convergence, _CONVERGENCE_KEYS),
                "labels": _hash_labels(posterior.parameters),
            },
            "cmdstan_version": posterior.cmdstan_version,
            "program": posterior.edited_program,
        }
        tree = build_datatree(state, False)

    arrays: ParameterValues = {}
    header = {"format": FORMAT_VERSION, "family": spec.variant.family}
    header["fit"] = serialize(content, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    group = Dataset({n: ([f"{n}_{axis}" for axis in range(x.ndim)], x) for n, x in arrays.items()})
    tree[GROUP_NAME] = DataTree(group.assign_attrs(format=FORMAT_VERSION, model=spec.name))
    encoding = {f"/{GROUP_NAME}": {name: {"zlib": True, "complevel": 1} for name in arrays}}
    # In memory, because the HDF5 library crashes after a failed write to a file
    image = tree.to_netcdf(engine="h5netcdf", encoding=encoding)
    write_bytes(path, image, build_checksum(image))


@dataclass(frozen=True)
class FitRecord:
    """The content of a saved fit. The registry rebuilds the family's model and data from it."""

    path: Path
    family: str
    content: Mapping[str, Any]  # by stored key
    groups: Mapping[str, ParameterValues]  # the arrays of each netCDF group

    @property
    def model_options(self) -> Mapping[str, Any]:
        return self.content["model"]

    @property
    def inputs(self) -> Mapping[str, Any]:
        """The arguments of `Model.prepare`."""
        return self.content["inputs"]

    def build_state(self, likelihood: Likelihood[Any]) -> FitState[Any, Any]:
        """Attach the stored result to the likelihood of the data prepared from `inputs`."""
        content, record = self.content, self.content["result"]
        report = EstimationReport(**_from_stored_keys(content["findings"], _REPORT_KEYS))
        common = {"report": report, "seconds": content["seconds"]}
        result = (
            self._build_posterior(likelihood.data.parameters, common)
            if "posterior" in self.groups
            else PointEstimate(
                compute_log_likelihood=lambda: record["evaluate"],
                **_from_stored_keys(record, _POINT_ESTIMATE_KEYS) | common,
            )
        )
        method = content.get("method") or _METHOD_BY_ESTIMATOR[record.get("estimator")]
        seed, version = content["seed"], content["version"]
        return FitState(likelihood.data, likelihood, result, method, seed, self.inputs, version)

    def _build_posterior(
        self, parameters: Mapping[str, Parameter], common: Mapping[str, Any]
    ) -> Posterior:
        record = self.content["result"]
        names = {escape_variable_name(name): name for name in parameters}
        draws = {names.get(name, name): x for name, x in self.groups["posterior"].items()}
        added_shapes = {name: x.shape[2:] for name, x in draws.items() if name not in parameters}
        parameters = {**parameters, **build_numbered_parameters(added_shapes)}
        if _hash_labels(parameters) != record["labels"]:
            raise DataError(f"{self.path} is damaged: the draws' labels do not match the data.")
        convergence = _from_stored_keys(record["convergence"], _CONVERGENCE_KEYS)
        return Posterior(
            parameters=parameters,
            draws={name: draws[name] for name in parameters},
            statistics=restore_sampler_statistics(self.groups["sample_stats"]),
            convergence=ConvergenceDiagnostics(**convergence),
            cmdstan_version=self.content["cmdstan_version"],
            edited_program=self.content["program"],
            **common,
        )


def read_fit_record(path: PathLike) -> FitRecord:
    """Read the file `path`, or the saved fit in the output directory `path`."""
    from xarray import open_datatree

    path = Path(path) / FIT_FILE_NAME if Path(path).is_dir() else Path(path)
    validate_checksum(path)  # first, because the HDF5 library can crash on a damaged file
    with open_datatree(path, engine="h5netcdf") as tree:
        groups = {
            name: {str(key): x.to_numpy() for key, x in group.data_vars.items()}
            for name, group in tree.children.items()
        }
    header = json.loads(groups[GROUP_NAME]["header"].tobytes())
    if header["format"] > FORMAT_VERSION:
        raise DataError(
            f"{path} was saved by a newer raterstan, in format {header['format']}. Version "
            f"{__version__} reads up to format {FORMAT_VERSION}; upgrade it."
        )
    return FitRecord(path, header["family"], deserialize(header["fit"], groups[GROUP_NAME]), groups)


def _to_stored_keys(instance: object, keys: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, attribute) for attribute, key in keys.items()}


def _from_stored_keys(record: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {attribute: record[key] for attribute, key in keys.items()}


def _hash_labels(parameters: Mapping[str, Parameter]) -> str:
    labels = [flatten_labels(axis) for parameter in parameters.values() for axis in parameter.axes]
    return compute_digest(json.dumps(labels))
