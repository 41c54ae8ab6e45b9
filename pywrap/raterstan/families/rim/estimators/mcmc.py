"""The inputs of the Stan program, and the estimator that also fits each group separately."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from raterstan.core.results import Posterior
from raterstan.core.stan_program import ChainInitialization, StanProgram
from raterstan.families.rim.data.model_data import RIMData
from raterstan.families.rim.estimators.approximation import (
    NormalApproximation,
    approximate_posterior,
)
from raterstan.families.rim.estimators.group_comparison import compare_groups
from raterstan.families.rim.likelihood import compute_derived_parameters
from raterstan.inference.mcmc import MCMC
from raterstan.utils.arrays import IntArray, ParameterValues, build_count_matrix, factorize_codes
from raterstan.utils.progress import Progress

# If this proportion of the persons responded to a pair, a dense column over all persons is faster.
MIN_DENSE_PROPORTION = 0.15


class RIMProgram(StanProgram[RIMData]):
    @cached_property
    def approximation(self) -> NormalApproximation:
        sds = (self.data.spec.priors[name].arguments[1] for name in ["utility", "trait_mean"])
        return approximate_posterior(self.data.comparisons, self.data.statements.trait, *sds)

    def build_design_data(self) -> dict[str, object]:
        data, rankings = self.data, self.data.rankings
        trait, item = data.statements.trait, rankings.entry_item
        person_count, trait_count = int(data.entry_person.max()) + 1, data.sizes["traits"]
        winner, loser = self._find_dense_entries(person_count)
        is_sparse = np.bincount(rankings.entry_ranking[winner], minlength=len(rankings)) == 0
        sparse_rankings, sparse_entries = rankings.select_rankings(is_sparse)
        first, second, pair = _factorize_pairs(item[winner], item[loser])
        person = data.entry_person[winner]
        response_counts = np.bincount(pair * person_count + person, None, person_count * len(first))
        trait_wins = build_count_matrix(person, trait[item[winner]], 1, (person_count, trait_count))
        return {
            "N": person_count,
            "D": trait_count,
            "S": len(trait),
            "statement_trait": trait + 1,
            "P": len(first),
            "pair_first": first + 1,
            "pair_second": second + 1,
            "answers": response_counts,
            "trait_wins": trait_wins.toarray(),
            "statement_wins": np.bincount(item[winner], minlength=len(trait)),
            **sparse_rankings.build_stan_data(),
            "entry_person": data.entry_person[sparse_entries] + 1,
            "entry_statement": sparse_rankings.entry_item + 1,
            **self.approximation.stan_data,
        }

    def _find_dense_entries(self, person_count: int) -> tuple[IntArray, IntArray]:
        """Return the winning and losing entries of the pairs that reach MIN_DENSE_PROPORTION."""
        item = self.data.rankings.entry_item
        by_format = self.data.rankings.split_by_format(np.arange(len(item)))
        loser, winner = next((x for _, x in by_format if len(x) == 2), np.empty((2, 0), int))
        pair = _factorize_pairs(item[winner], item[loser])[2]
        is_dense = np.bincount(pair)[pair] >= MIN_DENSE_PROPORTION * person_count
        return winner[is_dense], loser[is_dense]

    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization:
        variances, stan_data = self.approximation
        initial_values = [
            {
                "trait_raw": rng.normal(size=stan_data["evidence"].shape),
                "value_raw": rng.normal(0, 2, self.data.sizes["statements"] - 1),
                "factor_diagonal": rng.lognormal(np.log(variances) / 2, 0.1),
                "factor_below": np.zeros(math.comb(len(variances), 2)),
            }
            for _ in range(chain_count)
        ]
        return ChainInitialization(initial_values)

    def compute_derived_parameters(self, point: ParameterValues) -> ParameterValues:
        return compute_derived_parameters(point)


class RIMSampler(MCMC[RIMData]):
    """Fits all the data with `seed`, and then any groups with `seed + 1`, `seed + 2` and so on."""

    program_class = RIMProgram

    def estimate_parameters(self, data: RIMData, seed: int, progress: Progress) -> Posterior:
        sample = super().estimate_parameters
        posterior = sample(data, seed, progress)
        if not data.groups:
            return posterior
        group_posteriors = {
            group: sample(group_data, group_seed, progress)
            for group_seed, (group, group_data) in enumerate(data.groups.items(), seed + 1)
        }
        seconds = posterior.seconds + sum(x.seconds for x in group_posteriors.values())
        return replace(posterior, report=compare_groups(data, group_posteriors), seconds=seconds)


def _factorize_pairs(winner: IntArray, loser: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return both statements of each distinct unordered pair, and each comparison's pair index."""
    if not len(winner):
        return winner, loser, winner
    (first, second), pair = factorize_codes(np.minimum(winner, loser), np.maximum(winner, loser))
    return first, second, pair
