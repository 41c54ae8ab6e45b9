"""Summaries and convergence diagnostics of MCMC draws."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.core.priors import Prior
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, compute_flanking_peaks

MAX_RHAT = 1.01
MIN_BULK_ESS = 400
MAX_DIVERGENT_SHARE = 0.005  # of the draws; a smaller share is reported, but is not an issue
MAX_QUANTILE_SD_RATIO = 0.88  # to a uniform distribution, for the data to count as informative


def summarize_draws(draws: FloatArray, parameter: Parameter) -> pd.DataFrame:
    """Return the posterior mean, SD and central 95% interval of each element."""
    samples = draws.reshape(draws.shape[0] * draws.shape[1], -1)
    lower, upper = np.quantile(samples, [0.025, 0.975], axis=0)
    summary = {
        "estimate": samples.mean(axis=0, dtype=float),
        "sd": samples.std(axis=0, ddof=1, dtype=float),
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(summary, index=parameter.build_index(), dtype=float)


def compute_rhat_and_ess(draws: FloatArray, parameter: Parameter) -> pd.DataFrame:
    """Return R-hat and the bulk and tail ESS of each element; a constant has none."""
    from arviz_stats.base import array_stats

    samples = draws.reshape(*draws.shape[:2], -1)
    is_varying = np.ptp(samples, axis=(0, 1)) > 1e-9
    table = pd.DataFrame(np.nan, parameter.build_index(), ["rhat", "ess_bulk", "ess_tail"])
    if is_varying.any():
        varying_draws = samples[..., is_varying].astype(float)
        axes = {"chain_axis": 0, "draw_axis": 1}
        with np.errstate(divide="ignore", invalid="ignore"):  # chains may be constant
            table.loc[is_varying, "rhat"] = np.nan_to_num(
                array_stats.rhat(varying_draws, **axes), nan=np.inf
            )
        table.loc[is_varying, "ess_bulk"] = array_stats.ess(varying_draws, method="bulk", **axes)
        table.loc[is_varying, "ess_tail"] = array_stats.ess(
            varying_draws, method="tail", prob=(0.05, 0.95), **axes
        )
    return table


@dataclass(frozen=True)
class ConvergenceDiagnostics:
    table: pd.DataFrame  # of every structural element, by parameter and label
    chain_count: int
    draw_count: int  # per chain
    divergence_count: int

    @property
    def max_rhat(self) -> float:
        return float(self.table["rhat"].max())

    @property
    def min_bulk_ess(self) -> float:
        return float(self.table["ess_bulk"].min())

    @property
    def required_draw_ratio(self) -> float:
        """The approximate factor by which the draws must grow to meet both thresholds."""
        return max((self.max_rhat - 1) / (MAX_RHAT - 1), MIN_BULK_ESS / self.min_bulk_ess)

    @property
    def has_mixed(self) -> bool:
        return self.max_rhat <= MAX_RHAT and self.min_bulk_ess >= MIN_BULK_ESS

    @property
    def has_excess_divergences(self) -> bool:
        return self.divergence_count > MAX_DIVERGENT_SHARE * self.chain_count * self.draw_count

    def summarize_by_parameter(self) -> pd.DataFrame:
        """Return each parameter's maximum R-hat and minimum ESS."""
        aggregations = {"rhat": "max", "ess_bulk": "min", "ess_tail": "min"}
        return self.table.groupby("parameter", sort=False).agg(aggregations)

    def get_issues(self) -> list[str]:
        issues = []
        if not self.max_rhat <= MAX_RHAT:
            element = "{}[{}]".format(*self.table["rhat"].sort_values(ascending=False).index[0])
            issues.append(
                f"The chains have not mixed: R-hat is {self.max_rhat:.3f} for {element}; the "
                f"threshold is {MAX_RHAT}."
            )
        if not self.min_bulk_ess >= MIN_BULK_ESS:
            element = "{}[{}]".format(*self.table["ess_bulk"].sort_values().index[0])
            issues.append(
                f"The effective sample size is too small: bulk ESS is {self.min_bulk_ess:.0f} for "
                f"{element}; the threshold is {MIN_BULK_ESS}."
            )
        if self.has_excess_divergences:
            issues.append(
                f"{self.divergence_count} of {self.chain_count * self.draw_count} transitions "
                "diverged even at a smaller step size, so the estimates may be biased."
            )
        return issues


def assess_convergence(
    draws: ParameterValues, statistics: ParameterValues, parameters: Mapping[str, Parameter]
) -> ConvergenceDiagnostics:
    tables = {
        name: compute_rhat_and_ess(draws[name], parameter).set_axis(
            flatten_labels(parameter.build_index())
        )
        for name, parameter in parameters.items()
        if parameter.is_structural
    }
    divergent = statistics["divergent"]
    table = pd.concat(tables, names=["parameter", "label"]).dropna(how="all")
    return ConvergenceDiagnostics(
        table, divergent.shape[0], divergent.shape[1], int(divergent.sum())
    )


def flatten_labels(index: pd.Index) -> list[str]:
    return [", ".join(map(str, row)) for row in index.to_frame().itertuples(index=False)]


def detect_prior_dominance(draws: FloatArray, parameter: Parameter, prior: Prior) -> IntArray:
    """Return a mask of the elements whose draws have nearly uniform quantiles under `prior`."""
    size = parameter.shape[-1]
    if parameter.sums_to_zero and size > 1:
        draws = draws * np.sqrt(size / (size - 1))  # undoes the constraint's shrinkage
    return prior.cdf(draws, size).std(axis=(0, 1)) > MAX_QUANTILE_SD_RATIO * np.sqrt(1 / 12)


def detect_bimodality(draws: FloatArray) -> IntArray:
    """Return a mask of the elements whose marginal density is bimodal.

    The antimode must be below 0.7 of the lower mode, with at least 5% of the draws on each side.
    """
    from scipy.ndimage import gaussian_filter1d

    bin_count = 64
    samples = draws.reshape(draws.shape[0] * draws.shape[1], -1)
    z_scores = (samples - samples.mean(axis=0)) / np.maximum(samples.std(axis=0), 1e-12)
    bin_index = ((z_scores + 4) * (bin_count / 8)).clip(0, bin_count - 1).astype(np.uint8)
    shares = np.array([np.bincount(column, minlength=bin_count) for column in bin_index.T]) / len(
        samples
    )
    density = gaussian_filter1d(shares, sigma=1.5, axis=1)
    is_antimode = density < 0.7 * compute_flanking_peaks(density)
    return (is_antimode & (np.abs(shares.cumsum(axis=1) - 0.5) < 0.45)).any(axis=1)
