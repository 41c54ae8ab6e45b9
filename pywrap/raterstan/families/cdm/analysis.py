"""The persons' posterior over the profiles, and what the Q-matrix and design leave unidentified."""

import numpy as np
import pandas as pd

from raterstan.core.fit_state import cache_in_state
from raterstan.families.cdm.data.items import ItemDesign
from raterstan.families.cdm.data.model_data import CDMData
from raterstan.families.cdm.likelihood.mixture import CDMState
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.concurrency import limit_blas_threads, map_adaptively
from raterstan.utils.formatting import format_list

MAX_DRAW_COUNT = 1000


@cache_in_state
@limit_blas_threads()
def compute_profile_probabilities(state: CDMState) -> FloatArray:
    """Return the (person, profile) posterior probabilities, averaged over the draws."""
    points = state.iterate_points(MAX_DRAW_COUNT)
    total = np.asarray(sum(map_adaptively(state.likelihood.compute_profile_posterior, points)))
    return total / total.sum(axis=1, keepdims=True)


def describe_attribute_identification(items: ItemDesign) -> list[str]:
    """Return, for each attribute, why the Q-matrix does not identify it; "" if it does."""
    q = items.q
    varies_within_class = pd.DataFrame(q.profiles).groupby(_find_equivalence(items)).nunique() > 1
    notes = []
    for index, is_identical in enumerate(_find_identical_attributes(items)):
        others = q.attributes[is_identical].drop(q.attributes[index])
        note = "unidentified in some profiles" if varies_within_class[index].any() else ""
        notes.append(f"indistinguishable from {format_list(others)}" if len(others) else note)
    return notes


def find_unidentified_profiles(items: ItemDesign) -> IntArray:
    """Return a mask of the profiles that are equivalent to another on every item, or become so
    when two attributes with identical Q-matrix columns exchange labels."""
    profiles, equivalence = items.q.profiles, _find_equivalence(items)
    differs = profiles[:, :, np.newaxis] > profiles[:, np.newaxis]
    is_exchangeable = (differs & _find_identical_attributes(items)).any(axis=(1, 2))
    return (np.bincount(equivalence)[equivalence] > 1) | is_exchangeable


def find_unreplicated_raters(data: CDMData) -> IntArray:
    """Return a mask of the raters none of whose scored responses has a second rating."""
    codes = data.ratings.codes
    response = factorize_codes(codes["person"], codes["item"])[1]
    return np.bincount(codes["rater"], np.bincount(response)[response] > 1) == 0


def _find_equivalence(items: ItemDesign) -> IntArray:
    """Return a code per profile, which is equal for profiles that no item distinguishes."""
    return np.unique(items.profile_class, axis=1, return_inverse=True)[1].ravel()


def _find_identical_attributes(items: ItemDesign) -> IntArray:
    """Return the (attribute, attribute) mask of identical Q-matrix columns."""
    columns = items.q.entries.T
    return (columns[:, np.newaxis] == columns).all(axis=2)
