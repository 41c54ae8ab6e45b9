"""Each person's likelihood, as a mixture over the attribute profiles."""

from functools import cached_property

import numpy as np
import pandas as pd

from raterstan.core.fit_state import FitState
from raterstan.core.likelihood import Likelihood
from raterstan.core.parameter import Parameter
from raterstan.families.cdm.data.model_data import CDMData
from raterstan.families.cdm.likelihood.facets import FacetResponseModel, SeverityQuadrature
from raterstan.families.cdm.likelihood.hierarchical import HierarchicalResponseModel
from raterstan.families.cdm.likelihood.response_model import ResponseModel
from raterstan.families.common.score_counts import ScoreCounts
from raterstan.utils.arrays import (
    FloatArray,
    ParameterValues,
    draw_categories,
    log_sum_exp,
    softmax,
)

type CDMState = FitState[CDMData, CDMLikelihood]


class CDMLikelihood(Likelihood[CDMData]):
    """One term per person, marginalized over all the person's latent variables."""

    @cached_property
    def response_model(self) -> ResponseModel:
        """The Stan program's response model, which conditions on any random severities."""
        if self.data.spec.raters == "hrm":
            return HierarchicalResponseModel(self.data)
        return FacetResponseModel(self.data, has_pair_severity=self.data.spec.raters == "random")

    @cached_property
    def severity_quadrature(self) -> SeverityQuadrature:
        """The integration over the random severities, for a model with raters="random"."""
        return SeverityQuadrature(self.data)

    @property
    def description(self) -> str:
        suffixes = {"hrm": " and the ideal scores", "random": " and the random severities"}
        suffix = suffixes.get(self.data.spec.raters or "", "")
        return f"each person's ratings, marginalized over the attribute profile{suffix}"

    @property
    def free_parameter_count(self) -> int:
        # The shares sum to 1, which removes one more.
        return sum(x.shape[0] - x.sums_to_zero for x in self._free_parameters.values()) - 1

    def build_index(self) -> pd.Index:
        return self.data.ratings.labels["person"]

    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        """Return the free parameters. Their means satisfy the monotonicity constraint, which is
        convex."""
        return np.concatenate([point[name] for name in self._free_parameters])

    def compute_from_predictor(self, predictor: FloatArray) -> FloatArray:
        ends = np.cumsum([parameter.shape[0] for parameter in self._free_parameters.values()])
        point = dict(zip(self._free_parameters, np.split(predictor, ends[:-1]), strict=True))
        return log_sum_exp(self._compute_log_joint(point, is_marginal=True).T, axis=0)

    def compute_profile_posterior(
        self, point: ParameterValues, *, is_marginal: bool = False
    ) -> FloatArray:
        """Return the (person, profile) posterior probabilities at `point`. If `is_marginal`, any
        random severities are integrated out instead of being read from `point`."""
        return softmax(self._compute_log_joint(point, is_marginal).T).T

    def build_predictive_counts(self) -> ScoreCounts:
        def draw_probabilities(point: ParameterValues, rng: np.random.Generator) -> FloatArray:
            profile = draw_categories(self.compute_profile_posterior(point), rng)
            return self.response_model.draw_probabilities(point, profile, rng, is_prior=False)

        data = self.data
        return ScoreCounts(data.ratings, data.category_scores, draw_probabilities, is_unpooled=True)

    @cached_property
    def _free_parameters(self) -> dict[str, Parameter]:
        excluded_names = {"mastery", "guess", "slip", "prevalence", "pair_severity"}
        return {name: x for name, x in self.data.parameters.items() if name not in excluded_names}

    def _compute_log_joint(self, point: ParameterValues, is_marginal: bool) -> FloatArray:
        needs_quadrature = is_marginal and self.data.spec.raters == "random"
        model = self.severity_quadrature if needs_quadrature else self.response_model
        return model.compute_log_likelihood(point) + np.log(point["share"])
