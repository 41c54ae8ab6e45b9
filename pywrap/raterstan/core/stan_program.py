"""The inputs of a family's Stan program, and the post-processing of its draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raterstan.core.model_data import ModelData
from raterstan.core.results import EstimationReport
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.progress import Progress

# A Metropolis or Gibbs step between HMC transitions. It maps a chain's state, which includes the
# model's parameters, to the Stan program's parameters, and must leave the posterior invariant.
type Transition = Callable[[ParameterValues, np.random.Generator], ParameterValues]


@dataclass(frozen=True)
class ModeSearch:
    """Run L-BFGS from each initial value, and start the chains at the highest modes."""

    data_overrides: Mapping[str, object] = field(default_factory=dict)  # for the optimizer only
    # Initialize a dense metric from the Hessian at the mode. This needs the unmodified posterior.
    uses_hessian_metric: bool = False


@dataclass(frozen=True)
class ChainInitialization:
    """The chains' initial values, and the sampler's adaptations to the model."""

    initial_values: list[ParameterValues]  # of the Stan parameters, per chain or optimizer run
    # Resolves symmetries of the posterior, such as reflections
    align_draws: Callable[[ParameterValues], ParameterValues] = lambda draws: draws
    mode_search: ModeSearch | None = None
    transition: Transition | None = None
    needs_frequent_transitions: bool = False  # from the start, before slow mixing is observed
    report: EstimationReport = field(default_factory=EstimationReport)
    # Stan data that only select the parameterization, to which `initial_values` refer
    data_overrides: Mapping[str, object] = field(default_factory=dict)
    integration_time: float | None = None  # if not None, static HMC replaces NUTS
    stops_early: bool = False  # whether slow mixing at the first convergence check ends the fit


@dataclass(frozen=True, eq=False, repr=False)
class StanProgram[Data: ModelData[Any] = ModelData](ABC):
    """Connects `data` to the Stan program of its model."""

    data: Data

    def build_stan_data(self) -> dict[str, object]:
        """Return the whole data block."""
        return self.build_design_data() | self.data.spec.priors.build_stan_data()

    @abstractmethod
    def build_design_data(self) -> dict[str, object]:
        """Return the data block without the priors' arguments."""

    @abstractmethod
    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization: ...

    def adjust_draws(self, draws: ParameterValues) -> ParameterValues:
        """Return replacements for some parameters' draws. An edited program skips this."""
        return {}

    def compute_derived_parameters(self, point: ParameterValues) -> ParameterValues:
        """Return the parameters that have `is_derived`, at one draw of the others."""
        return {}
