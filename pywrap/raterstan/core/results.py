"""What an estimator returns: posterior draws, or point estimates with standard errors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import ConvergenceDiagnostics, compute_rhat_and_ess, summarize_draws
from raterstan.core.likelihood import Likelihood
from raterstan.core.parameter import Parameter
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count
from raterstan.utils.validation import get_by_name

NORMAL_QUANTILE_975 = 1.959964


@dataclass(frozen=True)
class EstimationReport:
    """An estimator's messages and tables. Saved fits store them as they are."""

    notes: list[str] = field(default_factory=list)
    convergence_issues: list[str] = field(default_factory=list)  # any makes the fit nonconverged
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


class LikelihoodSummary(NamedTuple):
    """The inputs of AIC and BIC."""

    log_likelihood: float
    parameter_count: int
    observation_count: int
    description: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EstimationResult(ABC):
    has_draws: ClassVar[bool]

    report: EstimationReport = field(default_factory=EstimationReport)
    seconds: float = 0.0  # elapsed time, without compilation

    @property
    @abstractmethod
    def parameter_names(self) -> list[str]: ...

    @abstractmethod
    def summarize_parameter(self, name: str, with_diagnostics: bool = False) -> pd.DataFrame:
        """Return a new table of `estimate`, `sd`, `lower` and `upper`; for draws and
        `with_diagnostics`, also R-hat and ESS."""

    @abstractmethod
    def summarize_likelihood(self, likelihood: Likelihood[Any]) -> LikelihoodSummary | None:
        """Return None if the number of parameters is undefined."""

    @abstractmethod
    def get_posterior(self) -> Posterior:
        """Return this result if it has draws, and otherwise raise DataError."""

    @abstractmethod
    def describe_run(self, seed: int) -> str: ...

    def get_convergence_issues(self) -> list[str]:
        return list(self.report.convergence_issues)

    def get_tables(self) -> dict[str, pd.DataFrame]:
        return dict(self.report.tables)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PointEstimate(EstimationResult):
    has_draws: ClassVar[bool] = False

    estimator_description: str  # completes "Fitted by"
    estimates: Mapping[str, pd.DataFrame]  # by parameter: estimate, sd, and perhaps lower and upper
    compute_log_likelihood: Callable[[], float]  # deferred, because few callers need it
    observation_count: int  # the terms of that likelihood
    free_parameter_count: int
    likelihood_description: str  # completes "the likelihood of"
    fingerprint: str  # equal for two fits to the same data if their terms are
    details: ParameterValues = field(default_factory=dict)  # further arrays, saved under their keys
    solution: Any = None  # the estimator's working objects, for reuse; None after loading

    @cached_property
    def log_likelihood(self) -> float:
        return self.compute_log_likelihood()

    @property
    def parameter_names(self) -> list[str]:
        return list(self.estimates)

    def summarize_parameter(self, name: str, with_diagnostics: bool = False) -> pd.DataFrame:
        return add_wald_intervals(get_by_name("The parameter", name, self.estimates))

    def summarize_likelihood(self, likelihood: Likelihood[Any]) -> LikelihoodSummary:
        return LikelihoodSummary(
            self.log_likelihood,
            self.free_parameter_count,
            self.observation_count,
            self.likelihood_description,
        )

    def get_posterior(self) -> Posterior:
        raise DataError(
            f"This requires posterior draws, but the model was fitted by "
            f"{self.estimator_description}. Fit it with method='mcmc'."
        )

    def describe_run(self, seed: int) -> str:
        return f"Fitted by {self.estimator_description} in {self.seconds:.2f} s."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Posterior(EstimationResult):
    has_draws: ClassVar[bool] = True

    parameters: Mapping[str, Parameter]  # the model's, then any that an edited program adds
    draws: ParameterValues  # (chain, draw, ...) by parameter
    statistics: ParameterValues  # the sampler's, under CmdStan's names
    convergence: ConvergenceDiagnostics
    cmdstan_version: str | None = None
    edited_program: str | None = None  # the Stan code, if it is not the model's own
    _summaries: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    @property
    def parameter_names(self) -> list[str]:
        return list(self.parameters)

    @property
    def total_draw_count(self) -> int:
        return self.statistics["lp"].size

    def get_draws(self, name: str) -> FloatArray:
        return get_by_name("The parameter", name, self.draws)

    def iterate_points(self, max_count: int, dtype: type = float) -> Iterator[ParameterValues]:
        """Yield up to `max_count` evenly spaced draws of the parameters that are not derived."""
        draws, total = self._get_stan_draws(), self.total_draw_count
        for flat_index in np.linspace(0, total - 1, min(max_count, total), dtype=int):
            index = divmod(flat_index, self.convergence.draw_count)
            yield {name: x[index].astype(dtype) for name, x in draws.items()}

    def compute_means(self) -> ParameterValues:
        """Return the posterior means of the parameters that are not derived."""
        return {n: x.mean(axis=(0, 1), dtype=float) for n, x in self._get_stan_draws().items()}

    def _get_stan_draws(self) -> ParameterValues:
        return {name: x for name, x in self.draws.items() if not self.parameters[name].is_derived}

    def summarize_parameter(self, name: str, with_diagnostics: bool = False) -> pd.DataFrame:
        draws, parameter, summaries = self.get_draws(name), self.parameters[name], self._summaries
        if name not in summaries:
            summaries[name] = summarize_draws(draws, parameter)
        if not with_diagnostics:
            return summaries[name][["estimate", "sd", "lower", "upper"]].copy()
        if "rhat" not in summaries[name]:
            summaries[name] = summaries[name].join(compute_rhat_and_ess(draws, parameter))
        return summaries[name].copy()

    def summarize_likelihood(self, likelihood: Likelihood[Any]) -> LikelihoodSummary | None:
        if not likelihood.free_parameter_count:
            return None
        terms = likelihood.compute_pointwise(self.compute_means())
        return LikelihoodSummary(
            float(terms.sum()), likelihood.free_parameter_count, len(terms), likelihood.description
        )

    def get_posterior(self) -> Self:
        return self

    def describe_run(self, seed: int) -> str:
        run = self.convergence
        return (
            f"{run.chain_count} chains of {run.draw_count:,} draws in {self.seconds:.0f} s (seed "
            f"{seed}): maximum R-hat {run.max_rhat:.3f}, minimum bulk ESS {run.min_bulk_ess:,.0f}, "
            f"{format_count(run.divergence_count, 'divergence')}."
        )

    def get_convergence_issues(self) -> list[str]:
        return self.convergence.get_issues() + self.report.convergence_issues

    def get_tables(self) -> dict[str, pd.DataFrame]:
        return self.report.tables | {"convergence": self.convergence.summarize_by_parameter()}


def add_wald_intervals(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with symmetric 95% intervals, unless `estimates` has intervals already."""
    if "lower" in estimates:
        return estimates.copy()
    margin = NORMAL_QUANTILE_975 * estimates["sd"]
    return estimates.assign(
        lower=estimates["estimate"] - margin, upper=estimates["estimate"] + margin
    )
