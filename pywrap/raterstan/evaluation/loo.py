"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (PSIS)."""

import warnings
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from raterstan.core.fit_state import FitState, cache_in_state
from raterstan.utils.arrays import FloatArray, IntArray, log_sum_exp
from raterstan.utils.concurrency import limit_blas_threads, map_adaptively

MAX_LOO_DRAW_COUNT = 1000
MAX_PARETO_K = 0.7
# Smoothing takes 0.4 ms per observation, and has a negligible effect where the importance ratios
# are nearly uniform. So it is applied to the observations with the largest ratios, and to all
# whose largest ratio exceeds this multiple of their mean.
MIN_SMOOTHED_COUNT, MAX_UNSMOOTHED_RATIO = 2000, 10
MAX_FLOAT32_EXPONENT = 80
CHUNK_SIZE = 2000  # observations smoothed per call


@dataclass(frozen=True)
class LOO:
    """Leave-one-out predictive accuracy. Higher is better.

    Attributes
    ----------
    value : float
        The expected log pointwise predictive density (elpd).
    se : float
        Its standard error.
    p_loo : float
        The effective number of parameters.
    unreliable : int
        The number of observations whose Pareto k exceeds 0.7.
    conditions_on : str
        The likelihood's unit of prediction, and what it conditions on.
    pointwise : DataFrame
        Each observation's `elpd`, and its `pareto_k` if it was smoothed.
    """

    value: float
    se: float
    p_loo: float
    unreliable: int
    conditions_on: str
    pointwise: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        return (
            f"LOO elpd {self.value:,.1f} (SE {self.se:,.1f}, p_loo {self.p_loo:,.1f}), from the "
            f"likelihood of {self.conditions_on}. Pareto k exceeds {MAX_PARETO_K} for "
            f"{self.unreliable:,} of {len(self.pointwise):,} observations."
        )


@cache_in_state
def compute_loo(state: FitState[Any, Any]) -> LOO:
    labels = state.likelihood.build_index()
    results, smoothed_indices = np.zeros((3, len(labels))), np.arange(len(labels))
    if len(labels) > MIN_SMOOTHED_COUNT:
        results, max_ratio = _run_importance_sampling(state)
        cutoff = min(MAX_UNSMOOTHED_RATIO, np.sort(max_ratio)[-MIN_SMOOTHED_COUNT])
        smoothed_indices = np.flatnonzero(max_ratio >= cutoff)
    log_likelihood = compute_log_likelihood_draws(state, MAX_LOO_DRAW_COUNT, smoothed_indices)
    for start in range(0, len(smoothed_indices), CHUNK_SIZE):
        chunk = slice(start, start + CHUNK_SIZE)
        results[:, smoothed_indices[chunk]] = _run_psis(log_likelihood[:, chunk])
    elpd, pareto_k, lpd = results
    return LOO(
        value=float(elpd.sum()),
        se=compute_sum_standard_error(elpd),
        p_loo=float((lpd - elpd).sum()),
        unreliable=int((pareto_k > MAX_PARETO_K).sum()),
        conditions_on=state.likelihood.description,
        pointwise=pd.DataFrame({"elpd": elpd, "pareto_k": pareto_k}, labels),
    )


def compute_sum_standard_error(terms: FloatArray) -> float:
    return float(np.sqrt(len(terms) * np.var(terms, ddof=1)))


@limit_blas_threads()
def compute_log_likelihood_draws(
    state: FitState[Any, Any], max_draw_count: int, indices: IntArray | slice = slice(None)
) -> FloatArray:
    """Return the (draw, observation) log likelihood of the observations at `indices`."""
    points = state.iterate_points(max_draw_count)
    rows = map_adaptively(lambda point: state.likelihood.compute_pointwise(point)[indices], points)
    first_row, draw_count = next(rows), min(max_draw_count, state.posterior.total_draw_count)
    return np.fromiter(chain([first_row], rows), np.dtype((np.float32, len(first_row))), draw_count)


@limit_blas_threads()
def _run_importance_sampling(state: FitState[Any, Any]) -> tuple[FloatArray, FloatArray]:
    """Return the rows of `_run_psis` without smoothing, so with k as NaN, and each observation's
    largest importance ratio over its mean. It holds one draw in memory at a time."""
    points = state.iterate_points(MAX_LOO_DRAW_COUNT)
    rows = map_adaptively(state.likelihood.compute_pointwise, points)
    offset = next(rows)  # the sums are relative to the first draw
    likelihood_sum, ratio_sum, max_ratio = np.ones((3, len(offset)), offset.dtype)
    for row in rows:
        likelihood = np.exp((row - offset).clip(-MAX_FLOAT32_EXPONENT, MAX_FLOAT32_EXPONENT))
        likelihood_sum += likelihood
        ratio_sum += (ratio := 1 / likelihood)
        np.maximum(max_ratio, ratio, out=max_ratio)
    draw_count = min(MAX_LOO_DRAW_COUNT, state.posterior.total_draw_count)
    elpd = offset - np.log(ratio_sum / draw_count)
    lpd = offset + np.log(likelihood_sum / draw_count)
    is_clipped = np.maximum(likelihood_sum, ratio_sum) > np.exp(MAX_FLOAT32_EXPONENT - 1)
    results = np.array([elpd, np.full(len(offset), np.nan), lpd], float)
    return results, np.where(is_clipped, np.inf, max_ratio / (ratio_sum / draw_count))


def _run_psis(log_likelihood: FloatArray) -> FloatArray:
    """Return each observation's elpd, Pareto k and within-sample log predictive density."""
    from arviz_stats.base import array_stats

    draws = log_likelihood.astype(float)
    lpd = log_sum_exp(draws, axis=0) - np.log(len(draws))
    elpd, pareto_k = lpd.copy(), np.zeros_like(lpd)
    is_varying = np.ptp(draws, axis=0) > 1e-6  # a constant has no tail to fit
    with warnings.catch_warnings(action="ignore"):
        elpd[is_varying], pareto_k[is_varying], _ = array_stats.loo(
            draws[np.newaxis, :, is_varying], chain_axis=0, draw_axis=1
        )
    return np.array([elpd, pareto_k, lpd])
