"""Persons' expected a posteriori (EAP) abilities, under one normal population for everyone.

The prior deliberately ignores the caseloads: two persons with the same ratings from equally severe
raters get the same measure, whoever else those raters scored.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse import csr_array

from raterstan.core.results import NORMAL_QUANTILE_975
from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.likelihood.quadrature import AbilityQuadrature
from raterstan.families.mfrm.likelihood.sufficient_statistics import SufficientStatistics
from raterstan.utils.arrays import (
    FloatArray,
    ParameterValues,
    build_count_matrix,
    compute_gram_matrix,
    softmax,
    split_rows,
)

MAX_ERROR_DRAW_COUNT = 800


class Population(NamedTuple):
    mean: float
    sd: float


class AbilityEstimates(NamedTuple):
    table: pd.DataFrame  # by person: estimate, sd, lower and upper
    shared_variance: float  # the part of the mean error variance due to the origin and the unit


def _compute_posterior_moments(
    quadrature: AbilityQuadrature, logits: FloatArray, population: Population
) -> FloatArray:
    """Return each pattern's posterior mean, variance and third central moment."""
    moments = np.empty((3, len(quadrature.frequency)))
    for block, posteriors in quadrature.iterate_posteriors(logits, *population):
        deviation = posteriors.nodes - posteriors.mean[:, np.newaxis]
        third_moment = np.vecdot(posteriors.weights * deviation, np.square(deviation))
        moments[:, block.patterns] = posteriors.mean, posteriors.variance, third_moment
    return moments


def fit_population(
    quadrature: AbilityQuadrature, logits: FloatArray, initial: Population, min_variance: float
) -> Population:
    """Return the maximum likelihood population, by Fisher scoring with the `logits` held fixed."""
    mean, variance, weight = initial.mean, initial.sd**2, quadrature.frequency
    for _ in range(30):
        population = Population(mean, variance**0.5)
        ability, error, _ = _compute_posterior_moments(quadrature, logits, population)
        reliability = np.maximum(1 - error / variance, 1e-6)
        mean_step = weight @ (ability - mean) / (weight @ reliability)
        excess = weight @ ((ability - mean) ** 2 + error - variance) / (weight @ reliability**2)
        updated = max(variance + np.clip(excess, -variance / 2, variance), min_variance)
        change = abs(mean_step) / variance**0.5 + abs(updated / variance - 1)
        mean, variance = mean + np.clip(mean_step, -1, 1), updated
        if change < 1e-4:
            break
    return Population(mean, variance**0.5)


def remove_calibration_variance(
    sd: float, shares: csr_array[Any], errors: FloatArray, min_variance: float
) -> float:
    """Return the population's `sd` without the spread that errors in the measures cause among
    persons whom different raters scored. `errors` is a factor of the measures' covariance."""
    error_variance = np.vdot(errors, compute_gram_matrix(shares) @ errors) / shares.shape[0]
    error_variance -= np.square(shares.mean(axis=0) @ errors).sum()
    return float(np.sqrt(max(sd**2 - error_variance, sd**2 / 2, min_variance)))


def _differentiate_abilities(
    design: RatingDesign, quadrature: AbilityQuadrature, logits: FloatArray, ability: FloatArray
) -> csr_array[Any]:
    """Return the (pattern, structural parameter) derivatives of the ability that gives a pattern's
    expected total, at `ability`."""
    statistics, step_count = SufficientStatistics(design), len(logits)
    pattern = quadrature.pattern[design.person]
    is_representative = quadrature.representative[pattern] == design.person
    pattern, cell = pattern[is_representative], design.cell[is_representative]
    steps, slope = design.get_steps(2), quadrature.cell_slope[cell]
    probabilities = softmax(slope * (logits[:, cell] + steps * ability[pattern]))
    deviation = steps - (probabilities * steps).sum(axis=0)
    covariance = statistics.values @ (probabilities * deviation) * slope**2
    covariance /= np.bincount(pattern, covariance[0])[pattern] + 1e-300
    columns = cell * step_count + np.arange(step_count)[:, np.newaxis]
    shape = len(ability), statistics.coefficients.shape[0]
    rows = np.tile(pattern, step_count)
    by_statistic = build_count_matrix(rows, columns.ravel(), covariance.ravel(), shape)
    return by_statistic @ statistics.coefficients


def estimate_abilities(
    design: RatingDesign,
    quadrature: AbilityQuadrature,
    logits: FloatArray,
    population: Population,
    errors: FloatArray,
) -> AbilityEstimates:
    """Return the persons' posterior summaries, with `population` as the prior.

    `quadrature` must be built from `design`; its anchored persons keep their abilities. `logits` is
    (step, cell), at ability 0. `errors` is a factor of the calibration's covariance, which adds to
    `sd`. It has one row per structural parameter, then one each for the population's mean and log
    SD."""
    mean, variance, third_moment = _compute_posterior_moments(quadrature, logits, population)
    # The weight of the prior in each estimate; the ratings have the remainder
    is_free = np.isnan(quadrature.anchors)
    prior_weight = np.minimum(variance / population.sd**2, 1) * is_free
    rating_weight = (1 - prior_weight) * is_free
    structural = _differentiate_abilities(design, quadrature, logits, mean)
    structural = structural * rating_weight[:, np.newaxis]
    by_population = np.column_stack([prior_weight, 2 * prior_weight * (mean - population.mean)])
    gradient = csr_array(sparse.hstack([structural, csr_array(by_population)], format="csr"))
    chunks = (rows @ errors for rows in split_rows(gradient, errors.shape[1]))
    sd = np.sqrt(variance + np.concatenate([np.vecdot(chunk, chunk) for chunk in chunks]))
    # The Cornish-Fisher expansion moves the limits by the posterior's skewness.
    center = mean + (NORMAL_QUANTILE_975**2 - 1) / 6 * third_moment / np.maximum(sd**2, 1e-12)
    margin = NORMAL_QUANTILE_975 * sd
    summary = {"estimate": mean, "sd": sd, "lower": center - margin, "upper": center + margin}
    table = pd.DataFrame({name: values[quadrature.pattern] for name, values in summary.items()})
    root_share = np.sqrt(quadrature.frequency * is_free / max(quadrature.frequency @ is_free, 1))
    basis = linalg.orth(np.column_stack([root_share, root_share * mean])).T
    return AbilityEstimates(table, float(np.square(basis * root_share @ gradient @ errors).sum()))


def compute_calibration_errors(draws: ParameterValues, structural: FloatArray) -> FloatArray:
    """Return the factor of the posterior covariance that `estimate_abilities` takes. The arguments
    are as for `pool_caseloads`."""
    blocks = [structural, draws["ability_mean"], np.log(draws["ability_sd"])]
    rows = np.concatenate(blocks, axis=2, dtype=float).reshape(-1, structural.shape[2] + 2)
    rows = rows[:: math.ceil(len(rows) / MAX_ERROR_DRAW_COUNT)]
    return (rows - rows.mean(axis=0)).T / np.sqrt(len(rows))


def pool_caseloads(
    problem: EstimationProblem, draws: ParameterValues, structural: FloatArray
) -> ParameterValues:
    """Return draws of `ability` and `ability_sd` under one population for all persons.

    The Stan program shrinks each ability toward the mean of its raters' caseloads, so a person's
    measure would depend on who else those raters scored. This shifts and scales each person's
    draws to the posterior mean and SD under the common population. Anchors and group means hold.

    `draws` are those of the Stan program. `structural` holds the (chain, draw, parameter) draws of
    the nonperson measures and the thresholds.
    """
    design, ability = problem.design, draws["ability"]
    slope = draws["slope"].mean(axis=(0, 1)) if "slope" in draws else None
    quadrature = AbilityQuadrature(design, problem.anchored_abilities, slope)
    means = structural.mean(axis=(0, 1), dtype=float)
    logits = SufficientStatistics(design).compute_cell_logits(means)
    errors = compute_calibration_errors(draws, structural)

    # The variance between the caseloads adds to each draw of the variance within them.
    residual_sd, mean = float(np.median(draws["ability_sd"])), float(draws["ability_mean"].mean())
    fitted = fit_population(quadrature, logits, Population(mean, residual_sd), residual_sd**2)
    shares = problem.caseload_shares
    measure_errors = errors[: shares.shape[1]]
    total_sd = remove_calibration_variance(fitted.sd, shares, measure_errors, residual_sd**2)
    ability_sd = np.sqrt(draws["ability_sd"] ** 2 + (total_sd**2 - residual_sd**2))
    pooled = estimate_abilities(design, quadrature, logits, Population(mean, total_sd), errors)[0]

    scale = pooled["sd"].to_numpy() / np.maximum(ability.std(axis=(0, 1), dtype=float), 1e-9)
    result = ability - ability.mean(axis=(0, 1), dtype=float).astype(ability.dtype)
    result *= scale
    result += pooled["estimate"].to_numpy()
    group = problem.constraints.group[: design.person_count]
    for group_index in np.unique(group[group >= 0]):
        persons = np.flatnonzero(group == group_index)
        change = result[..., persons] - ability[..., persons]
        result[..., persons] -= change.mean(axis=2, keepdims=True)
    return {"ability": result, "ability_sd": ability_sd}
