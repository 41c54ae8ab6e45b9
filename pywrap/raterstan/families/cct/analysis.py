"""The one-culture check, and iota (Janson and Olsson, 2001) with the paper's weighted forms."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from raterstan.core.fit_state import cache_in_state
from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.likelihood import CCTState, compute_precisions, get_point_estimates
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.formatting import format_count, format_list

MIN_EIGENVALUE_RATIO = 3  # of the first eigenvalue to the second
MIN_SHARED_PERSONS = 8  # for a correlation between two raters
MAX_RATER_COUNT = 200  # those with the most ratings are analyzed


@cache_in_state
def analyze_culture(state: CCTState) -> CultureAnalysis:
    return CultureAnalysis(state.data.panel)


class CultureAnalysis:
    """The one-culture check: whether one factor explains the interrater correlations."""

    def __init__(self, panel: Panel) -> None:
        raters = np.sort(np.argsort(-panel.raters.rating_counts, kind="stable")[:MAX_RATER_COUNT])
        self._labels = panel.raters.labels[raters]
        self._shared_counts, self._correlations = _compute_correlations(panel, raters)
        # Each correlation divided by its standard error under independence
        self._z_scores = self._correlations * np.sqrt((self._shared_counts - 1).clip(min=0))
        included = np.flatnonzero(np.isfinite(self._correlations).sum(axis=0) >= 2)
        matrix = self._correlations[np.ix_(included, included)]
        # Both remain empty if the factor cannot be fitted. The eigenvalues descend.
        self.eigenvalues: FloatArray = np.empty(0)
        self.loadings: pd.Series = pd.Series([], dtype=float)
        if len(included) >= 3 and np.isfinite(matrix).mean() >= 0.5:
            self.eigenvalues, loadings = _fit_one_factor(matrix)
            self.loadings = pd.Series(loadings, self._labels[included])

    @property
    def is_unidimensional(self) -> bool | None:
        """The outcome of the check; None if it is inconclusive."""
        if self.failure_reason:
            return False
        if not len(self.eigenvalues) or self._is_chance_level:
            return None
        return True if self.eigenvalues[0] >= MIN_EIGENVALUE_RATIO * self.eigenvalues[1] else None

    @property
    def is_misfit(self) -> bool:
        """Whether the correlations contradict one common factor, or show none."""
        return bool(self.failure_reason) or self._is_chance_level

    def format_verdict(self) -> str:
        evidence = []
        if len(self.eigenvalues):
            evidence.append("eigenvalues {:z.2f} and {:z.2f}".format(*self.eigenvalues))
        if self.failure_reason:
            return (
                "The raters FAIL the one-culture check "
                f"({'; '.join([*evidence, self.failure_reason])}). They do not share one "
                "standard, so a single consensus misrepresents them. Look for subgroups in the "
                "interrater correlations, and fit each subgroup separately."
            )
        if self._is_chance_level:
            return (
                "The interrater correlations do not exceed chance, so there is no evidence of a "
                "common standard. The consensus may reflect only random error."
            )
        if self.is_unidimensional:
            return f"The raters pass the one-culture check ({evidence[0]})."
        if evidence:
            return f"The one-culture check is inconclusive with so few persons ({evidence[0]})."
        return (
            "The one-culture check is unavailable: it requires at least 3 raters, most pairs of "
            f"whom share at least {MIN_SHARED_PERSONS} persons."
        )

    def find_duplicate_raters(self, category_count: int) -> list[str]:
        """Name the perfectly correlated pairs that share too many persons for that to be chance,
        on a scale with `category_count` distinct scores."""
        has_overlap = self._shared_counts >= (MIN_SHARED_PERSONS if category_count > 12 else 100)
        return self._name_pairs((self._correlations > 1 - 1e-9) & has_overlap)

    @cached_property
    def _is_chance_level(self) -> bool:
        """Whether the correlations are consistent with independent raters."""
        z = self._z_scores[np.triu(np.isfinite(self._z_scores))]
        if not len(z):
            return False
        is_mean_positive = z.sum() / np.sqrt(len(z)) > 2.33
        return bool(not is_mean_positive and chdtrc(len(z), z @ z) > 0.001)

    @property
    def _has_second_factor(self) -> bool:
        """Whether the second eigenvalue clearly exceeds the largest that sampling error gives."""
        shared_counts = self._shared_counts[np.isfinite(self._correlations)]
        aspect_ratio = len(self.loadings) * np.mean(1 / shared_counts)  # raters to persons
        uniqueness = np.sqrt(np.mean((1 - self.loadings**2) ** 2))
        threshold = 1.25 * uniqueness * (2 * np.sqrt(aspect_ratio) + aspect_ratio)
        return bool(self.eigenvalues[1] > threshold)

    @cached_property
    def failure_reason(self) -> str | None:
        if not len(self.eigenvalues):
            pairs = self._name_pairs(self._z_scores < -3.3)
            return f"negative correlation between {format_list(pairs)}" if pairs else None
        first, second, third = self.eigenvalues[:3]
        if self._has_second_factor and first < MIN_EIGENVALUE_RATIO * second:
            return f"the first should be at least {MIN_EIGENVALUE_RATIO} times the second"
        if self._has_second_factor and second > max(1, MIN_EIGENVALUE_RATIO * third):
            return f"the second exceeds both 1 and {MIN_EIGENVALUE_RATIO} times the third"
        person_counts = pd.Series(np.diag(self._shared_counts), self._labels)
        z = self.loadings * np.sqrt(person_counts[self.loadings.index])
        if len(labels := z.index[z < -3]) and not self._is_chance_level:
            subject = format_count(len(labels), "rater loads", "raters load")
            return f"{subject} negatively on the common factor: {format_list(labels)}"
        return None

    def _name_pairs(self, mask: IntArray) -> list[str]:
        labels = self._labels
        return [f"{labels[i]} and {labels[j]}" for i, j in np.argwhere(np.triu(mask)).tolist()]


def _compute_correlations(panel: Panel, raters: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the number of persons that each pair of `raters` shares, and their correlation:
    NaN if they share too few persons, or one has no variance."""
    z = (panel.score - panel.score.mean()) / panel.score.std()
    indicator, score, square = (panel.build_matrix(z**power)[:, raters] for power in range(3))

    def sum_products(left: Any, right: Any) -> FloatArray:
        return sparse.csr_array(left.T @ right).toarray()

    count, total = sum_products(indicator, indicator), sum_products(score, indicator)
    # Both are multiplied by the squared count.
    covariance = count * sum_products(score, score) - total * total.T
    variance = count * sum_products(square, indicator) - total**2
    variance[(variance < 1e-9 * count**2) | (count < MIN_SHARED_PERSONS)] = np.nan
    correlations = covariance / np.sqrt(variance * variance.T)
    np.fill_diagonal(correlations, np.nan)
    return count, correlations


def _fit_one_factor(correlations: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues and loadings of a minimum residual factor analysis, in which the
    factor imputes the diagonal and any other missing correlations."""
    is_observed = np.isfinite(correlations)
    imputed = np.where(is_observed, correlations, np.nanmean(np.abs(correlations)))
    for _ in range(100):
        eigenvalues, vectors = np.linalg.eigh(imputed)
        loadings = (vectors[:, -1] * np.sqrt(abs(eigenvalues[-1]))).clip(-1, 1)
        previous = imputed
        imputed = np.where(is_observed, correlations, np.outer(loadings, loadings))
        if np.abs(imputed - previous).max() < 1e-6:
            break
    return eigenvalues[::-1], loadings if loadings.sum() >= 0 else -loadings


def compute_agreement(state: CCTState) -> pd.Series:
    """Return iota, then its forms with cumulative adjustments for the model's parameters."""
    panel, spec, point = state.data.panel, state.data.spec, get_point_estimates(state)
    competence = point["competence"]
    if spec.easiness == "additive":  # only the sum is identified
        competence = competence + point["easiness"].mean()
    score, weight, squared_scale = panel.score, panel.raters.broadcast(competence), np.ones(1)
    values = {
        "iota": _compute_iota(panel, score, np.ones(len(panel))),
        "iota_competence": _compute_iota(panel, score, weight),
    }
    if "shift" in point:
        score = score - panel.raters.broadcast(point["shift"])
    if "scale" in point:
        scale = panel.raters.broadcast(np.where(point["scale"] == 0, 1e-9, point["scale"]))
        score, squared_scale = score / scale, scale**2
    if spec.bias:
        values["iota_bias"] = _compute_iota(panel, score, weight * squared_scale)
    if spec.easiness:
        weight = compute_precisions(panel, point, spec.easiness)
        values["iota_easiness"] = _compute_iota(panel, score, weight * squared_scale)
    return pd.Series(values, name="agreement").rename_axis("measure")


def _compute_iota(panel: Panel, score: FloatArray, weight: FloatArray) -> float:
    """Return 1 minus the ratio of two raters' mean squared difference on the same person to that
    on any two persons. The sums over pairs follow from each person's and each rater's moments."""
    centered_score = score - np.average(score, weights=weight)
    moments = [weight, weight * centered_score, weight * centered_score**2]
    observed = _sum_pairs(*map(panel.persons.sum_terms, moments)) - [0, weight @ weight]
    expected = _sum_pairs(*(moment.sum(keepdims=True) for moment in moments))
    expected -= _sum_pairs(*map(panel.raters.sum_terms, moments))
    return float(1 - (observed[0] / observed[1]) / (expected[0] / expected[1]))


def _sum_pairs(weight: FloatArray, total: FloatArray, sum_of_squares: FloatArray) -> FloatArray:
    """Return half the weighted squared differences of all ordered pairs within groups that have
    these moments, and the total weight of those pairs."""
    return np.array([np.sum(weight * sum_of_squares - total**2), np.sum(weight**2)])
