"""A marginal model at its estimates: their covariance, the population and the abilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raterstan.families.mfrm.estimators.abilities import (
    AbilityEstimates,
    Population,
    estimate_abilities,
    fit_population,
    remove_calibration_variance,
)
from raterstan.families.mfrm.estimators.marginal_model import RIDGE_SD, MarginalModel
from raterstan.families.mfrm.estimators.newton import ConstrainedCovariance
from raterstan.families.mfrm.likelihood.conditional_calibration import ConditionalCalibration
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.concurrency import limit_blas_threads

MAX_BOUNDED_ERROR = RIDGE_SD / 5  # with a larger SE, only the ridge penalty bounds the estimate


@dataclass(frozen=True, eq=False)
class MarginalFit:
    model: MarginalModel
    parameters: FloatArray
    converged: bool = True

    @cached_property
    @limit_blas_threads()
    def covariance(self) -> ConstrainedCovariance:
        information = self.model.compute_information(self.parameters)
        return ConstrainedCovariance(information, self.model.constraints)

    @cached_property
    def unshrunken_quadratic(self) -> tuple[FloatArray, FloatArray]:
        """The information and the gradient at these estimates, without the severities' prior."""
        information = self.model.compute_information(self.parameters, with_severity_prior=False)
        prior = self.model.compute_prior_precision() - self.model.compute_prior_precision(False)
        return information, prior @ self.parameters

    @cached_property
    def logits(self) -> FloatArray:
        return self.model.statistics.compute_cell_logits(self.parameters)

    @cached_property
    def population(self) -> Population:
        """The ability distribution of all persons, marginal over their caseloads."""
        model, min_variance = self.model, self.model.min_ability_variance
        expected = model.regressors @ self.parameters
        initial = Population(expected.mean(), np.hypot(np.exp(self.parameters[-1]), expected.std()))
        mean, sd = fit_population(model.quadrature, self.logits, initial, min_variance)
        errors = self.covariance.factor[: model.shares.shape[1]]
        return Population(mean, remove_calibration_variance(sd, model.shares, errors, min_variance))

    @cached_property
    def population_errors(self) -> FloatArray:
        """A factor of the covariance of the population's mean and SD, by the delta method."""
        regressors = self.model.regressors
        expected = regressors @ self.parameters
        sd_gradient = regressors.T @ (expected - expected.mean()) / len(expected)
        sd_gradient[-1] = np.exp(2 * self.parameters[-1])
        gradients = np.array([regressors.mean(axis=0), sd_gradient / self.population.sd])
        return gradients @ self.covariance.factor

    @cached_property
    def calibration_errors(self) -> FloatArray:
        """The covariance factor that `estimate_abilities` takes."""
        structural = self.covariance.factor[: self.model.statistics.parameter_count]
        return np.vstack([structural, self.population_errors / [[1], [self.population.sd]]])

    @cached_property
    def abilities(self) -> AbilityEstimates:
        model, errors = self.model, self.calibration_errors
        return estimate_abilities(
            model.design, model.quadrature, self.logits, self.population, errors
        )

    def get_calibration(self) -> ConditionalCalibration:
        """An element with neither a used rating nor an anchor has the measure NaN."""
        problem, count = self.model.problem, self.model.statistics.parameter_count
        structural_error = np.sqrt(self.covariance.variance[:count])
        is_known = problem.is_active | problem.constraints.is_fixed
        is_known[: problem.design.person_count] = True
        point = np.append(self.abilities.table["estimate"], self.parameters[:count])
        se = np.append(self.abilities.table["sd"], structural_error)
        point[~is_known] = se[~is_known] = np.nan
        is_unbounded = np.pad(self.is_unbounded[:count], (problem.design.person_count, 0))
        return ConditionalCalibration(problem, point, se, self.model.extreme_sign, is_unbounded)

    @cached_property
    def is_unbounded(self) -> IntArray:
        """Mark the parameters that only the ridge penalty keeps finite: those with a huge SE, and
        those that a Newton step without the penalty would move far."""
        sd = np.exp(self.parameters[-1])
        penalty_gradient, unit = self.parameters / RIDGE_SD**2, np.ones(self.model.size)
        penalty_gradient[-1] = (sd / RIDGE_SD) ** 2
        unit[-1] = sd * np.isnan(self.model.quadrature.anchors).any()
        has_large_error = unit * np.sqrt(self.covariance.variance) > MAX_BOUNDED_ERROR
        return has_large_error | (unit * np.abs(self.covariance.multiply(penalty_gradient)) > 1)

    def compute_log_likelihood(self) -> float:
        return self.model.likelihood.evaluate(self.parameters)[0]

    def count_free_parameters(self) -> int:
        """A penalized parameter counts by its effective degrees of freedom."""
        (is_free, equations), factor = self.model.constraints, self.covariance.factor
        count = is_free.sum() - np.linalg.matrix_rank(equations * is_free)
        count -= np.vdot(factor, self.model.compute_prior_precision() @ factor)
        return round(count) + self.model.shrinks_severities
