"""The state of a fitted model: the input of every table, plot and check."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Self

import pandas as pd

from raterstan.core.likelihood import Likelihood
from raterstan.core.model_data import ModelData
from raterstan.core.results import EstimationResult, LikelihoodSummary, Posterior
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.version import __version__


@dataclass(frozen=True, eq=False, repr=False)
class FitState[Data: ModelData[Any] = ModelData, Density: Likelihood[Any] = Likelihood]:
    data: Data  # with the model, as `data.spec`
    likelihood: Density
    result: EstimationResult
    method: str  # the estimator's key in `Model.estimators`
    seed: int
    inputs: Mapping[str, Any] = field(default_factory=dict)  # the arguments of `Model.prepare`
    version: str = __version__  # of raterstan, at the time of fitting
    cache: dict[object, Any] = field(default_factory=dict, init=False)  # see `cache_in_state`

    @property
    def has_draws(self) -> bool:
        return self.result.has_draws

    @property
    def posterior(self) -> Posterior:
        """The result of a fit by MCMC. Other fits raise DataError."""
        return self.result.get_posterior()

    @property
    def is_converged(self) -> bool:
        return not self.result.get_convergence_issues()

    @property
    def is_edited(self) -> bool:
        """Whether the draws come from an edited Stan program."""
        return self.has_draws and self.posterior.edited_program is not None

    @cached_property
    def likelihood_summary(self) -> LikelihoodSummary | None:
        """The inputs of AIC and BIC, if those apply."""
        return self.result.summarize_likelihood(self.likelihood)

    def prepend_notes(self, notes: Sequence[str]) -> Self:
        """Return a copy in which `notes`, which are saved with the fit, precede the estimator's."""
        report = replace(self.result.report, notes=[*notes, *self.result.report.notes])
        return replace(self, result=replace(self.result, report=report))

    def summarize_parameter(self, name: str) -> pd.DataFrame:
        """Return a new table of `estimate`, `sd`, `lower` and `upper`."""
        return self.result.summarize_parameter(name)

    def get_draws(self, name: str) -> FloatArray:
        return self.posterior.get_draws(name)

    def iterate_points(self, max_count: int) -> Iterator[ParameterValues]:
        """Yield up to `max_count` evenly spaced draws, in the likelihood's precision."""
        return self.posterior.iterate_points(max_count, self.likelihood.dtype)


def cache_in_state[Function: Callable[..., Any]](function: Function) -> Function:
    """Memoize a function of a `FitState` and hashable positional arguments, for as long as the
    state lives. Callers share the result, and must not modify it."""

    @wraps(function)
    def get_cached(state: FitState, *arguments: object) -> Any:
        key = (get_cached, *arguments)
        if key not in state.cache:
            state.cache[key] = function(state, *arguments)
        return state.cache[key]

    return get_cached  # type: ignore[return-value]
