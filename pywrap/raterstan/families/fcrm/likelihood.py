"""The odds of a statement, under an ideal-point or a dominance process.

The ideal-point odds are Equations 4 to 9 of Hung and Huang (2022).
"""

import numpy as np

from raterstan.core.fit_state import FitState
from raterstan.families.common.rankings import RankingLikelihood
from raterstan.families.fcrm.data.entry_indices import EntryIndices
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.utils.arrays import FloatArray, ParameterValues

type FCRMState = FitState[FCRMData, FCRMLikelihood]


class FCRMLikelihood(RankingLikelihood[FCRMData]):
    @property
    def description(self) -> str:
        is_random = self.data.spec.leniency == "random"
        suffix = " and the rater's leniency towards that person" if is_random else ""
        return f"each ranking, given the person's traits{suffix}"

    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        return compute_log_odds(self.data.indices, point)


def compute_log_odds(indices: EntryIndices, point: ParameterValues) -> FloatArray:
    """Return each entry's log odds. A parameter that `point` lacks has no effect.

    The parameters may have an additional trailing axis, which the result then also has.
    """
    # take() is twice as fast as indexing.
    item, trait = indices.distance_item, point["trait"]
    distance = trait.reshape(-1, *trait.shape[2:]).take(indices.distance_theta, axis=0)
    if "task_difficulty" in point:
        distance -= point["task_difficulty"][indices.distance_task]
    if "loading" in point:
        distance *= point["loading"].take(item, axis=0)
        distance += point["intercept"].take(item, axis=0)
        return distance.take(indices.entry_distance, axis=0)
    distance -= point["location"].take(item, axis=0)
    alpha = point.get("discrimination", np.ones_like(point["location"]))
    alpha = alpha[indices.item_discrimination]
    latitude = (alpha * point["latitude"][indices.item_trait])[indices.latitude_item]
    if "leniency" in point:
        leniency = point.get("pair_leniency", point["leniency"])
        latitude = latitude * np.exp(leniency[indices.latitude_leniency])
    denominator = compute_log_psi(alpha.take(item, axis=0) * distance)
    numerator = compute_log_psi(latitude).take(indices.entry_latitude, axis=0)
    return numerator - denominator.take(indices.entry_distance, axis=0)


def compute_log_psi(t: FloatArray) -> FloatArray:
    """Return log(2 cosh(t) - 1), without overflow."""
    magnitude = np.abs(t)
    decay = np.exp(-np.minimum(magnitude, 40))  # beyond 40, it is below the rounding error
    return magnitude + np.log(1 + decay * (decay - 1))


def get_trait_sd(point: ParameterValues) -> FloatArray:
    """Return the traits' population SDs, which are 1 unless they are parameters."""
    return point["trait_sd"] if "trait_sd" in point else np.ones(len(point["correlation"]))
