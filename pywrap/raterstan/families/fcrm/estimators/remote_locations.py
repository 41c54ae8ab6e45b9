"""Detection of ideal-point fits whose statements lie outside the range of the persons.

There the odds are monotonic in the trait, as in a dominance process. A trait's latitude then trades
off against its locations along a ridge, which the chains traverse very slowly.
"""

import numpy as np

from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.likelihood import get_trait_sd
from raterstan.utils.arrays import IntArray, ParameterValues

MIN_REMOTE_DISTANCE = 1.5  # trait SDs from the mean
MIN_REMOTE_PROPORTION = 0.75  # of the statements


def has_remote_locations(data: FCRMData, point: ParameterValues) -> bool:
    if data.spec.is_dominance:
        return False
    return bool(find_remote_items(data, point).mean() >= MIN_REMOTE_PROPORTION)


def find_remote_items(data: FCRMData, point: ParameterValues) -> IntArray:
    item_sd = get_trait_sd(point)[data.statements.trait]
    return np.abs(point["location"]) > MIN_REMOTE_DISTANCE * item_sd
