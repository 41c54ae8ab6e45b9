"""Residuals and interaction terms for the fits that integrate over abilities: MML and MCMC."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from raterstan.families.mfrm.data.design import compute_moments
from raterstan.families.mfrm.data.model_data import Grouping
from raterstan.families.mfrm.likelihood.calibration import (
    RaschCalibration,
    TermEstimates,
    solve_group_offsets,
)
from raterstan.families.mfrm.likelihood.conditional import ConditionalDistribution
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    build_count_matrix,
    compute_gram_matrix,
    factorize_codes,
    softmax,
)

MIN_VARIANCE = 1e-9  # with less, the person's total determines the rating
MIN_RESIDUAL_SHARE = 0.2  # of a term's variance that its main effects leave
MAX_LEVERAGE = 0.5
POSTERIOR_NODE_COUNT = 5


@dataclass(frozen=True, eq=False)
class ConditionalCalibration(RaschCalibration):
    """`probabilities` are conditional on each person's total, unless the person is anchored.

    With rater slopes the total is not quite sufficient, and the ability's estimate has a
    second-order effect on them.
    """

    @cached_property
    def is_anchored(self) -> IntArray:
        """By person."""
        return ~np.isnan(self.problem.anchored_abilities)

    @cached_property
    def _unconditional_probabilities(self) -> FloatArray:
        return softmax(self.compute_logits())

    @cached_property
    def distribution(self) -> ConditionalDistribution:
        probabilities = self._unconditional_probabilities
        return ConditionalDistribution(self.design, probabilities, self.is_anchored)

    @cached_property
    def probabilities(self) -> FloatArray:
        return self.distribution.compute_marginals()

    @cached_property
    def has_residual(self) -> IntArray:
        return self.is_used & (self.moments.variance > MIN_VARIANCE)

    @cached_property
    def is_testable(self) -> IntArray:
        elements = slice(self.design.element_count)
        is_extreme = (self.extreme_sign != 0) & (self.design.sign < 0)
        min_count = 2 - self.problem.constraints.is_fixed[elements]
        return (self.design.sum_by_element(self.has_residual) >= min_count) & ~is_extreme

    @cached_property
    def weight(self) -> FloatArray:
        """Each rating's variance, without the reduction that conditioning causes.

        To a normal approximation, one person's ratings have the conditional covariance matrix
        `diag(weight) - outer(weight, weight) / sum(weight)`.
        """
        variance = compute_moments(self._unconditional_probabilities).variance
        share = variance / np.bincount(self.design.person, variance)[self.design.person]
        share *= ~self.is_anchored[self.design.person]
        return self.has_residual * self.moments.variance / np.maximum(1 - share, 1e-6)

    @cached_property
    def person_weight(self) -> FloatArray:
        """Each person's sum of `weight`; infinite if nothing is conditioned on."""
        total = np.bincount(self.design.person, self.weight, self.design.person_count)
        return np.where(self.is_anchored | (total == 0), np.inf, total)

    @cached_property
    def residual_variance(self) -> FloatArray:
        """Each estimated severity takes a share of its rater's residual variance: its leverage.
        With 0/1 scores the fitted variances already fall by as much."""
        rater, variance = self.get_codes("rater"), self.moments.variance
        error = np.nan_to_num(self.se[self.problem.spans["rater"]])[rater]
        leverage = self.weight * np.minimum(error**2, 1 / np.bincount(rater, variance)[rater])
        return variance * (1 - np.minimum(leverage, MAX_LEVERAGE) * (self.design.max_step > 1))

    def compute_variance_inflation(self, facet: str) -> FloatArray:
        """Two of a person's n residuals correlate by about -1 / (n - 1)."""
        person = self.design.person
        pair = factorize_codes(self.design.person, self.get_codes(facet))[1]
        other_count = np.maximum(np.bincount(person)[person] - 1, 1)
        return 1 + (np.bincount(pair)[pair] - 1) / other_count**2 * ~self.is_anchored[person]

    def iterate_ability_nodes(self) -> Iterator[tuple[float, FloatArray]]:
        nodes, weights = hermegauss(POSTERIOR_NODE_COUNT)
        sd = np.nan_to_num(self.se[self.design.person]) * self.slope
        logits, steps = self.compute_logits(), self.design.get_steps(2)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            yield weight, softmax(logits + steps * (node * sd))

    def estimate_terms(
        self, groupings: list[Grouping], is_included: IntArray, adjustment: float
    ) -> TermEstimates:
        """The estimates use within-person comparisons alone, so a group's level of ability is not
        read as bias. A term without any such comparison is NaN."""
        keys, term = factorize_codes(*(grouping.code[is_included] for grouping in groupings))
        person, weight = self.design.person[is_included], self.weight[is_included]
        slope = self.slope[is_included]
        efficiency, coupling = self._compute_efficiency(is_included, term, keys[0])
        with np.errstate(divide="ignore"):
            logits = np.log(self.probabilities[:, is_included])
        size, information = solve_group_offsets(
            logits, self.design.step[is_included], term, adjustment, slope, coupling
        )
        shifted = logits + self.design.get_steps(2) * (slope * coupling * size[term])

        # The covariance of the terms' residual sums, and the part that the main effects absorb
        loadings = slope * weight / np.sqrt(self.person_weight[person])
        shape = self.design.person_count, len(keys[0])
        shared = compute_gram_matrix(build_count_matrix(person, term, loadings, shape))
        total = np.bincount(term, slope**2 * weight)
        variance = total - shared.diagonal()
        is_estimable = variance > 1e-6 * np.maximum(total, 1)
        inverse = is_estimable / np.where(is_estimable, variance, 1)
        absorbed = sum(
            self._compute_absorbed_variance(grouping, key, total, shared)
            for grouping, key in zip(groupings, keys, strict=True)
        )
        residual_share = np.maximum(1 - absorbed * inverse, MIN_RESIDUAL_SHARE)

        # Terms that share persons are correlated, which Satterthwaite's scaling allows for.
        off_diagonal = inverse @ shared**2 @ inverse - np.square(shared.diagonal() * inverse).sum()
        scale = 1 + off_diagonal / max(is_estimable.sum(), 1)
        residual_sum = np.bincount(term, slope * self.residual[is_included])
        null_information = np.bincount(term, slope**2 * efficiency * weight)
        information = np.where(is_estimable, information, np.nan)
        return TermEstimates(
            keys,
            term,
            size=np.where(is_estimable, size, np.nan),
            se=np.sqrt(residual_share * variance / (information * null_information)),
            contrast_se=information**-0.5,
            fitted=compute_moments(softmax(shifted)),
            chi_square=float(residual_sum**2 @ inverse / scale),
            df=float(residual_share @ is_estimable / scale),
        )

    def _compute_efficiency(
        self, is_included: IntArray, term: IntArray, term_element: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return, for each included rating, the share of its weight that informs its term, and the
        shift in its conditional log odds per logit of that term.

        The persons' totals absorb part of a term. The element's other terms restore some of that,
        since they deviate from the same measure in the opposite direction.
        """
        person, weight = self.design.person[is_included], self.weight[is_included]

        def compute_person_share(code: IntArray, values: FloatArray) -> FloatArray:
            pair = factorize_codes(person, code)[1]
            return np.bincount(pair, values)[pair] / self.person_weight[person]

        term_share, element = compute_person_share(term, weight), term_element[term]
        other_term_count = np.maximum(np.bincount(term_element)[element] - 1, 1)
        other_term_share = compute_person_share(element, weight) - term_share
        efficiency = 1 - term_share + other_term_share / other_term_count
        efficiency *= (efficiency > 1e-6) & (weight > 0)
        mean_weight = compute_person_share(term, weight**2) / np.maximum(term_share, 1e-300)
        variance_share = np.maximum(1 - mean_weight / self.person_weight[person], 1e-6)
        return efficiency, efficiency / variance_share

    def _compute_absorbed_variance(
        self, grouping: Grouping, key: IntArray, total: FloatArray, shared: Any
    ) -> FloatArray:
        """Return the variance of each term's residual sum that the estimated measure of its label,
        `key`, absorbs. The sums have the covariance matrix `diag(total) - shared`."""
        facet, count = str(grouping.labels.name), len(grouping.labels)
        if facet == "person" or self.problem.ratings.labels.get(facet) is not grouping.labels:
            return np.zeros(len(key))
        margin = build_count_matrix(np.arange(len(key)), key, 1, (len(key), count))
        covariance = total - np.asarray(margin.multiply(shared @ margin).sum(axis=1))
        margin_variance = np.maximum(np.bincount(key, covariance)[key], 1e-9)
        # The SE of a measure against the other measures, and not against the mean of all
        error = np.nan_to_num(self.se[self.problem.spans[facet]]) * count / max(count - 1, 1)
        return covariance**2 * np.minimum(error[key] ** 2, 1 / margin_variance)
