"""France and Batchelder's (2015) equations as printed, one rating at a time."""

import math
from itertools import product

import numpy as np
import pandas as pd


def compute_precision(row, values, easiness):
    d = values["competence"][row.rater]
    if easiness is None:
        return d
    beta = values["easiness"][row.person]
    return d * beta if easiness == "multiplicative" else d + beta


def compute_log_likelihood(data, values, easiness):
    """Evaluate Equations 1, 4 and A3, with the biases of Equation A9."""
    values = {name: dict(series.items()) for name, series in values.items()}
    total = 0
    for row in data.itertuples():
        shift = values["shift"][row.rater] if "shift" in values else 0
        scale = values["scale"][row.rater] if "scale" in values else 1
        residual = row.score - shift - scale * values["consensus"][row.person]
        precision = compute_precision(row, values, easiness)
        total += math.log(math.sqrt(precision / (2 * math.pi))) - precision * residual**2 / 2
    return total


def compute_iota(data):
    """Evaluate Equations 8, 11 and 12, each normalized once, from the columns score and weight."""

    def compute_disagreement(pairs):
        total = sum(x.weight * y.weight * (x.score - y.score) ** 2 for x, y in pairs)
        return total / sum(x.weight * y.weight for x, y in pairs)

    pairs = [(x, y) for x, y in product(data.itertuples(), repeat=2) if x.rater < y.rater]
    same_person_pairs = [(x, y) for x, y in pairs if x.person == y.person]
    return 1 - compute_disagreement(same_person_pairs) / compute_disagreement(pairs)


def compute_mca_coordinates(table):
    """Return the rows' standard coordinates on the first dimension of a multiple correspondence
    analysis, by an SVD of the indicator matrix's standardized residuals. The sign is arbitrary."""
    indicator = pd.get_dummies(table.astype(str)).to_numpy(float)
    proportions = indicator / indicator.sum()
    row_masses = proportions.sum(axis=1)
    expected = np.outer(row_masses, proportions.sum(axis=0))
    left_vectors = np.linalg.svd((proportions - expected) / np.sqrt(expected), False)[0]
    return left_vectors[:, 0] / np.sqrt(row_masses)


def compute_directional_derivatives(objective, values, rng):
    """Differentiate numerically in one random direction per parameter. The directions preserve
    the means of the biases, and are relative for the precision parameters."""
    derivatives = []
    for name, x in values.items():
        direction = rng.normal(size=len(x))
        if name in {"shift", "scale"}:
            direction -= direction.mean()
        if name in {"competence", "easiness"}:
            direction *= x
        upper, lower = (objective(values | {name: x + step * direction}) for step in [1e-4, -1e-4])
        derivatives.append((upper - lower) / 2e-4)
    return np.array(derivatives)
