"""The facets response model, and quadrature over its random severities."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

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

GRID_HALF_WIDTH = 5.5  # in prior SDs
GIBBS_GRID_REFINEMENT = 6  # Gibbs grid nodes per quadrature node


class RatingForms(NamedTuple):
    """Units (persons, or person-rater pairs) share a form, and so their normalizing constants, if
    they were rated on the same items in the same contexts."""

    unit_form: IntArray
    rating_counts: csr_array[Any]  # rows are (class, form), and columns (context, class)
    size: int


class FacetResponseModel(ResponseModel):
    """An adjacent-category logit model, in which ratings depend on the profile directly, less any
    facets' measures. A context is a combination of one element of each facet.

    If `has_pair_severity`, each person-rater pair has a severity, instead of each rater.
    `context_elements` maps the parameter of each facet, the raters' first, to each context's
    element. It is empty if the model has no rater effect.
    """

    def __init__(self, data: CDMData, has_pair_severity: bool) -> None:
        super().__init__(data)
        facet_codes = {facet: data.ratings.codes[facet] for facet in data.spec.facets}
        if has_pair_severity:
            facet_codes = {"pair_severity": data.pairs.rating_pair} | facet_codes
        elif data.spec.raters:
            facet_codes = {"severity": data.ratings.codes["rater"]} | facet_codes
        elements, self.context = factorize_codes(*facet_codes.values() or [0 * self.item])
        self.context_elements = dict(zip(facet_codes, elements, strict=False))
        self.context_count = int(self.context.max()) + 1
        # The sufficient statistics, by person. `step_counts` counts ratings at or above each step.
        step_count = self.items.scales.step_count
        self.item_totals = self.sum_by_person(self.item, self.category, len(self.items)).toarray()
        self.context_totals = self.sum_by_person(self.context, self.category, self.context_count)
        self.step_counts = np.zeros((self.person_count, int(step_count.sum())))
        for step in range(step_count.max()):
            is_above = self.category > step
            intercept_index = (step_count.cumsum() - step_count)[self.item[is_above]] + step
            self.step_counts += build_count_matrix(
                self.person[is_above], intercept_index, 1, self.step_counts.shape
            ).toarray()

    def sum_by_person(self, column: IntArray, weight: IntArray | int, size: int) -> csr_array[Any]:
        """Return the (person, `column`) sums of the ratings' `weight`, with `size` columns."""
        return build_count_matrix(self.person, column, weight, (self.person_count, size))

    @cached_property
    def forms(self) -> RatingForms:
        return self.build_forms(self.person)

    def build_forms(self, unit: IntArray) -> RatingForms:
        """Group the units into forms. `unit` holds each rating's code."""
        item_count, class_count = len(self.items), len(self.items.class_item)
        shape = unit.max() + 1, self.context_count * item_count
        forms, unit_form = factorize_rows(
            build_count_matrix(unit, self.context * item_count + self.item, 1, shape)
        )
        cells, form_count = forms.tocoo(), forms.shape[0]
        context, item = np.divmod(cells.col, item_count)
        cell, item_class = build_indicator_matrix(self.items.class_item, item_count)[item].nonzero()
        rating_counts = build_count_matrix(
            item_class * form_count + cells.row[cell],
            context[cell] * class_count + item_class,
            cells.data[cell],
            (class_count * form_count, self.context_count * class_count),
        )
        return RatingForms(unit_form, rating_counts, form_count)

    def compute_context_severity(self, point: ParameterValues) -> FloatArray:
        measures = (point[name][element] for name, element in self.context_elements.items())
        return sum(measures, np.zeros(self.context_count))

    def compute_log_numerators(self, point: ParameterValues) -> FloatArray:
        """Return the (person, profile) sums of the logits of the observed categories."""
        gain = (self.items.design_matrix @ point["effects"])[self.items.profile_class]
        severity = self.compute_context_severity(point)
        offset = self.step_counts @ point["intercept"] - self.context_totals @ severity
        return self.item_totals @ gain + offset[:, np.newaxis]

    def compute_log_denominators(
        self, forms: RatingForms, point: ParameterValues, severity: FloatArray
    ) -> FloatArray:
        """Return the (form, node, profile) sums of the log normalizing constants, given the
        (context, node) `severity`."""
        logits = self.items.compute_category_logits(point)[:, np.newaxis, :, np.newaxis]
        category = np.arange(len(logits)).reshape(-1, 1, 1, 1)
        log_constants = log_sum_exp(logits - category * severity[:, np.newaxis], axis=0)
        membership, node_count = self.items.class_membership, severity.shape[1]
        by_class = forms.rating_counts @ log_constants.reshape(-1, node_count)
        by_profile = by_class.reshape(len(membership), -1).T @ membership
        return by_profile.reshape(forms.size, node_count, -1)

    def compute_log_likelihood(self, point: ParameterValues) -> FloatArray:
        severity = self.compute_context_severity(point)[:, np.newaxis]
        log_denominators = self.compute_log_denominators(self.forms, point, severity)
        return self.compute_log_numerators(point) - log_denominators[self.forms.unit_form, 0]

    def draw_probabilities(
        self, point: ParameterValues, profile: IntArray, rng: np.random.Generator, is_prior: bool
    ) -> FloatArray:
        return self._compute_probabilities(point, profile)

    def compute_fair_probabilities(self, point: ParameterValues, profile: IntArray) -> FloatArray:
        zeros = {x: np.zeros_like(point[x]) for x in point.keys() & {"severity", "pair_severity"}}
        return self._compute_probabilities(point | zeros, profile)

    def _compute_probabilities(self, point: ParameterValues, profile: IntArray) -> FloatArray:
        logits = self.compute_rating_logits(point, profile)
        severity = self.compute_context_severity(point)[self.context]
        return softmax(logits - np.arange(len(logits))[:, np.newaxis] * severity)


class SeverityQuadrature:
    """Integrates the random severities out of a model that has each rater's mean severity.

    Given the profile, a pair's integral depends only on its form, total score and rater, so it is
    evaluated once per group of pairs that share those. The trapezoidal rule is accurate once the
    spacing of its nodes is about the posterior SD.
    """

    def __init__(self, data: CDMData) -> None:
        model, pairs = FacetResponseModel(data, has_pair_severity=False), data.pairs
        self.model, self.pairs, self.forms = model, pairs, model.build_forms(pairs.rating_pair)
        pair_total = np.bincount(pairs.rating_pair, model.category).astype(int)
        (self.group_form, self.group_total, self.group_rater), self.pair_group = factorize_codes(
            self.forms.unit_form, pair_total, pairs.rater
        )
        self.group_counts = build_count_matrix(
            pairs.person, self.pair_group, 1, (model.person_count, len(self.group_form))
        )
        # A rating's information is at most a quarter of its squared number of steps.
        squared_steps = model.items.scales.step_count[model.item] ** 2
        self.min_standard_error = 2 / np.sqrt(np.bincount(pairs.rating_pair, squared_steps).max())

    def compute_log_likelihood(self, point: ParameterValues) -> FloatArray:
        """Return the (person, profile) log likelihood."""
        return self._integrate(point, self._compute_log_integrand(point, refinement=1)[1])

    def apply_gibbs_step(
        self, state: ParameterValues, log_prior: FloatArray, rng: np.random.Generator
    ) -> ParameterValues:
        """Draw each person's profile, and then their raters' severities on a fine grid.

        The posterior can be bimodal, because low mastery with a lenient rater resembles high
        mastery with a severe one, and HMC seldom crosses between the modes. `log_prior` is by
        person and profile.
        """
        nodes, log_integrand = self._compute_log_integrand(state, GIBBS_GRID_REFINEMENT)
        log_joint = self._integrate(state, log_integrand) + log_prior
        profile = draw_categories(softmax(log_joint.T).T, rng)
        log_conditional = log_integrand[self.pair_group, :, profile[self.pairs.person]]
        node_index = draw_categories(softmax(log_conditional.T).T, rng)
        jitter = (nodes[1] - nodes[0]) * rng.uniform(-0.5, 0.5, len(node_index))
        return state | {"pair_raw": nodes[node_index] + jitter}

    def _compute_log_integrand(
        self, point: ParameterValues, refinement: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the standardized nodes, and the (group, node, profile) weighted log integrand."""
        model, sd = self.model, point["severity_sd"]
        spacing = np.clip(1.2 * self.min_standard_error / sd.max(), 0.05, 0.6) / refinement
        half_count = np.ceil(GRID_HALF_WIDTH / spacing)
        nodes = np.arange(-half_count, half_count + 1) * spacing
        log_weight = -(nodes**2) / 2 - log_sum_exp(-(nodes**2) / 2, axis=0)
        deviation = np.outer(sd[model.context_elements["severity"]], nodes)
        severity = model.compute_context_severity(point)[:, np.newaxis] + deviation
        log_terms = -model.compute_log_denominators(self.forms, point, severity)[self.group_form]
        total_deviation = np.outer(self.group_total * sd[self.group_rater], nodes)
        log_terms += (log_weight - total_deviation)[..., np.newaxis]
        return nodes, log_terms

    def _integrate(self, point: ParameterValues, log_integrand: FloatArray) -> FloatArray:
        log_integrals = self.group_counts @ log_sum_exp(log_integrand, axis=1)
        return self.model.compute_log_numerators(point) + log_integrals
