"""Validated data, indexed for one model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.core.priors import Prior
from raterstan.core.spec import ModelSpec


class Observations(Protocol):
    """Indexed ratings or rankings."""

    @property
    def excluded_row_counts(self) -> Mapping[str, int]:
        """The number of input rows that are not fitted, by reason."""

    def build_index(self) -> pd.Index:
        """Return one label per observation."""

    def compute_fingerprint(self) -> str:
        """Return a digest that is equal exactly when the observations are."""


@dataclass(frozen=True, eq=False, repr=False)
class ModelData[Spec: ModelSpec = ModelSpec](ABC):
    """The result of `Model.prepare`. A family adds its index arrays and labels as fields."""

    spec: Spec
    notes: Sequence[str] = field(default=(), kw_only=True)  # on the input and the design

    @property
    @abstractmethod
    def observations(self) -> Observations: ...

    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, int]:
        """The numbers of observations, persons and so on, by plural noun."""

    @property
    @abstractmethod
    def parameters(self) -> Mapping[str, Parameter]:
        """The parameters of the posterior. Saved fits depend on their order and labels."""

    @property
    def active_priors(self) -> dict[str, Prior]:
        """The model's priors, without those on parameters that are absent for these data."""
        return {
            name: x for name, x in self.spec.priors.items() if name != "facet" or self.spec.facets
        }

    def describe_sizes(self) -> list[str]:
        """Return phrases such as "1,200 ratings" and "1 item"."""
        phrases = []
        for noun, count in self.sizes.items():
            head, space, tail = noun.partition(" ")
            phrases.append(
                f"{count:,} {head.removesuffix('s') if count == 1 else head}{space}{tail}"
            )
        return phrases
