"""Coordinates in which the statements' parameters are nearly independent.

They are whitened by their information given the persons, since that limits the step size. The
information is estimated by the outer product of the rankings' score vectors, plus the priors'.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raterstan.data.rankings.plackett_luce import compute_log_probability
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators.coordinates import SamplerCoordinates
from raterstan.families.fcrm.likelihood import compute_log_odds
from raterstan.utils.arrays import FloatArray, ParameterValues

DIFFERENCE_STEP = 1e-5
MAX_DENSE_SIZE = 400  # parameters whitened jointly; the cost of a gradient is quadratic in it


def fit_coordinates(
    data: FCRMData, points: Sequence[ParameterValues], reliability: FloatArray
) -> SamplerCoordinates:
    """Return coordinates that whiten the mean information over `points`, centered at the first.

    `reliability` has one element per trait. For normal posteriors, `noncentering` is close to
    the value that makes the persons least informative about the correlations.
    """
    information = reduce(add, (_compute_information(data, x) for x in points)) / len(points)
    size = len(SamplerCoordinates.from_identity(data).center)
    item_information, cross_information = information[:size, :size], information[:size, size:]

    # Statements that share no block, directly or through others, are already independent.
    group = connected_components(item_information, directed=False)[1]
    is_too_large = np.bincount(group)[group] > MAX_DENSE_SIZE
    group = np.where(is_too_large, size + np.arange(size), group)
    members = list(pd.Series(group).groupby(group).indices.values())
    eigenpairs = [np.linalg.eigh(item_information[x][:, x].toarray()) for x in members]
    row_order = np.argsort(np.concatenate(members))
    eigenvectors = sparse.block_diag([sparse.csr_array(x) for _, x in eigenpairs], "csr")[row_order]
    scale = np.concatenate([values for values, _ in eigenpairs]) ** -0.5
    basis = sparse.csr_array(eigenvectors @ sparse.diags_array(scale))
    inverse_basis = sparse.csr_array(sparse.diags_array(1 / scale) @ eigenvectors.T)
    # With only the diagonal, the regression on the latitudes would be wrong.
    shear = -(basis @ (basis.T @ cross_information.toarray())) * ~is_too_large[:, None]
    noncentering = 0.7 * (1 - float(reliability.mean()))
    uncentered = SamplerCoordinates(data, np.zeros(size), shear, basis, inverse_basis, noncentering)
    return replace(uncentered, center=basis @ uncentered.transform_point(points[0])["item_raw"])


def _compute_information(data: FCRMData, point: ParameterValues) -> sparse.csr_array[Any]:
    """Return the information about `item_std`, followed by `latitude_std` if the model has it.

    An entry depends on one element of each parameter, so one finite difference per parameter gives
    all of its derivatives.
    """
    indices, rankings = data.indices, data.rankings
    log_odds = compute_log_odds(indices, point)
    residual = _differentiate_rankings(data, log_odds)
    sd = point["trait"].std(axis=0)
    item, item_sd = rankings.entry_item, sd[indices.item_trait]
    scores, prior_precisions = [], []
    for name in [*data.statement_parameters, *point.keys() & {"latitude"}]:
        # `unit` is the change in the parameter per unit of the program's coordinate.
        match name:
            case "location":
                element, unit = item, item_sd
            case "discrimination":
                element, unit = indices.item_discrimination[item], point[name]
            case "latitude":
                element = indices.item_trait[item]
                unit = sd if "discrimination" in point else np.ones_like(sd)
            case "loading":
                element, unit = item, 1 / item_sd
            case _:
                element, unit = item, np.ones_like(item_sd)
        perturbed = compute_log_odds(indices, point | {name: point[name] + DIFFERENCE_STEP * unit})
        score = residual * (perturbed - log_odds) / DIFFERENCE_STEP
        shape = len(rankings), len(unit)
        scores.append(sparse.csr_array((score, (rankings.entry_ranking, element)), shape))
        prior = data.spec.priors[name]
        prior_unit = unit / point[name] if prior.distribution == "lognormal" else unit
        prior_precisions.append((prior_unit / prior.arguments[1]) ** 2)
    stacked = sparse.hstack(scores, "csr")
    prior_information = sparse.diags_array(np.concatenate(prior_precisions))
    return sparse.csr_array(stacked.T @ stacked + prior_information)


def _differentiate_rankings(data: FCRMData, log_odds: FloatArray) -> FloatArray:
    """Return the derivative of each ranking's log probability with respect to its log odds."""
    derivatives = []
    for form, values in data.rankings.split_by_format(log_odds):
        for step in DIFFERENCE_STEP * np.eye(form.size)[..., None]:
            upper, lower = (compute_log_probability(values + x, form) for x in [step, -step])
            derivatives.append((upper - lower) / (2 * DIFFERENCE_STEP))
    return np.concatenate(derivatives)
