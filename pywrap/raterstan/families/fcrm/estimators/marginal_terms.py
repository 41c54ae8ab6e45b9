"""Each response process's log odds at the quadrature nodes, with their derivatives.

An option's log odds are `option_term[option] + distance_term[distance, node]`; `PickCounts` defines
options and distances. `theta` is the trait minus the task difficulty, by distance and node. Arrays
with one column per node are single precision.
"""

import numpy as np

from raterstan.families.fcrm.data.entry_indices import EntryIndices
from raterstan.families.fcrm.estimators.pick_counts import PickCounts
from raterstan.families.fcrm.likelihood import compute_log_psi
from raterstan.utils.arrays import FloatArray, ParameterValues

MAX_LOG_ODDS = 35  # each term is clipped near this, so that odds fit in single precision


class IdealPointTerms:
    """`distance` and `latitude` are the arguments of psi, so they include the discrimination."""

    def __init__(
        self, indices: EntryIndices, picks: PickCounts, point: ParameterValues, theta: FloatArray
    ) -> None:
        self.indices, self.picks = indices, picks
        alpha = point.get("discrimination", np.ones(len(indices.item_trait)))
        alpha = alpha[indices.item_discrimination]
        self.alpha = alpha[picks.distance_item, None].astype(np.float32)
        distance = (theta - point["location"][picks.distance_item, None]).astype(np.float32)
        self.distance = (self.alpha * distance).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        latitude = (alpha * point["latitude"][indices.item_trait])[picks.option_item]
        latitude *= np.exp(point.get("leniency", np.zeros(1)).clip(-10, 10))[picks.option_rater]
        self.latitude = np.minimum(latitude, MAX_LOG_ODDS)
        self.option_term = compute_log_psi(self.latitude)
        self.distance_term = -compute_log_psi(self.distance)

    def backpropagate(
        self, option_term_gradient: FloatArray, distance_term_gradient: FloatArray
    ) -> tuple[ParameterValues, FloatArray]:
        """Return the gradients of the parameters (the logs of positive ones) and of `theta`."""
        picks, item_trait = self.picks, self.indices.item_trait
        distance_gradient = -distance_term_gradient * _differentiate_log_psi(self.distance)
        latitude_gradient = option_term_gradient * _differentiate_log_psi(self.latitude)
        log_latitude_gradient = latitude_gradient * self.latitude
        log_alpha_gradient = np.bincount(picks.option_item, log_latitude_gradient, len(item_trait))
        log_distance_gradient = (distance_gradient * self.distance).sum(axis=1)
        log_alpha_gradient += np.bincount(picks.distance_item, log_distance_gradient)
        theta_gradient = distance_gradient * self.alpha
        gradient = {
            "location": -np.bincount(picks.distance_item, theta_gradient.sum(axis=1)),
            "discrimination": np.bincount(self.indices.item_discrimination, log_alpha_gradient),
            "latitude": np.bincount(item_trait[picks.option_item], log_latitude_gradient),
            "leniency": np.bincount(picks.option_rater, log_latitude_gradient),
        }
        return gradient, theta_gradient


class DominanceTerms:
    def __init__(self, picks: PickCounts, point: ParameterValues, theta: FloatArray) -> None:
        self.picks, self.theta = picks, theta.astype(np.float32)
        self.loading = point["loading"][picks.distance_item, None].astype(np.float32)
        self.option_term = point["intercept"][picks.option_item].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        self.distance_term = (self.loading * self.theta).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)

    def backpropagate(
        self, option_term_gradient: FloatArray, distance_term_gradient: FloatArray
    ) -> tuple[ParameterValues, FloatArray]:
        """Return the gradients of the parameters and of `theta`."""
        loading_gradient = (distance_term_gradient * self.theta).sum(axis=1)
        gradient = {
            "loading": np.bincount(self.picks.distance_item, loading_gradient),
            "intercept": np.bincount(self.picks.option_item, option_term_gradient),
        }
        return gradient, distance_term_gradient * self.loading


def _differentiate_log_psi(t: FloatArray) -> FloatArray:
    decay = np.exp(-np.abs(t))
    return np.sign(t) * (np.abs(t) < MAX_LOG_ODDS) * (1 - decay**2) / (1 + decay * (decay - 1))
