"""The data and initial values of the consensus Stan programs."""

from functools import cached_property

import numpy as np

from raterstan.core.stan_program import ChainInitialization, StanProgram
from raterstan.families.cct.data.model_data import CCTData
from raterstan.families.cct.estimators.regularized import RegularizedSolver, compute_typical_sd
from raterstan.families.cct.estimators.solution import FixedPointSolution
from raterstan.inference.mcmc import MCMC
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.progress import Progress


class CCTProgram(StanProgram[CCTData]):
    @cached_property
    @limit_blas_threads()
    def _solution(self) -> FixedPointSolution:
        """The regularized estimates, which set the priors' unit and the initial values."""
        return RegularizedSolver(self.data).solve()

    def build_design_data(self) -> dict[str, object]:
        self.data.validate_no_ml_options()
        panel = self.data.panel
        return {
            "N": len(panel),
            "P": len(panel.persons),
            "R": len(panel.raters),
            "person": panel.persons.codes + 1,
            "rater": panel.raters.codes + 1,
            "score": panel.score,
            "error_sd": compute_typical_sd(self.data, self._solution.point),
        }

    @limit_blas_threads()
    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization:
        """Start at the regularized biases, and jitter the rest by their standard errors."""
        spec, point, conditional = self.data.spec, self._solution.point, self._solution.consensus
        errors = self._solution.compute_standard_errors()
        scale_deviation = point.get("scale", np.ones(1)) - 1
        bias_at_mean = point.get("shift", 0) + scale_deviation * self.data.panel.score.mean()
        raw = {
            "shift": bias_at_mean / compute_typical_sd(self.data, point),
            "scale": scale_deviation,
        }
        biases = {f"{name}_raw": raw[name] - raw[name].mean() for name in spec.bias_names}
        initial_values = []
        for _ in range(chain_count):
            values = {x: point[x] * np.exp(rng.normal(0, errors[x])) for x in spec.precision_names}
            consensus = conditional.mean + rng.normal(0, np.sqrt(conditional.variance))
            population = {"consensus_mean": consensus.mean(), "consensus_sd": consensus.std()}
            initial_values.append(values | {"consensus": consensus} | population | biases)
        return ChainInitialization(initial_values)


class CCTMCMC(MCMC[CCTData]):
    program_class = CCTProgram
