"""The NumPy likelihood, from which DIC, LOO and the posterior predictive check are computed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd

from raterstan.core.model_data import ModelData
from raterstan.utils.arrays import FloatArray, ParameterValues


class PredictedCounts(NamedTuple):
    """The count in each cell, at one posterior draw."""

    expected: FloatArray
    replicated: FloatArray
    # Of the data and of the replication, if they are not sums over the cells
    overall_chi_squares: FloatArray | None = None


class PredictiveCounts(Protocol):
    """The contingency table of the posterior predictive chi-square."""

    cells: pd.DataFrame  # one row per cell: its labels, and its count as `observed`
    # For each grouping column, the columns that distinguish the cells within one group
    groupings: Mapping[str, list[str]]

    def predict(self, point: ParameterValues, rng: np.random.Generator) -> PredictedCounts: ...


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood[Data: ModelData[Any] = ModelData](ABC):
    """The pointwise log likelihood of `data`, as a function of the parameters."""

    data: Data
    dtype: ClassVar[type] = float  # of the draws at which it is evaluated

    @property
    @abstractmethod
    def description(self) -> str:
        """The unit of prediction and what it conditions on. It completes "the likelihood of"."""

    @property
    def free_parameter_count(self) -> int | None:
        """The count for AIC and BIC under MCMC; None if there are parameters per person."""
        return None

    def build_index(self) -> pd.Index:
        """Return one label per term."""
        return self.data.observations.build_index()

    @abstractmethod
    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        """Return what the likelihood depends on, on the scale on which DIC averages it."""

    @abstractmethod
    def compute_from_predictor(self, predictor: FloatArray) -> FloatArray:
        """Return the log likelihood of each term."""

    def compute_pointwise(self, point: ParameterValues) -> FloatArray:
        """Return the log likelihood of each term at `point`."""
        return self.compute_from_predictor(self.compute_predictor(point))

    @abstractmethod
    def build_predictive_counts(self) -> PredictiveCounts: ...
