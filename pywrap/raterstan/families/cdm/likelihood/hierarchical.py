"""The hierarchical rater model: ratings are noisy indicators of a latent ideal score."""

import numpy as np

from raterstan.families.cdm.data.model_data import CDMData
from raterstan.families.cdm.likelihood.response_model import ResponseModel
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    ParameterValues,
    build_count_matrix,
    build_indicator_matrix,
    draw_categories,
    factorize_codes,
    factorize_rows,
    log_sum_exp,
    softmax,
)


class HierarchicalResponseModel(ResponseModel):
    """A rater scale is a rater and a number of steps. A pattern is the set of ratings of one
    response, which may be empty. A case is a pattern and a class of its item. Each distinct
    pattern and case is evaluated once."""

    def __init__(self, data: CDMData) -> None:
        super().__init__(data)
        items, item_count = self.items, len(self.items)
        self.category_count = len(items.scales.scores)
        (self.scale_rater, self.scale_step_count), self.rater_scale = factorize_codes(
            data.ratings.codes["rater"], items.scales.step_count[self.item]
        )
        column = self.rater_scale * self.category_count + self.category
        shape = self.person_count * item_count, len(self.scale_rater) * self.category_count
        self.patterns, self.response_pattern = factorize_rows(
            build_count_matrix(self.response, column, 1, shape)
        )
        # A group is a pattern and an item. Its cases are consecutive, one per class of the item.
        (group_pattern, group_item), response_group = factorize_codes(
            self.response_pattern, np.tile(range(item_count), self.person_count)
        )
        item_classes = build_indicator_matrix(items.class_item, item_count)
        case_group, self.case_class = item_classes[group_item].nonzero()
        self.case_pattern = group_pattern[case_group]
        first_case = np.searchsorted(case_group, response_group).reshape(-1, item_count)
        class_offset = np.arange(len(items.class_item)) - items.profile_class[items.class_item, 0]
        self.person_case = first_case[:, items.class_item] + class_offset  # (person, class)

    def compute_log_likelihood(self, point: ParameterValues) -> FloatArray:
        log_joint = self._compute_log_pattern_likelihood(point).take(self.case_pattern, axis=1)
        log_joint += self._compute_log_ideal_prior(point).take(self.case_class, axis=1)
        return log_sum_exp(log_joint, axis=0)[self.person_case] @ self.items.class_membership

    def draw_probabilities(
        self, point: ParameterValues, profile: IntArray, rng: np.random.Generator, is_prior: bool
    ) -> FloatArray:
        logits = self._compute_log_ideal_prior(point).take(self.get_response_classes(profile), 1)
        if not is_prior:
            logits += self._compute_log_pattern_likelihood(point).take(self.response_pattern, 1)
        ideal_score = draw_categories(softmax(logits).T, rng)[self.response]
        return np.exp(self._compute_log_emission(point))[self.rater_scale, :, ideal_score].T

    def compute_fair_probabilities(self, point: ParameterValues, profile: IntArray) -> FloatArray:
        return softmax(self.compute_rating_logits(point, profile))

    def _compute_log_emission(self, point: ParameterValues) -> FloatArray:
        """Return the (rater scale, category, ideal score) log probabilities of a rating."""
        severity, variability = (
            point[name][self.scale_rater].reshape(-1, 1, 1) for name in ["severity", "variability"]
        )
        ideal_score = np.arange(self.category_count)
        category = ideal_score[:, np.newaxis]
        logits = -0.5 * ((category - ideal_score + severity) / variability) ** 2
        logits = np.where(category <= self.scale_step_count.reshape(-1, 1, 1), logits, -np.inf)
        return logits - log_sum_exp(logits, axis=1)[:, np.newaxis]

    def _compute_log_pattern_likelihood(self, point: ParameterValues) -> FloatArray:
        """Return the (ideal score, pattern) log probabilities of the patterns."""
        log_emission = self._compute_log_emission(point).reshape(-1, self.category_count)
        return (self.patterns @ log_emission).T

    def _compute_log_ideal_prior(self, point: ParameterValues) -> FloatArray:
        """Return the (ideal score, class) log probabilities of the ideal scores."""
        logits = self.items.compute_category_logits(point)
        return logits - log_sum_exp(logits, axis=0)
