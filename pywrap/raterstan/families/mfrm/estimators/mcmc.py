"""The MCMC estimator: the Stan program's data, its initial values, and its adjusted draws."""

from functools import cached_property

import numpy as np

from raterstan.core.results import EstimationReport
from raterstan.core.stan_program import ChainInitialization, StanProgram
from raterstan.data.ratings.caseload import build_caseload_data, select_regressors
from raterstan.families.mfrm.data.model_data import MFRMData
from raterstan.families.mfrm.data.parameters import join_parameters
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.abilities import pool_caseloads
from raterstan.families.mfrm.estimators.identification import validate_identification
from raterstan.families.mfrm.estimators.optimizer import (
    JointMaximum,
    maximize_joint_likelihood,
    select_exact_layout,
)
from raterstan.families.mfrm.spec import MFRMSpec
from raterstan.inference.mcmc import MCMC
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, unconstrain_sum_to_zero
from raterstan.utils.errors import DataError
from raterstan.utils.progress import Progress, print_status

SLOW_RATING_COUNT = 200_000
MAX_MCMC_CATEGORY_COUNT = 41  # more could overflow the program's odds
INITIAL_PRIOR_SD = 2.0  # of the normal priors under which the initial mode is found


def _validate_scales(problem: EstimationProblem) -> None:
    if (max_step := problem.design.max_step).min() == 0:
        suffix = problem.scales.format_suffix(problem.scale[max_step.argmin()])
        raise DataError(
            f"Every score{suffix} is the same, so those ratings are uninformative. Exclude them."
        )
    if max_step.max() >= MAX_MCMC_CATEGORY_COUNT:
        raise DataError(
            f"A scale has {max_step.max() + 1} categories, and the limit for MCMC is "
            f"{MAX_MCMC_CATEGORY_COUNT}. Use method='mml', or group the scores into bands."
        )


def _number_groups(problem: EstimationProblem) -> IntArray:
    """Number each parameter's group from 1, or 0 for none. An anchor is a group of one."""
    constraints = problem.constraints
    anchor_number = constraints.group_count + constraints.is_fixed.cumsum()
    return np.where(constraints.is_fixed, anchor_number, constraints.group + 1)


def _split_by_group(problem: EstimationProblem, values: FloatArray) -> list[FloatArray]:
    """Split one value per parameter into the ungrouped values, and then one array per group."""
    group = _number_groups(problem)
    return np.split(values[np.argsort(group, kind="stable")], np.bincount(group).cumsum()[:-1])


def compute_free_coordinates(problem: EstimationProblem, point: FloatArray) -> FloatArray:
    """Invert the program's constrain_group_means(), and its shift of the abilities."""
    design, point = problem.design, point.copy()
    shift = problem.caseload_shares @ point[design.person_count : design.element_count]
    is_ungrouped = _number_groups(problem)[: design.person_count] == 0
    point[: design.person_count] -= (shift - shift.mean()) * is_ungrouped
    ungrouped, *groups = _split_by_group(problem, point)
    return np.concatenate([ungrouped, *map(unconstrain_sum_to_zero, groups)])


def _compute_free_information(problem: EstimationProblem, information: FloatArray) -> FloatArray:
    """A group's free coordinates mix its members, so each gets their median information."""
    ungrouped, *groups = _split_by_group(problem, information)
    return np.concatenate([ungrouped, *(np.full(len(x) - 1, np.median(x)) for x in groups)])


def _build_stan_data(
    problem: EstimationProblem, spec: MFRMSpec, mode: JointMaximum
) -> dict[str, object]:
    design, labels, group = problem.design, problem.ratings.labels, _number_groups(problem)
    sizes = np.bincount(group)
    # Adjacent ratings then share no parameter, so the processor can overlap their gradient updates.
    order = np.lexsort((design.person, design.cell - design.person, design.scale))
    further_count = sum(len(labels[facet]) for facet in spec.facets)
    further_start = design.element_count - further_count
    cell = {facet: x + 1 for facet, x in zip(list(labels)[1:], design.cell_codes, strict=True)}
    regressors, columns = select_regressors(problem.caseload_shares)
    return {
        "N": design.person_count,
        "R": len(labels["rater"]),
        "I": len(labels.get("item", [])),
        "L": further_count,
        "S": design.has_category.shape[1],
        "scale_steps": design.has_category.sum(axis=0) - 1,
        "scale_count": np.bincount(design.scale),
        "C": len(design.cell_scale),
        "cell_rater": cell["rater"] - design.person_count,
        "cell_item": cell.get("item", np.zeros(0, int)) - problem.spans["rater"].stop,
        "F": len(spec.facets),
        "cell_facet": [cell[facet] - further_start for facet in spec.facets],
        "Y": len(order),
        "person": design.person[order] + 1,
        "cell": design.cell[order] + 1,
        "score": design.step[order],
        "G": len(sizes) - 1,
        "group_size": sizes[1:],
        "group_mean": np.bincount(group, problem.constraints.value)[1:] / sizes[1:],
        "member": np.argsort(group, kind="stable") + 1,
        "guess": compute_free_coordinates(problem, mode.point),
        "information": _compute_free_information(problem, mode.information),
        **build_caseload_data(regressors, problem.logit_unit),
        "caseload_measure": design.person_count + columns + 1,
    }


class MFRMProgram(StanProgram[MFRMData]):
    @cached_property
    def _design_notes(self) -> list[str]:
        problem = self.data.posterior_problem
        problem.validate_method("mcmc")
        _validate_scales(problem)
        return validate_identification(problem).notes

    @cached_property
    def _mode(self) -> JointMaximum:
        """The mode of a Rasch model with weak priors."""
        _ = self._design_notes  # validate first, since priors would hide an unidentified design
        problem = self.data.posterior_problem
        constraints, is_active = problem.constraints, problem.is_active
        point = problem.compute_initial_point()
        point = constraints.project(point, is_active, constraints.compute_targets(is_active))
        layout = select_exact_layout(problem.design, point)
        equations = constraints.build_equations(is_active)
        return maximize_joint_likelihood(
            layout, point, ~constraints.is_fixed, equations, precision=INITIAL_PRIOR_SD**-2
        )

    def build_design_data(self) -> dict[str, object]:
        return _build_stan_data(self.data.posterior_problem, self.data.spec, self._mode)

    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization:
        """Draw the initial values from a normal approximation at the mode."""
        problem, mode, initial_values = self.data.posterior_problem, self._mode, []
        if progress.is_enabled and len(problem.ratings) > SLOW_RATING_COUNT:
            print_status(
                f"MCMC on {len(problem.ratings):,} ratings may take hours; marginal maximum "
                "likelihood takes seconds."
            )
        caseload = np.zeros(select_regressors(problem.caseload_shares)[0].shape[1])
        for _ in range(chain_count):
            point = mode.point + rng.standard_normal(len(mode.point)) / np.sqrt(mode.information)
            ability = point[: problem.design.person_count]
            values = {
                "free": compute_free_coordinates(problem, point),
                "ability_mean": ability.mean(keepdims=True),
                "ability_sd": ability.std(keepdims=True) + 0.01,
                "caseload": caseload,
            }
            if self.data.spec.slopes:
                log_slope = rng.normal(0, 0.05, len(problem.ratings.labels["rater"]))
                values["log_slope"] = log_slope - log_slope.mean()
            initial_values.append(values)
        return ChainInitialization(initial_values, report=EstimationReport(self._design_notes))

    def adjust_draws(self, draws: ParameterValues) -> ParameterValues:
        problem = self.data.posterior_problem
        if not problem.caseload_shares.nnz:
            return {}
        return pool_caseloads(problem, draws, join_parameters(self.data.nonperson_facets, draws))


class MFRMSampler(MCMC[MFRMData]):
    program_class = MFRMProgram
