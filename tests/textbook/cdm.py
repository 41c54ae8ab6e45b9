"""Li, Wang and Xie's (2020) models, by enumeration of the profiles and the ideal scores."""

import math
from itertools import product

import numpy as np
from scipy import integrate, stats


def compute_gain(item, mastered, values, rule):
    """Return the sum of the item's effects that apply, given the set of `mastered` attributes."""
    total = 0
    for term, effect in values["effects"][item].items():
        required = set(term.replace(" or ", ":").split(":"))
        total += effect * bool(required & mastered if rule == "dino" else required <= mastered)
    return total


def compute_score_probabilities(item, logit, values):
    """Return the probability of each score from 0, under adjacent-category logits."""
    intercepts = np.atleast_1d(values["intercept"][item])
    odds = np.exp(np.cumsum([0, *(intercepts + logit)]))
    return odds / odds.sum()


def compute_joint_probabilities(data, q, values, model, is_marginal=False):
    """Return the (person, profile) joint probabilities of the profile and the person's ratings.
    If `is_marginal`, random severities are integrated out."""
    attributes, values = q.columns.drop("item"), _convert_to_dictionaries(values)

    def compute_joint(rows, profile):
        mastered = set(attributes[np.array(profile) > 0])
        gains = {item: compute_gain(item, mastered, values, model.rule) for item in q["item"]}
        if model.raters == "hrm":
            likelihood = _compute_hierarchical_likelihood(rows, gains, values)
        else:
            likelihood = _compute_facets_likelihood(rows, gains, values, model, is_marginal)
        return values["share"][",".join(map(str, profile))] * likelihood

    persons = [rows.to_dict("records") for _, rows in data.groupby("person")]
    profiles = list(product([0, 1], repeat=len(attributes)))
    return np.array([[compute_joint(rows, profile) for profile in profiles] for rows in persons])


def _compute_facets_likelihood(rows, gains, values, model, is_marginal):
    """Return the probability of one person's `rows`, given their gain on each item."""

    def compute_given_severity(rater, severity):
        probability = 1
        for row in rows:
            if row["rater"] == rater:
                logit = gains[row["item"]] - severity - sum(values[x][row[x]] for x in model.facets)
                probability *= compute_score_probabilities(row["item"], logit, values)[row["score"]]
        return probability

    def compute_for_rater(rater):
        if model.raters != "random":
            return compute_given_severity(rater, values["severity"][rater] if model.raters else 0)
        if not is_marginal:
            return compute_given_severity(rater, values["pair_severity"][rows[0]["person"], rater])
        mean, sd = values["severity"][rater], values["severity_sd"][rater]
        z = np.linspace(-7, 7, 71)
        likelihoods = [compute_given_severity(rater, mean + sd * x) for x in z]
        return integrate.simpson(likelihoods * stats.norm.pdf(z), x=z)

    return math.prod(map(compute_for_rater, {row["rater"] for row in rows}))


def _compute_hierarchical_likelihood(rows, gains, values):
    """Return the probability of one person's `rows`, summed over all vectors of ideal scores."""
    priors = {item: compute_score_probabilities(item, gain, values) for item, gain in gains.items()}
    total = 0
    for scores in product(*(range(len(prior)) for prior in priors.values())):
        ideal_scores = dict(zip(priors, scores, strict=True))
        probability = math.prod(priors[item][score] for item, score in ideal_scores.items())
        for row in rows:
            ideal_score, category_count = ideal_scores[row["item"]], len(priors[row["item"]])
            probability *= _compute_rating_probability(row, ideal_score, category_count, values)
        total += probability
    return total


def _compute_rating_probability(row, ideal_score, category_count, values):
    """Evaluate Equation 3."""
    mean, sd = ideal_score - values["severity"][row["rater"]], values["variability"][row["rater"]]
    density = [math.exp(-((k - mean) ** 2) / (2 * sd**2)) for k in range(category_count)]
    return density[row["score"]] / sum(density)


def _convert_to_dictionaries(values):
    """Dictionaries are faster to index than Series. Item parameters are nested by item."""
    intercepts, effects = (values[name].groupby("item") for name in ["intercept", "effects"])
    return {name: series.to_dict() for name, series in values.items()} | {
        "intercept": {item: series.to_numpy() for item, series in intercepts},
        "effects": {item: series[item].to_dict() for item, series in effects},
    }
