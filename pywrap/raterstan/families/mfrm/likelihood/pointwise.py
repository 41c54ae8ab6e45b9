"""The likelihood of each rating at a posterior draw."""

import numpy as np

from raterstan.core.fit_state import FitState
from raterstan.core.likelihood import Likelihood
from raterstan.families.common.score_counts import ScoreCounts
from raterstan.families.mfrm.data.design import compute_log_probabilities
from raterstan.families.mfrm.data.model_data import MFRMData
from raterstan.families.mfrm.data.parameters import join_parameters
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.utils.arrays import FloatArray, ParameterValues, softmax


def compute_category_logits(problem: EstimationProblem, values: ParameterValues) -> FloatArray:
    """Return the (step, rating) log odds against step 0."""
    logits = problem.design.compute_logits(join_parameters(problem.ratings.labels, values))
    if "slope" in values:  # the floor prevents 0 * inf for a category that the scale lacks
        logits *= np.maximum(values["slope"], 1e-300)[problem.ratings.codes["rater"]]
    return logits


class MFRMLikelihood(Likelihood[MFRMData]):
    @property
    def description(self) -> str:
        return "each rating, given the person's ability"

    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        return compute_category_logits(self.data.posterior_problem, point)

    def compute_from_predictor(self, predictor: FloatArray) -> FloatArray:
        return compute_log_probabilities(predictor, self.data.posterior_problem.design.step)

    def build_predictive_counts(self) -> ScoreCounts:
        problem = self.data.posterior_problem
        scores = problem.scales.build_score_matrix()[:, problem.scale]
        return ScoreCounts(
            problem.ratings, scores, lambda point, _: softmax(self.compute_predictor(point))
        )


type MFRMState = FitState[MFRMData, MFRMLikelihood]
