"""The distribution of the consensus, conditional on all other parameters."""

from collections.abc import Iterable

import numpy as np

from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.likelihood import compute_expected_scores, compute_precisions
from raterstan.families.cct.spec import Easiness
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues

MIN_INFORMATIVE_SCALE = 0.4


class ConditionalConsensus:
    """The posterior `mean` and `variance` of each person's consensus at `point`. The mean equals
    `ml_estimate` unless `point` has a population distribution.

    `fixed_values` holds any fixed consensus, with NaN for the free elements.
    """

    def __init__(
        self,
        panel: Panel,
        point: ParameterValues,
        form: Easiness,
        fixed_values: FloatArray | None = None,
    ) -> None:
        self.panel, self.form, score = panel, form, panel.score
        # By rating: the precision, times the scale, and times the squared scale
        self.precision = compute_precisions(panel, point, form)
        self.score_weight = self.rating_information = self.precision
        if "shift" in point:
            score = score - panel.raters.broadcast(point["shift"])
        if "scale" in point:
            scale = panel.raters.broadcast(point["scale"])
            self.score_weight = self.precision * scale
            self.rating_information = self.score_weight * scale
        # By person
        self.information = panel.persons.sum_terms(self.rating_information)
        weighted_sum = panel.persons.sum_terms(self.score_weight * score)
        self.mean = self.ml_estimate = weighted_sum / self.information
        self.variance = 1 / self.information
        if "consensus_sd" in point:
            prior_precision = point["consensus_sd"] ** -2
            self.variance = 1 / (self.information + prior_precision)
            self.mean = (weighted_sum + prior_precision * point["consensus_mean"]) * self.variance
        if fixed_values is not None:
            is_free = np.isnan(fixed_values)
            self.mean = self.ml_estimate = np.where(is_free, self.ml_estimate, fixed_values)
            self.variance = self.variance * is_free
        expected = compute_expected_scores(panel, point | {"consensus": self.mean})
        self.residual = panel.score - expected

    def compute_regressor(self, name: str) -> FloatArray:
        """Return the derivative of each person's expected score in the bias parameter `name`."""
        return self.mean if name == "scale" else np.ones(len(self.mean))

    def compute_bias_gradient(self, names: Iterable[str]) -> ParameterValues:
        """Return the gradient of the log likelihood in the bias parameters `names`."""
        weighted_residuals = self.panel.build_matrix(self.precision * self.residual)
        return {name: self.compute_regressor(name) @ weighted_residuals for name in names}

    def compute_leverages(self) -> FloatArray:
        """Return each rating's share of its person's consensus."""
        return self.rating_information * self.panel.persons.broadcast(self.variance)

    def compute_rater_weights(self) -> FloatArray:
        """Return each rater's mean share of the information on persons with several raters."""
        persons, raters = self.panel.persons, self.panel.raters
        is_shared = persons.broadcast(persons.rating_counts > 1)
        share = self.rating_information / persons.broadcast(self.information)
        return raters.sum_terms(share * is_shared) / raters.sum_terms(is_shared).clip(min=1)

    def find_low_information_persons(self) -> IntArray:
        """Return the mask of persons whose raters' scales are near 0. Dividing by such scales
        magnifies the error of `ml_estimate`."""
        total_precision = self.panel.persons.sum_terms(self.precision)
        return self.information < MIN_INFORMATIVE_SCALE**2 * total_precision
