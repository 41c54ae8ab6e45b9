"""Estimation by MCMC, from the best modes that Stan's optimizer finds from random starts."""

from functools import cached_property

import numpy as np

from raterstan.core.stan_program import ChainInitialization, ModeSearch, StanProgram
from raterstan.data.ratings.caseload import build_caseload_data
from raterstan.families.cdm.data.model_data import CDMData
from raterstan.families.cdm.estimators import stan_data
from raterstan.families.cdm.likelihood.facets import FacetResponseModel
from raterstan.families.cdm.likelihood.hierarchical import HierarchicalResponseModel
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood
from raterstan.inference.mcmc import MCMC
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.progress import Progress

MIN_START_COUNT = 8
CASELOAD_PRIOR_SD = 1.0  # of a caseload's log odds per mastered attribute


class CDMProgram(StanProgram[CDMData]):
    @cached_property
    def likelihood(self) -> CDMLikelihood:
        return CDMLikelihood(self.data)

    def build_design_data(self) -> dict[str, object]:
        data, spec = self.data, self.data.spec
        values = {"N": data.sizes["persons"], "rough": -data.log_pattern_count / 2}
        if spec.raters:
            values["R"] = data.sizes["raters"]
            values |= build_caseload_data(data.caseload_regressors, CASELOAD_PRIOR_SD)
        if spec.raters == "random":
            values |= {"D": len(data.pairs.rater), "pair_rater": data.pairs.rater + 1}
        values |= stan_data.build_item_data(data.items, spec.monotone)
        match self.likelihood.response_model:
            case FacetResponseModel() as model:
                values |= stan_data.build_facet_data(model)
            case HierarchicalResponseModel() as model:
                values |= stan_data.build_hierarchical_data(model)
        return values

    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization:
        points = [self._draw_initial_point(rng) for _ in range(max(chain_count, MIN_START_COUNT))]
        if self.data.spec.raters != "random":
            return ChainInitialization(points, mode_search=ModeSearch(uses_hessian_metric=True))
        # The joint mode would inflate severity_sd and shrink the standardized severities that it
        # scales, so the optimizer's prior holds it near 0.4.
        return ChainInitialization(
            points,
            mode_search=ModeSearch({"severity_sd_prior": [400.0, 1000.0, 1.0]}),
            transition=self._apply_gibbs_step,
            needs_frequent_transitions=True,
        )

    def compute_derived_parameters(self, point: ParameterValues) -> ParameterValues:
        return {"mastery": self.likelihood.compute_profile_posterior(point) @ self.data.q.profiles}

    def _apply_gibbs_step(
        self, state: ParameterValues, rng: np.random.Generator
    ) -> ParameterValues:
        # Unlike `share`, a person's unnormalized prior over the profiles depends on their raters.
        effect = self.data.caseload_regressors @ state["caseload"]
        mastered_count = self.data.q.profiles.sum(axis=1)
        log_prior = state["log_weight"] + np.outer(effect - effect.mean(), mastered_count)
        return self.likelihood.severity_quadrature.apply_gibbs_step(state, log_prior, rng)

    def _draw_initial_point(self, rng: np.random.Generator) -> ParameterValues:
        """Give each item a total gain of 1 to 3 logits, centered on its observed easiness."""
        data, items, spec = self.data, self.data.items, self.data.spec
        model, step_count = self.likelihood.response_model, items.scales.step_count
        max_total = np.bincount(model.item) * step_count
        easiness = (np.bincount(model.item, model.category) + 1) / (max_total + 2)
        gain = rng.uniform(1, 3, len(items)) / step_count
        intercept = np.log(easiness / (1 - easiness)) / step_count - gain / 2
        is_positive, is_fraction = stan_data.find_bounded_entries(items, spec.monotone)
        first_effect = items.effect_count.cumsum() - items.effect_count
        gain_per_entry = gain / np.add.reduceat(is_positive, first_effect)
        entry = np.log(np.expm1(gain_per_entry.repeat(items.effect_count))) * is_positive
        profile_count = len(data.q.profiles)
        point = {
            "intercept": intercept.repeat(step_count),
            "entry_free": entry + rng.normal(0, 0.5, len(entry)) * is_fraction,
            "log_weight": rng.normal(-np.log(profile_count), 0.3, profile_count),
        }
        if spec.raters:
            point["severity"] = np.zeros(data.sizes["raters"])
            point["caseload"] = np.zeros(data.caseload_regressors.shape[1])
        if spec.raters == "hrm":
            point["variability"] = rng.uniform(0.4, 0.8, data.sizes["raters"])
        elif spec.raters:
            free_count = sum(len(data.ratings.labels[facet]) - 1 for facet in spec.facets)
            point["facet_free"] = np.zeros(free_count)
        if spec.raters == "random":
            point["severity_sd"] = np.full(data.sizes["raters"], 0.4)
            point["pair_raw"] = np.zeros(len(data.pairs.rater))
        return point


class CDMSampler(MCMC[CDMData]):
    program_class = CDMProgram
