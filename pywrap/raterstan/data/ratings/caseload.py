"""The regressors that protect facet measures from non-random assignment of persons.

If a rater's caseload has above-average ability, a model with one population attributes the higher
scores to leniency. Regressing the persons' latent level on the share of their ratings that each
rater gave (Mundlak's device) absorbs the difference, so severities are estimated from within-person
comparisons.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from raterstan.data.ratings.table import Ratings
from raterstan.utils.arrays import IntArray, build_count_matrix, build_sparse_data


def compute_shares(ratings: Ratings, facets: Collection[str]) -> csr_array[Any]:
    """Return the (person, element) matrix of the share of a person's ratings that has an element.

    The columns cover all facets but the persons, in order. A column is zero if its facet is not in
    `facets`, or if its share is the same for all persons.
    """
    person, person_count = ratings.codes["person"], len(ratings.labels["person"])
    rating_count = np.bincount(person, minlength=person_count)
    blocks = []
    for facet, labels in list(ratings.labels.items())[1:]:
        shares = build_count_matrix(person, ratings.codes[facet], 1, (person_count, len(labels)))
        shares.data /= rating_count.repeat(np.diff(shares.indptr))
        mean = shares.sum(axis=0) / np.count_nonzero(rating_count)
        variance = (shares**2).sum(axis=0) / np.count_nonzero(rating_count) - mean**2
        shares.data *= ((variance > 1e-9 * mean**2) & (facet in facets))[shares.indices]
        shares.eliminate_zeros()
        blocks.append(shares)
    return csr_array(sparse.hstack(blocks, format="csr"))


def select_regressors(shares: csr_array[Any]) -> tuple[csr_array[Any], IntArray]:
    """Return the nonzero columns of `shares`, and their indices."""
    columns = np.flatnonzero(shares.sum(axis=0))
    return shares[:, columns], columns


def build_caseload_data(regressors: csr_array[Any], prior_sd: float) -> dict[str, object]:
    """Return the Stan data that `caseload_data.stan` declares."""
    return {
        "A": regressors.shape[1],
        **build_sparse_data("shares", regressors),
        "caseload_sd": prior_sd,
    }
