"""The coordinates in which the Stan programs sample.

Persons are standardized by their sample mean and SD. The statements' parameters, in those units,
form the vector `item_std`: locations and log discriminations, or loadings and intercepts. Rankings
determine contrasts within a block far better than its level, which a diagonal metric cannot
express, so the programs sample `item_raw`, where

    item_std = center + shear @ latitude_std + basis @ item_raw.

The standardized persons are those of `trait_raw @ mixing`. That matrix blends the identity with the
correlations, so that poorly measured persons move with the correlations.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.utils.arrays import FloatArray, ParameterValues


@dataclass(frozen=True)
class SamplerCoordinates:
    data: FCRMData
    center: FloatArray
    shear: FloatArray  # (element of item_std, latitude); a dominance model has no columns
    basis: sparse.csr_array[Any]
    inverse_basis: sparse.csr_array[Any]
    noncentering: float = 0.0  # the weight of the correlation matrix in `mixing`

    @classmethod
    def from_identity(cls, data: FCRMData) -> Self:
        """Return the coordinates in which `item_raw` equals `item_std`."""
        size = sum(data.parameters[name].shape[0] for name in data.statement_parameters)
        latitude_count = data.sizes["traits"] if "latitude" in data.parameters else 0
        identity = sparse.eye_array(size, format="csr")
        return cls(data, np.zeros(size), np.zeros((size, latitude_count)), identity, identity)

    def build_stan_data(self) -> dict[str, object]:
        stan_data: dict[str, object] = {
            "noncentering": self.noncentering,
            "S": len(self.center),
            "item_center": self.center,
            "B": self.basis.nnz,
            "basis_value": self.basis.data,
            "basis_column": self.basis.indices + 1,
            "basis_row": self.basis.indptr + 1,
        }
        return stan_data | ({"item_shear": self.shear} if self.shear.size else {})

    def transform_point(
        self, point: ParameterValues, previous_state: ParameterValues | None = None
    ) -> ParameterValues:
        """Transform the model's parameters to those of the Stan program.

        The mean and SD of `trait_raw @ mixing` are auxiliary variables. They are 0 and 1, or those
        of `previous_state`, which must have the same correlations.
        """
        data, trait = self.data, point["trait"]
        item_trait, mean, sd = data.statements.trait, trait.mean(axis=0), trait.std(axis=0)
        mixed, identity = (trait - mean) / sd, np.eye(len(sd))
        mixing = identity + self.noncentering * (point["correlation"] - identity)
        if previous_state:
            previous = previous_state["trait_raw"] @ mixing
            mixed = previous.mean(axis=0) + previous.std(axis=0) * mixed
        stan_point = {
            "trait_raw": mixed @ np.linalg.inv(mixing),
            "sample_mean": mean,
            "sample_sd": sd,
            "correlation_factor": np.linalg.cholesky(point["correlation"]),
        }
        for name in ["trait_sd", "leniency", "leniency_sd", "task_difficulty"]:
            if name in point:
                stan_point[name] = point[name]
        if "leniency_sd" in point:
            deviation = point["pair_leniency"] - point["leniency"][data.pairs.rater]
            stan_point["pair_raw"] = deviation / point["leniency_sd"][data.pairs.rater]

        if "loading" in point:
            loading, latitude = point["loading"], np.zeros(0)
            item_std = [loading * sd[item_trait], point["intercept"] + loading * mean[item_trait]]
        else:
            latitude = point["latitude"] / (sd if "discrimination" in point else 1)
            stan_point["latitude_lowest"] = latitude.min(keepdims=True)
            stan_point["latitude_contrast"] = latitude - latitude.mean()
            stan_point["location_std"] = (point["location"] - mean[item_trait]) / sd[item_trait]
            item_std = [stan_point["location_std"]]
        if "discrimination" in point:
            first_item = np.unique(data.indices.item_discrimination, return_index=True)[1]
            stan_point["discrimination_std"] = point["discrimination"] * sd[item_trait[first_item]]
            item_std.append(np.log(stan_point["discrimination_std"]))
        residual = np.concatenate(item_std) - self.center - self.shear @ latitude
        return stan_point | {"item_raw": self.inverse_basis @ residual}
