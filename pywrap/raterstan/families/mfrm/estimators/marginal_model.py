"""The objective of marginal maximum likelihood: its parameters, constraints and penalties.

The parameter vector holds, in order: the structural parameters, the caseload coefficients, an
intercept for each group of persons, the mean severity and the log of the residual ability SD.

A person's expected ability is `intercept + shares @ (measures + caseload)`. So the caseload
coefficients describe ability net of the measures, which is what the totals identify. Their ridge
penalty therefore cannot transfer a caseload's mean ability to a severity. It only prevents
overfitting where each rater has few persons."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from raterstan.data.ratings.caseload import select_regressors
from raterstan.families.mfrm.data.conventions import EXTREME_ADJUSTMENT
from raterstan.families.mfrm.data.design import find_extreme_totals
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.newton import LinearConstraints
from raterstan.families.mfrm.likelihood.marginal import MarginalLikelihood
from raterstan.families.mfrm.likelihood.quadrature import AbilityQuadrature
from raterstan.families.mfrm.likelihood.sufficient_statistics import SufficientStatistics
from raterstan.utils.arrays import FloatArray, IntArray, build_indicator_matrix
from raterstan.utils.errors import DataError
from raterstan.utils.limits import validate_memory

RIDGE_SD = 20.0  # logits; keeps every estimate finite, and changes a determined one by under 0.1%
MAX_CASELOAD_COUNT = 2500  # with more, the caseload coefficients are fixed at 0
MAX_PARAMETER_COUNT = 15_000  # the information matrix is dense


class MarginalModel:
    """The penalized marginal log likelihood of the used ratings of `problem`.

    `severity_sd` is the SD of the severities' normal prior, or infinity for no prior. A finite
    value may be updated in place."""

    def __init__(self, problem: EstimationProblem, severity_sd: float) -> None:
        self.problem, self.design = problem, problem.design.select_ratings(problem.is_used)
        self.statistics = SufficientStatistics(self.design)
        self.raters = self.get_span("rater")
        self.shrinks_severities, self.severity_sd = bool(np.isfinite(severity_sd)), severity_sd
        self.shares = problem.caseload_shares
        caseload = select_regressors(self.shares)[0]
        if caseload.shape[1] > MAX_CASELOAD_COUNT:
            caseload = caseload[:, :0]
        design, person_count = self.design, self.design.person_count
        person_group = np.unique(problem.constraints.group[:person_count], return_inverse=True)[1]
        blocks = [
            self.shares,
            csr_array((person_count, design.size - design.element_count)),
            caseload,
            build_indicator_matrix(person_group, int(person_group.max()) + 1).T,
            csr_array((person_count, 2)),
        ]
        boundaries = np.cumsum([block.shape[1] for block in blocks]).tolist()
        self.caseload, self.intercepts = slice(*boundaries[1:3]), slice(*boundaries[2:4])
        self.size = boundaries[-1]
        _validate_size(self.size)
        self.linear_term = np.zeros(self.size)  # the gradient of Laplace's or Firth's correction
        self.regressors = csr_array(sparse.hstack(blocks, format="csr"))  # (person, parameter)
        self.quadrature = AbilityQuadrature(design, problem.anchored_abilities, group=person_group)
        by_pattern = self.regressors[self.quadrature.representative]
        self.likelihood = MarginalLikelihood(self.statistics, self.quadrature, by_pattern)

    def get_span(self, facet: str) -> slice:
        """Return the indices of a facet's measures among the parameters."""
        span = self.problem.spans[facet]
        return slice(span.start - self.design.person_count, span.stop - self.design.person_count)

    @cached_property
    def extreme_sign(self) -> IntArray:
        """For each element, persons included: +1 if its total is the highest possible, -1 if it is
        the lowest, and otherwise 0. A shrunken severity never counts as extreme."""
        design = self.design
        total = design.sum_by_element(design.step)
        max_total = design.sum_by_element(design.max_step)
        is_free = ~self.problem.constraints.is_fixed[: design.element_count]
        is_free[self.problem.spans["rater"]] &= not self.shrinks_severities
        return (find_extreme_totals(total, max_total) & is_free) * np.where(total > 0, 1, -1)

    @cached_property
    def adjustment(self) -> FloatArray:
        """For each parameter, the adjustment of an extreme total that keeps its estimate finite."""
        adjustment, extreme = np.zeros(self.size), self.extreme_sign[self.design.person_count :]
        adjustment[: len(extreme)] = EXTREME_ADJUSTMENT * extreme
        return adjustment

    @cached_property
    def _equations(self) -> tuple[FloatArray, FloatArray]:
        """The constraints' (equation, parameter) coefficients, and their target values. A group of
        persons is constrained through its expected abilities."""
        constraints, person_count = self.problem.constraints, self.design.person_count
        is_included = self.problem.is_active.copy()
        is_adjusted = self.adjustment[: self.statistics.parameter_count] != 0
        is_centered = constraints.group[person_count:] >= constraints.anchored_group_count
        is_included[person_count:] &= ~(is_adjusted & is_centered)
        means = constraints.build_equations(is_included)
        equations = (means[:, :person_count] @ self.regressors).toarray()
        equations[:, : self.statistics.parameter_count] += means[:, person_count:].toarray()
        return equations, constraints.compute_targets(is_included)

    @cached_property
    def constraints(self) -> LinearConstraints:
        is_free = np.ones(self.size, bool)
        structural = self.problem.is_free[self.design.person_count :]
        is_free[: len(structural)] = structural
        return LinearConstraints(is_free, self._equations[0])

    def project(self, parameters: FloatArray, offsets: FloatArray | float = 0.0) -> FloatArray:
        """Return the nearest parameters at which each equation equals its target plus `offsets`."""
        (equations, targets), is_free = self._equations, self.constraints.is_free
        residual = targets + offsets - equations @ parameters
        return parameters + np.linalg.lstsq(equations * is_free, residual)[0] * is_free

    def compute_initial_parameters(self) -> FloatArray:
        problem, constraints = self.problem, self.problem.constraints
        parameters = np.zeros(self.size)
        point = np.where(constraints.is_fixed, constraints.value, problem.compute_initial_point())
        parameters[: self.statistics.parameter_count] = point[self.design.person_count :]
        parameters[-1] = np.log(self.problem.logit_unit)
        return self.project(parameters)

    @property
    def min_ability_variance(self) -> float:
        """About the SE of the ability variance if the persons do not differ. An estimate far below
        it would give every person an interval of no width, so the objective penalizes that."""
        person_count = self.design.person_count
        ratings_per_person = len(self.design.step) / person_count
        return np.sqrt(2 / person_count) * self.problem.logit_unit**2 / ratings_per_person

    @cached_property
    def severity_deviations(self) -> csr_array[Any]:
        """The (rater, parameter) matrix that subtracts the mean severity from each severity."""
        is_active = self.problem.is_active[self.problem.spans["rater"]]
        raters = build_indicator_matrix(self.raters.start + np.flatnonzero(is_active), self.size)
        mean = build_indicator_matrix(np.full(is_active.sum(), self.size - 2), self.size)
        return csr_array((raters - mean).T)

    def compute_prior_precision(self, with_severity_prior: bool = True) -> csr_array[Any]:
        """Return the matrix of the quadratic penalties."""
        diagonal = np.full(self.size, RIDGE_SD**-2)
        # The more persons each coefficient has, the less there is to gain from shrinking it.
        persons_per_coefficient = self.design.person_count / max(len(diagonal[self.caseload]), 1)
        caseload_variance = self.problem.logit_unit**2 * max(persons_per_coefficient / 5, 1)
        diagonal[self.caseload], diagonal[-1] = 1 / caseload_variance, 0
        precision = csr_array(sparse.diags_array(diagonal))
        if self.shrinks_severities and with_severity_prior:
            precision += self.severity_deviations.T @ self.severity_deviations / self.severity_sd**2
        return precision

    def _evaluate_sd_penalty(self, log_sd: float) -> FloatArray:
        """Return the penalty on a very small or very large ability SD, and its two derivatives."""
        powers = np.array([-4.0, 2.0])
        terms = np.exp(powers * log_sd) * [self.min_ability_variance**2 / 4, RIDGE_SD**-2 / 2]
        return powers ** np.arange(3)[:, np.newaxis] @ terms

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = self.likelihood.evaluate(parameters)
        penalty_gradient = self.compute_prior_precision() @ parameters
        sd_penalty = self._evaluate_sd_penalty(parameters[-1])
        linear = self.adjustment + self.linear_term
        value += (linear - penalty_gradient / 2) @ parameters - sd_penalty[0]
        gradient[-1] -= sd_penalty[1]
        return value, gradient + linear - penalty_gradient

    def compute_information(
        self, parameters: FloatArray, with_severity_prior: bool = True
    ) -> FloatArray:
        information = self.likelihood.compute_information(parameters)
        precision = self.compute_prior_precision(with_severity_prior).tocoo()
        information[precision.row, precision.col] += precision.data
        information[-1, -1] += self._evaluate_sd_penalty(parameters[-1])[2]
        return information


def _validate_size(parameter_count: int) -> None:
    remedy = "Use method='mcmc' (--method mcmc), or method='jml' if each person has many ratings."
    if parameter_count > MAX_PARAMETER_COUNT:
        raise DataError(
            f"The model has {parameter_count:,} parameters besides the persons, and the limit for "
            f"marginal maximum likelihood is {MAX_PARAMETER_COUNT:,}. {remedy}"
        )
    if parameter_count > 2000:
        validate_memory(6 * 8 * parameter_count**2, "The information matrix", remedy)
