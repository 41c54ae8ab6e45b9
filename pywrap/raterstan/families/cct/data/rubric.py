"""Combining a rubric's attributes into one score."""

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from raterstan.utils.arrays import FloatArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count

MAX_CATEGORY_COUNT = 30  # per attribute, for correspondence analysis
# Correlations of the first dimension with the sum score, below which it is rejected or flagged
MIN_CORRELATION, LOW_CORRELATION = 0.5, 0.9


class Rubric:
    """The scoring rule `method`, "sum" or "mca", fitted to a (rating, attribute) array."""

    def __init__(self, items: pd.Index, scores: FloatArray, method: str) -> None:
        self.items, self.scores = items, scores
        self._category_weights: list[pd.Series] | None = None  # by attribute and score, for "mca"
        attribute_count = format_count(len(items), "attribute")
        if method == "sum":
            self.note = f"Each score is the sum of {attribute_count}."
            return
        self._category_weights, correlation = _fit_correspondence_analysis(scores)
        self.note = (
            "Each score is the first dimension of a multiple correspondence analysis of "
            f"{attribute_count}, rescaled to the mean and SD of the sum score, with which it "
            f"correlates {correlation:.4f}."
        )
        if correlation < LOW_CORRELATION:
            self.note += (
                f" A correlation below {LOW_CORRELATION} suggests that rare categories dominate "
                "the dimension. Prefer attributes='sum'."
            )

    def compute_totals(self, scores: FloatArray) -> FloatArray:
        """Return one score for each row of the (rating, attribute) array `scores`."""
        if self._category_weights is None:
            return scores.sum(axis=1)
        attributes = zip(self._category_weights, scores.T, strict=True)
        terms = np.array([weights.reindex(column) for weights, column in attributes])
        if np.isnan(terms).any():
            item, rating = np.argwhere(np.isnan(terms))[0].tolist()
            raise DataError(
                f"The fit's correspondence analysis has no weight for the score "
                f"{scores[rating, item]:g} on {self.items[item]}, which did not occur in the "
                "fitted data. Fit the old and new data together."
            )
        return terms.sum(axis=0)


def _fit_correspondence_analysis(scores: FloatArray) -> tuple[list[pd.Series], float]:
    """Return the category weights of the first dimension, and its correlation with the sum score.

    A rating's weights add up to its coordinate, rescaled to the mean and SD of the sum score.
    """
    (rating_count, attribute_count), total = scores.shape, scores.sum(axis=1)
    categories, codes = zip(*(np.unique(x, return_inverse=True) for x in scores.T), strict=True)
    sizes = np.array(list(map(len, categories)))
    if attribute_count < 2 or not np.ptp(total) or sizes.max() > MAX_CATEGORY_COUNT:
        raise DataError(
            "Correspondence analysis requires at least 2 attributes whose sum varies, each with "
            f"at most {MAX_CATEGORY_COUNT} distinct scores; the data have "
            f"{format_count(attribute_count, 'attribute')} with up to "
            f"{format_count(int(sizes.max()), 'distinct score')}. Use attributes='sum'."
        )
    ones, rows = np.ones(rating_count), np.arange(rating_count)
    indicator = sparse.hstack([sparse.csr_array((ones, (rows, code))) for code in codes], "csr")
    burt_matrix = (indicator.T @ indicator).toarray()
    root_counts = np.sqrt(burt_matrix.diagonal())
    root_products = np.outer(root_counts, root_counts)
    eigenvalues, vectors = linalg.eigh(burt_matrix / root_products - root_products / rating_count)

    # Projecting the sum score on the leading eigenspace fixes the sign, and resolves any tie.
    leading_vectors = vectors[:, eigenvalues > (1 - 1e-9) * eigenvalues[-1]]
    centered_categories = np.concatenate(categories) - scores.mean(axis=0).repeat(sizes)
    projection = leading_vectors @ (leading_vectors.T @ (root_counts * centered_categories))
    correlation = np.sqrt(eigenvalues[-1] * (projection @ projection) / rating_count) / total.std()
    if not correlation > MIN_CORRELATION:
        raise DataError(
            f"The first dimension of the correspondence analysis correlates {correlation:.2f} with "
            f"the sum score; more than {MIN_CORRELATION} is required for it to order the ratings "
            "from low to high. Use attributes='sum'."
        )
    weights = projection / root_counts / correlation + total.mean() / attribute_count
    weights_by_attribute = np.split(weights, sizes.cumsum()[:-1])
    return list(map(pd.Series, weights_by_attribute, categories, strict=True)), correlation
