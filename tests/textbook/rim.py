"""The equations of Wang, Qiu, Chen, Ro and Jin (2017) as printed, one response at a time."""

import math
from itertools import permutations

import pandas as pd


def compute_odds(person, statement, key, values):
    theta = values["trait"][person, key[statement]] if "trait" in values else 0
    return math.exp(theta + values["utility"][statement])


def compute_pair_log_likelihood(data, key, values):
    """Apply Equation 3."""
    total = 0
    for row in data.itertuples():
        first, second = (compute_odds(row.person, s, key, values) for s in [row.first, row.second])
        probability = first / (first + second)
        total += math.log(probability if row.chosen == row.first else 1 - probability)
    return total


def compute_ranking_probability(odds, ranks):
    """Sum the product of successive choices over the orders that agree with the nonblank ranks."""
    probability = 0
    for order in permutations(range(len(odds))):
        if all(pd.isna(rank) or order[int(rank) - 1] == i for i, rank in enumerate(ranks)):
            ordered = [odds[i] for i in order]
            probability += math.prod(x / sum(ordered[i:]) for i, x in enumerate(ordered))
    return probability


def compute_block_log_likelihood(data, key, values):
    total = 0
    for (person, _), block in data.groupby(["person", "block"]):
        odds = [compute_odds(person, item, key, values) for item in block["item"]]
        total += math.log(compute_ranking_probability(odds, block["rank"]))
    return total
