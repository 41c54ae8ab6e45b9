"""Standard errors and the result of the regularized and the maximum likelihood estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from raterstan.core.results import NORMAL_QUANTILE_975, EstimationReport, PointEstimate
from raterstan.families.cct.data.model_data import CCTData
from raterstan.families.cct.estimators.bias_information import MAX_DENSE_SIZE, BiasInformation
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.families.cct.estimators.fixed_point import POSITIVE_PARAMETERS, IterationResult
from raterstan.families.cct.likelihood import CCTLikelihood
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues

_APPROXIMATE_ERRORS_NOTE = (
    f"With more than {MAX_DENSE_SIZE:,} bias parameters, each rater's standard errors treat the "
    "other raters' biases as known. If the raters are linked only through long chains, all "
    "standard errors are underestimated."
)


@dataclass(frozen=True, eq=False, repr=False)
class FixedPointSolution:
    data: CCTData
    iteration: IterationResult
    consensus: ConditionalConsensus  # at the final point
    bias_information: BiasInformation | None  # at the final point; None if no bias is free
    prior_rating_count: float = 0  # the weight of each precision's prior

    @cached_property
    def point(self) -> ParameterValues:
        """The estimates, including the consensus."""
        estimate = np.where(self._is_shrunk, self.consensus.mean, self.consensus.ml_estimate)
        return self.iteration.point | {"consensus": estimate}

    @cached_property
    def _is_shrunk(self) -> IntArray:
        has_population = "consensus_sd" in self.iteration.point
        return self.consensus.find_low_information_persons() & has_population

    def compute_standard_errors(self) -> ParameterValues:
        """Return the standard errors, on the log scale for positive parameters. Those of
        competence and easiness treat the other precision parameters as known."""
        panel, consensus, biases = self.data.panel, self.consensus, self.bias_information
        errors = {name: np.zeros_like(x) for name, x in self.iteration.point.items()}
        residual_share = 1 - consensus.compute_leverages()
        log_precision_variance = np.zeros(len(panel))
        for name in self.data.spec.precision_names:
            margin = panel.get_margin(name)
            squared_share: FloatArray | int = 1  # of this parameter in each rating's precision
            if self.data.spec.easiness == "additive":
                squared_share = (margin.broadcast(self.point[name]) / consensus.precision) ** 2
            # An easiness scales all of a person's weights together, which preserves the leverages.
            terms = squared_share * (residual_share if name == "easiness" else residual_share**2)
            information = margin.sum_terms(terms) + self.prior_rating_count
            errors[name] = np.sqrt(2 / information.clip(min=0.02))
            log_precision_variance += squared_share * margin.broadcast(errors[name] ** 2)
        inflation: FloatArray | int = 1
        if self.prior_rating_count:
            # A rating's posterior mean error variance exceeds its inverse precision. The biases
            # and the typical error SD also consume residual degrees of freedom.
            consumed_count = 2 + (len(panel.raters) - 1) * len(self.data.spec.bias_names)
            remaining_share = max(1 - consumed_count / residual_share.sum(), 0.25)
            inflation = np.exp(log_precision_variance) / remaining_share
        variance = panel.persons.sum_terms(consensus.rating_information * inflation)
        variance /= consensus.information**2
        if biases:
            variance += np.mean(inflation) * biases.compute_consensus_variance()
            for name, error in biases.compute_standard_errors().items():
                errors[name] = np.sqrt(np.mean(inflation)) * error
        variance = np.where(self._is_shrunk, consensus.variance, variance)
        return errors | {"consensus": np.sqrt(variance)}

    def to_point_estimate(
        self, estimator_description: str, notes: Sequence[str] = (), issues: Sequence[str] = ()
    ) -> PointEstimate:
        """Build the result, appending `notes` and convergence `issues` to the solver's."""
        if not self.iteration.is_converged:
            count = self.iteration.iteration_count
            issues = [f"The estimates did not converge in {count:,} iterations.", *issues]
        if self.bias_information and not self.bias_information.is_exact:
            notes = [_APPROXIMATE_ERRORS_NOTE, *notes]
        likelihood, point = CCTLikelihood(self.data), self.point
        errors = self.compute_standard_errors()
        return PointEstimate(
            estimator_description=estimator_description,
            estimates={x: self._tabulate_parameter(x, errors[x]) for x in self.data.parameters},
            compute_log_likelihood=lambda: float(likelihood.compute_pointwise(point).sum()),
            observation_count=len(self.data.panel),
            free_parameter_count=self.data.free_parameter_count,
            likelihood_description=likelihood.description,
            fingerprint="",  # the likelihood includes every rating
            report=EstimationReport(list(notes), list(issues)),
        )

    def _tabulate_parameter(self, name: str, error: FloatArray) -> pd.DataFrame:
        estimate, index = self.point[name], self.data.parameters[name].build_index()
        if name not in POSITIVE_PARAMETERS:
            return pd.DataFrame({"estimate": estimate, "sd": error}, index)
        ratio = np.exp(NORMAL_QUANTILE_975 * error)
        interval = {"lower": estimate / ratio, "upper": estimate * ratio}
        return pd.DataFrame({"estimate": estimate, "sd": estimate * error, **interval}, index)
