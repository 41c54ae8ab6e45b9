"""The normal likelihood of Equations 1, 4 and A9, and its posterior predictive counts.

A point holds only the parameters of its variant.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from raterstan.core.fit_state import FitState
from raterstan.core.likelihood import Likelihood, PredictedCounts
from raterstan.families.cct.data.model_data import CCTData
from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.spec import Easiness
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues

BAND_COUNT = 5

type CCTState = FitState[CCTData, CCTLikelihood]


def get_point_estimates(state: CCTState) -> ParameterValues:
    names = state.data.parameters
    return {name: state.summarize_parameter(name)["estimate"].to_numpy() for name in names}


def compute_expected_scores(panel: Panel, point: ParameterValues) -> FloatArray:
    expected = panel.persons.broadcast(point["consensus"])
    if "scale" in point:
        expected *= panel.raters.broadcast(point["scale"])
    if "shift" in point:
        expected += panel.raters.broadcast(point["shift"])
    return expected


def compute_precisions(panel: Panel, point: ParameterValues, form: Easiness) -> FloatArray:
    """Return each rating's inverse error variance, under the easiness option `form`."""
    competence = panel.raters.broadcast(point["competence"])
    if not form:
        return competence
    return combine_precisions(competence, panel.persons.broadcast(point["easiness"]), form)


def combine_precisions(competence: FloatArray, easiness: FloatArray, form: Easiness) -> FloatArray:
    return competence + easiness if form == "additive" else competence * easiness


class CCTLikelihood(Likelihood[CCTData]):
    @property
    def description(self) -> str:
        return "each rating, given the consensus"

    def compute_predictor(self, point: ParameterValues) -> FloatArray:
        """Return each rating's expected score and log precision, as two rows."""
        precision = compute_precisions(self.data.panel, point, self.data.spec.easiness)
        return np.array([compute_expected_scores(self.data.panel, point), np.log(precision)])

    def compute_from_predictor(self, predictor: FloatArray) -> FloatArray:
        expected, log_precision = predictor
        squared_residual = (self.data.panel.score - expected) ** 2
        return (log_precision - np.log(2 * np.pi) - np.exp(log_precision) * squared_residual) / 2

    def build_predictive_counts(self) -> BandCounts:
        return BandCounts(self)


class BandCounts:
    """The counts of each rater's scores in quantile bands of all scores."""

    def __init__(self, likelihood: CCTLikelihood) -> None:
        self._likelihood, self._raters = likelihood, likelihood.data.panel.raters
        score = likelihood.data.panel.score
        # Edges lie midway between observed scores, so that rounded scores do not cause misfit.
        values = np.unique(score)
        quantiles = np.quantile(score, np.arange(1, BAND_COUNT) / BAND_COUNT)
        upper_index = np.unique(np.searchsorted(values, quantiles).clip(1, None))
        self._edges = (values[upper_index - 1] + values[upper_index]) / 2
        bands = [f"below {edge:.6g}" for edge in self._edges] + ["above"]
        cells = pd.MultiIndex.from_product([self._raters.labels, bands], names=["rater", "band"])
        self.cells = cells.to_frame(index=False).assign(observed=self._count_scores(score))
        self.groupings: Mapping[str, list[str]] = {"rater": ["band"]}

    def _count_scores(self, score: FloatArray) -> IntArray:
        band_count = len(self._edges) + 1
        cell = self._raters.codes * band_count + np.searchsorted(self._edges, score)
        return np.bincount(cell, minlength=len(self._raters) * band_count)

    def predict(self, point: ParameterValues, rng: np.random.Generator) -> PredictedCounts:
        mean, log_precision = self._likelihood.compute_predictor(point)
        sd = np.exp(-log_precision / 2)
        cumulative = [self._raters.sum_terms(ndtr((edge - mean) / sd)) for edge in self._edges]
        expected = np.diff([*cumulative, self._raters.rating_counts], axis=0, prepend=0)
        return PredictedCounts(expected.T.ravel(), self._count_scores(rng.normal(mean, sd)))
