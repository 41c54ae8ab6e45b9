"""Model parameters and their labels."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from raterstan.utils.arrays import FloatArray, ParameterValues


@dataclass(frozen=True)
class Parameter:
    """The shape, labels and role of one model parameter."""

    axes: tuple[pd.Index, ...]
    is_structural: bool = (
        True  # incidental parameters, such as abilities, do not decide convergence
    )
    sums_to_zero: bool = False
    is_derived: bool = False  # computed by `StanProgram.compute_derived_parameters`, not by Stan
    stan_slice: tuple[str, int] | None = None  # the Stan vector that contains it, and its offset

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def get_stan_name(self, name: str) -> str:
        """Return the Stan variable that holds this parameter, whose own name is `name`."""
        return self.stan_slice[0] if self.stan_slice else name

    def build_index(self) -> pd.Index:
        """Return one label per element, in row-major order."""
        return self.axes[0] if len(self.axes) == 1 else pd.MultiIndex.from_product(self.axes)

    def extract_draws(self, name: str, variables: ParameterValues) -> FloatArray:
        """Return its (chain, draw, ...) array from the draws of the Stan program's `variables`."""
        if not self.stan_slice:
            return variables[name].reshape(*variables[name].shape[:2], *self.shape)
        vector_name, offset = self.stan_slice
        return variables[vector_name][..., offset : offset + self.shape[0]]

    def label_values(self, values: FloatArray) -> pd.Series:
        return pd.Series(values.ravel(), index=self.build_index())


def build_numbered_parameters(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Parameter]:
    """Return parameters whose elements are labeled from 1, as in Stan. Empty ones are omitted."""
    return {
        name: Parameter(
            tuple(
                pd.RangeIndex(1, size + 1, name=f"{name}_{axis}")
                for axis, size in enumerate(shape or (1,), 1)
            )
        )
        for name, shape in shapes.items()
        if 0 not in shape
    }
