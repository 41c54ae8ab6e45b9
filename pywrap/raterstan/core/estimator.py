"""The interface of an estimation method."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from raterstan.core.model_data import ModelData
from raterstan.core.results import EstimationResult, PointEstimate
from raterstan.utils.progress import Progress


@dataclass(frozen=True)
class Estimator[Data: ModelData[Any] = ModelData](ABC):
    """An estimation method. Its fields, with their docstring, become options of `Model.fit`."""

    uses_priors: ClassVar[bool] = False  # whether the model's `priors` affect it

    @abstractmethod
    def estimate_parameters(
        self, data: Data, seed: int, progress: Progress
    ) -> EstimationResult: ...


class PointEstimator[Data: ModelData[Any] = ModelData](Estimator[Data]):
    """A deterministic estimator that maximizes a likelihood, perhaps with a penalty."""

    @abstractmethod
    def maximize_likelihood(self, data: Data) -> PointEstimate: ...

    def estimate_parameters(self, data: Data, seed: int, progress: Progress) -> PointEstimate:
        start_time = time.perf_counter()
        result = self.maximize_likelihood(data)
        return replace(result, seconds=time.perf_counter() - start_time)
