"""A reference implementation of the many-facet model of Guo and Wind (2021), rating by rating."""

import math
from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize

PARAMETERS = {"person": "ability", "rater": "severity", "item": "difficulty"}


def compute_probabilities(row, values, facets):
    """Return each score's probability. The scores step by one, up to the thresholds' labels."""
    logit = 2 * values["ability"][row["person"]]
    logit -= sum(values[PARAMETERS.get(facet, facet)][row[facet]] for facet in facets)
    thresholds = values["threshold"]
    if thresholds.index.nlevels > 1:
        thresholds = thresholds[row[thresholds.index.names[0]]]
    slope = values["slope"][row["rater"]] if "slope" in values else 1
    odds = {thresholds.index[0] - 1: 1.0}
    for score, threshold in thresholds.items():
        odds[score] = odds[score - 1] * np.exp(slope * (logit - threshold))
    return {score: x / sum(odds.values()) for score, x in odds.items()}


def compute_terms(data, values):
    """Return the data with each rating's log probability and moments."""
    facets, rows = data.columns.drop("score"), []
    for row in data.to_dict("records"):
        p = compute_probabilities(row, values, facets)
        mean = sum(k * p[k] for k in p)
        log_p = {k: math.log(p[k]) for k in p}
        entropy = sum(p[k] * log_p[k] for k in p)
        rows.append(
            {
                "log_p": log_p[row["score"]],
                "mean": mean,
                "residual": row["score"] - mean,
                "variance": sum((k - mean) ** 2 * p[k] for k in p),
                "slope_score": log_p[row["score"]] - entropy,
                "slope_variance": sum(p[k] * (log_p[k] - entropy) ** 2 for k in p),
                "slope_covariance": sum(k * p[k] * (log_p[k] - entropy) for k in p),
                "p": p,
            }
        )
    return data.join(pd.DataFrame(rows, data.index))


def compute_mean_squares(terms, facet):
    sums = terms.assign(r2=terms.residual**2, z2=terms.residual**2 / terms.variance, n=1)
    sums = sums.groupby(facet)[["r2", "z2", "variance", "n"]].sum()
    return pd.DataFrame({"infit": sums.r2 / sums.variance, "outfit": sums.z2 / sums.n})


def compute_slope_z(terms, rater):
    """Return the slope's score statistic, adjusted for the estimated abilities and severity."""
    person_information = terms.groupby("person").variance.sum()
    sums = (
        terms[terms.rater == rater]
        .groupby("person")[["slope_score", "slope_variance", "slope_covariance", "variance"]]
        .sum()
    )
    person_information = person_information[sums.index]
    other_raters_share = 1 - sums.variance / person_information
    variance = sums.slope_variance.sum() - (sums.slope_covariance**2 / person_information).sum()
    variance -= (sums.slope_covariance * other_raters_share).sum() ** 2 / (
        sums.variance * other_raters_share
    ).sum()
    return -sums.slope_score.sum() / np.sqrt(variance)


def maximize_joint_likelihood(rows, noncentered):
    """Return the JML estimates by (facet, element) and by ("threshold", scale, score).

    A row is (terms, scale, score, weight), and a term is (facet, element, coefficient). Every
    facet but `noncentered` sums to 0, as do each scale's thresholds. No total may be extreme.
    """
    scores = {scale: sorted({row[2] for row in rows if row[1] == scale}) for _, scale, _, _ in rows}
    keys = sorted({term[:2] for row in rows for term in row[0]})
    keys += [("threshold", scale, score) for scale in scores for score in scores[scale][1:]]
    # The log odds of each category against the lowest are linear in the parameters.
    design = np.zeros((len(rows), max(map(len, scores.values())), len(keys)))
    offset, is_observed = np.full(design.shape[:2], -np.inf), np.zeros(design.shape[:2], bool)
    for index, (row_terms, scale, score, _) in enumerate(rows):
        for step, category in enumerate(scores[scale]):
            offset[index, step], is_observed[index, step] = 0, category == score
            for facet, element, coefficient in row_terms:
                design[index, step, keys.index((facet, element))] += step * coefficient
            for threshold_score in scores[scale][1 : step + 1]:
                design[index, step, keys.index(("threshold", scale, threshold_score))] = -1
    weight = np.array([row[3] for row in rows])
    groups = {key[:-1] for key in keys} - {(noncentered,)}
    sums = np.array([[key[:-1] == group for key in keys] for group in groups], float)

    def compute_gradient(parameters):
        odds = np.exp(design @ parameters + offset)
        residual = is_observed - odds / odds.sum(axis=1, keepdims=True)
        projection = np.eye(len(keys)) - np.linalg.pinv(sums) @ sums
        gradient = np.einsum("n,nk,nkp->p", weight, residual, design)
        return projection @ gradient - sums.T @ sums @ parameters

    solution = optimize.root(compute_gradient, np.zeros(len(keys)), tol=1e-12)
    assert np.abs(solution.fun).max() < 1e-8
    return dict(zip(keys, solution.x, strict=True))


def compute_posterior(rows, values, mean, sd):
    """Return a fine grid of abilities, and its joint density with one person's ratings."""
    grid = np.linspace(mean - 8 * sd, mean + 8 * sd, 161)
    density = np.exp(-(((grid - mean) / sd) ** 2) / 2) / (sd * math.sqrt(2 * math.pi))
    facets = rows.columns.drop("score")
    for row in rows.assign(person=0).to_dict("records"):
        density *= compute_probabilities(row, values | {"ability": [grid]}, facets)[row["score"]]
    return grid, density


def enumerate_given_total(rows, values):
    """Return every vector of one person's scores with the observed total, and its probability."""
    facets = rows.columns.drop("score")
    by_rating = [compute_probabilities(row, values, facets) for row in rows.to_dict("records")]
    vectors = [x for x in product(*by_rating) if sum(x) == rows["score"].sum()]
    weights = [math.prod(p[k] for p, k in zip(by_rating, x, strict=True)) for x in vectors]
    return np.array(vectors), np.array(weights) / sum(weights)
