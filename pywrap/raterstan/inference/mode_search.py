"""Initializing the chains, and their metric, at the posterior's modes."""

from collections.abc import Sequence

import numpy as np

from raterstan.backend.chains import AdaptationState, ChainRunner, PosteriorMode
from raterstan.utils.arrays import FloatArray, ParameterValues

MAX_LOG_DENSITY_GAP = 5  # modes further below the highest one are negligible
MAX_DENSE_PARAMETER_COUNT = 1500  # beyond this, a dense metric costs more than it saves
MAX_LAPLACE_SD = 2.5  # on the unconstrained scale


def select_initial_modes(modes: Sequence[PosteriorMode], chain_count: int) -> list[ParameterValues]:
    """Return a mode per chain, the highest first. Competing modes get chains too, so that R-hat
    detects a sampler that cannot move between them."""
    modes = sorted(modes, key=lambda mode: -mode.log_density)
    threshold = modes[0].log_density - MAX_LOG_DENSITY_GAP
    points = [mode.point for mode in modes if mode.log_density > threshold]
    return [points[i] for i in np.linspace(0, len(points) - 1, chain_count).round().astype(int)]


def estimate_dense_metric(
    runner: ChainRunner, mode: ParameterValues, rng: np.random.Generator
) -> FloatArray | None:
    """Return the covariance of the Laplace approximation, or None for too many parameters."""
    if sum(np.size(x) for x in mode.values()) > MAX_DENSE_PARAMETER_COUNT:
        return None
    # A short transition leaves any nondifferentiable point, where finite differences diverge.
    point = runner.sample_chains([mode], AdaptationState(1e-3), rng, max_depth=3).final_states[0]
    hessian = runner.compute_hessian(point)
    eigenvalues, eigenvectors = np.linalg.eigh(-(hessian + hessian.T) / 2)
    covariance = eigenvectors / np.maximum(np.abs(eigenvalues), MAX_LAPLACE_SD**-2) @ eigenvectors.T
    return (covariance + covariance.T) / 2
