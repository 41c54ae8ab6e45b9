"""The regularized consensus estimator's objective, minimized by SciPy's L-BFGS-B."""

from statistics import median

import numpy as np
from scipy.optimize import minimize

import raterstan as rs
from timing import time_call


def compute_joint_loss(x, score, error_sd, has_easiness):
    """Return the objective of a model with shifts, and its gradient in every parameter."""
    person_count, rater_count = score.shape
    z, shift, log_d, log_beta = np.split(x, np.cumsum([person_count, rater_count, rater_count]))
    d, beta = np.exp(log_d), np.exp(log_beta) if has_easiness else np.ones(person_count)
    weight, residual = np.outer(beta, d), score - shift - z[:, None]
    weighted_residual, information = weight * residual, weight.sum(axis=1)
    value = (np.log(weight) - weighted_residual * residual).sum() / 2
    value -= np.log(information).sum() / 2
    value += 4 * (log_d - error_sd**2 * d).sum() + 4 * (np.log(beta) - beta).sum()
    log_weight_gradient = (1 - weight / information[:, None] - weighted_residual * residual) / 2
    gradient = [weighted_residual.sum(axis=1), weighted_residual.sum(axis=0)]
    gradient.append(log_weight_gradient.sum(axis=0) + 4 - 4 * error_sd**2 * d)
    if has_easiness:
        gradient.append(log_weight_gradient.sum(axis=1) + 4 - 4 * beta)
    return -value, -np.concatenate(gradient)


def compute_profile_loss(x, score, error_sd, has_easiness):
    """Return the same with the consensus profiled out, by sums that require a complete panel."""
    person_count, rater_count = score.shape
    shift, log_d, log_beta = np.split(x, [rater_count, 2 * rater_count])
    d, beta = np.exp(log_d), np.exp(log_beta) if has_easiness else np.ones(person_count)
    corrected_score = score - shift
    residual = corrected_score - (corrected_score @ d / d.sum())[:, None]
    squares, prior_term = residual**2, 4 * error_sd**2 * d
    rater_squares, person_squares = d * (beta @ squares), beta * (squares @ d)
    value = (person_count / 2 + 4) * log_d.sum() - person_count / 2 * np.log(d.sum())
    value -= prior_term.sum()
    value += (rater_count / 2 + 3.5) * log_beta.sum() - 4 * beta.sum() - rater_squares.sum() / 2
    gradient = [d * (beta @ residual)]
    gradient.append((person_count * (1 - d / d.sum()) - rater_squares) / 2 + 4 - prior_term)
    if has_easiness:
        gradient.append((rater_count - 1 - person_squares) / 2 + 4 - 4 * beta)
    return -value, -np.concatenate(gradient)


PEER_LOSSES = {
    "L-BFGS-B": compute_joint_loss,
    "L-BFGS-B, consensus solved for": compute_profile_loss,
}


def estimate_competences(compute_loss, score, error_sd, has_easiness):
    """Start from least squares, with the priors' `error_sd` known. Compute no standard errors."""
    person_count, rater_count = score.shape
    locations = score.mean(axis=0) - score.mean()
    if compute_loss is compute_joint_loss:
        locations = np.append(score.mean(axis=1), locations)
    log_d = np.full(rater_count, -2 * np.log(error_sd))
    start = np.concatenate([locations, log_d, np.zeros(person_count if has_easiness else 0)])
    arguments, options = (score, error_sd, has_easiness), {"ftol": 1e-14}
    result = minimize(compute_loss, start, arguments, "L-BFGS-B", jac=True, options=options)
    return np.exp(result.x[len(locations) :][:rater_count])


def compare_with_scipy(seed):
    """Return the median seconds of five alternating runs of each program, on validated data."""
    rows = []
    for model in map(rs.model, ["CCT-Basic+", "CCT-IEMultip+"]):
        data = model.simulate(persons=2000, raters=100, seed=seed).data
        score = data["score"].to_numpy().reshape(2000, 100)
        arguments = score, model.stan_data(data)["error_sd"], bool(model.easiness)
        estimator = model.estimators["regularized"]()
        for peer, compute_loss in PEER_LOSSES.items():
            raterstan_times, peer_times = [], []
            for _ in range(5):
                result, seconds = time_call(estimator.maximize_likelihood, model.prepare(data))
                actual, peer_seconds = time_call(estimate_competences, compute_loss, *arguments)
                np.testing.assert_allclose(actual, result.estimates["competence"]["estimate"], 1e-3)
                raterstan_times.append(seconds)
                peer_times.append(peer_seconds)
            row = {"task": f"{model.name}, 100 raters by 2,000", "peer": peer}
            rows.append(
                row
                | {"raterstan_seconds": median(raterstan_times), "peer_seconds": median(peer_times)}
            )
    return rows
