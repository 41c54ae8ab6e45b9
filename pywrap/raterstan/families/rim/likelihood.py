"""The likelihood of the Rasch ipsative model, and functions of its parameters."""

import numpy as np

from raterstan.core.fit_state import FitState
from raterstan.core.results import Posterior
from raterstan.families.common.rankings import RankingLikelihood
from raterstan.families.rim.data.model_data import RIMData
from raterstan.utils.arrays import FloatArray, ParameterValues

type RIMState = FitState[RIMData, RIMLikelihood]


class RIMLikelihood(RankingLikelihood[RIMData]):
    @property
    def description(self) -> str:
        condition = ", given the person's traits" if self.data.is_multidimensional else ""
        return f"each {self.data.response_noun}{condition}"

    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        """Return theta + delta for each entry (Wang et al., 2017, Equation 3)."""
        utility = point["utility"].take(self.data.rankings.entry_item)
        return utility + point["trait"].take(self.data.entry_trait) if "trait" in point else utility


def compute_derived_parameters(point: ParameterValues) -> ParameterValues:
    sd = np.sqrt(np.diag(point["covariance"]))
    return {
        "correlation": point["covariance"] / np.outer(sd, sd),
        "differentiation": point["trait"].var(axis=1, ddof=1),
    }


def compute_value_draws(data: RIMData, posterior: Posterior) -> FloatArray:
    """Return (draw, statement) draws of each statement's value: utility plus trait mean."""
    value = posterior.get_draws("utility")
    if data.is_multidimensional:
        value = value + posterior.get_draws("trait_mean")[..., data.statements.trait]
    return value.reshape(-1, value.shape[-1])
