"""Hung and Huang's (2022) equations as printed, one ranking at a time."""

import math
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats


def compute_psi(t):
    return math.cosh(1.5 * t) / math.cosh(0.5 * t)


def convert_to_dicts(values):
    """Convert labeled Series to dictionaries, for fast lookup."""
    dicts = {name: series.to_dict() for name, series in values.items()}
    if "discrimination" in values:
        dicts["discrimination_role"] = values["discrimination"].index.name
    return dicts


def compute_endorsement(row, values):
    """Return the probabilities of accepting and rejecting a statement.

    This is Equation 9, or with parameters omitted, Equation 7, 6 or 4. With loadings, it is the
    two-parameter logistic model. `values` comes from `convert_to_dicts`.
    """
    alpha, tau, eta = 1, 0, 0
    if "discrimination" in values:
        alpha = values["discrimination"][getattr(row, values["discrimination_role"])]
    if "pair_leniency" in values:
        tau = values["pair_leniency"][row.person, row.rater]
    elif "leniency" in values:
        tau = values["leniency"][row.rater]
    if "task_difficulty" in values:
        eta = values["task_difficulty"][row.task]
    theta = values["trait"][row.person, row.trait]
    if "loading" in values:
        utility = values["loading"][row.item] * (theta - eta) + values["intercept"][row.item]
        return 1 / (1 + math.exp(-utility)), 1 / (1 + math.exp(utility))
    accept = compute_psi(alpha * values["latitude"][row.trait] * math.exp(tau))
    reject = compute_psi(alpha * (theta - values["location"][row.item] - eta))
    return accept / (accept + reject), reject / (accept + reject)


def compute_pick_probability(chosen, remaining, accept, reject):
    """Equations 2 and 3: only `chosen` is endorsed, given that exactly one statement is."""

    def compute_joint_probability(endorsed):
        return math.prod(accept[i] if i == endorsed else reject[i] for i in remaining)

    return compute_joint_probability(chosen) / sum(map(compute_joint_probability, remaining))


def compute_ranking_probability(ranks, accept, reject):
    """Equation 1, summed over the complete orders that are consistent with `ranks`."""
    observed = {int(rank) - 1: index for index, rank in enumerate(ranks) if not pd.isna(rank)}
    return sum(
        math.prod(
            compute_pick_probability(order[position], order[position:], accept, reject)
            for position in range(len(order) - 1)
        )
        for order in permutations(range(len(ranks)))
        if all(order[position] == index for position, index in observed.items())
    )


def compute_log_likelihoods(data, values):
    """Return the log probability of each ranking."""
    roles = [role for role in ["person", "rater", "task", "block"] if role in data]
    values, rankings, terms = convert_to_dicts(values), {}, {}
    for row in data.itertuples():
        rankings.setdefault(tuple(getattr(row, role) for role in roles), []).append(row)
    for key, rows in rankings.items():
        accept, reject = zip(*(compute_endorsement(row, values) for row in rows), strict=True)
        terms[key] = math.log(
            compute_ranking_probability([row.rank for row in rows], accept, reject)
        )
    return pd.Series(terms).rename_axis(roles)


def compute_log_prior(values, priors):
    """Return the log prior density of the model's parameters, up to a constant."""
    correlation = values["correlation"].unstack().to_numpy()
    sd = values["trait_sd"].to_numpy() if "trait_sd" in values else np.ones(len(correlation))
    population = stats.multivariate_normal(cov=correlation * np.outer(sd, sd))
    total = np.sum(population.logpdf(values["trait"].unstack().to_numpy()))
    for name, prior in priors.items():
        x, (a, *b) = values[name].to_numpy(), prior.arguments
        match prior.distribution:
            case "normal":
                total += stats.norm.logpdf(x, a, *b).sum()
            case "lognormal":
                total += stats.lognorm.logpdf(x, *b, scale=math.exp(a)).sum()
            case "half_normal":
                total += stats.halfnorm.logpdf(x, scale=a).sum()
            case "gamma":
                total += stats.gamma.logpdf(x, a, scale=1 / b[0]).sum()
            case "precision_gamma":
                total += (stats.gamma.logpdf(x**-2, a, scale=1 / b[0]) + np.log(2 / x**3)).sum()
            case "lkj":
                total += (a - 1) * np.linalg.slogdet(correlation)[1]
    for (_, rater), tau in values.get("pair_leniency", {}).items():
        total += stats.norm.logpdf(tau, values["leniency"][rater], values["leniency_sd"][rater])
    return total
