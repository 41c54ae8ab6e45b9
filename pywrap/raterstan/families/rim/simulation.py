"""Simulated responses, as in the simulation studies of Wang, Qiu, Chen, Ro and Jin (2017)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterstan.core.simulation import (
    Simulation,
    SimulationDesign,
    label_parameters,
    make_numbered_labels,
    parse_generating_value,
    validate_simulation_size,
)
from raterstan.data.rankings.plackett_luce import draw_ranks
from raterstan.data.rankings.statements import index_statements
from raterstan.data.rankings.table import (
    MAX_BLOCK_SIZE,
    MAX_SIMULATED_RANKING_COUNT,
    index_rankings,
)
from raterstan.families.rim.data.forms import build_linked_pairs, build_ring
from raterstan.families.rim.data.model_data import RIMData
from raterstan.families.rim.data.validation import MAX_STATEMENT_COUNT, MAX_TRAIT_COUNT
from raterstan.families.rim.likelihood import RIMLikelihood, compute_derived_parameters
from raterstan.families.rim.spec import RIMSpec
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice


@dataclass(frozen=True, kw_only=True)
class RIMSimulationDesign(SimulationDesign[RIMSpec]):
    """The design of a simulation of choices or rankings.

    Parameters
    ----------
    persons : int, default 500
        The number of persons.
    traits : int, default 3
        The number of traits.
    statements_per_trait : int or list of int, default 6
        One count for all traits, or one per trait.
    linking : {"complete", "minimum", "none"}, optional
        The form: every pair across traits, a ring, or each statement once. By default "complete"
        for pairs and "minimum" for larger blocks.
    pairs_per_person : int, optional
        The number of pairs or blocks that are drawn at random for each person; by default all.
    block_size : int, default 2
        The number of statements per block. Blocks of 3 to 6 are ranked, and follow the ring.
    values : dict, optional
        Generating values of "utility", "trait_mean" or "covariance". Utilities are centered
        within each trait, and their mean is added to the trait's. A scalar covariance is each
        trait's variance.
    """

    traits: int = 3
    statements_per_trait: int | Sequence[int] = 6
    linking: str | None = None
    pairs_per_person: int | None = None
    block_size: int = 2

    def __post_init__(self) -> None:
        self.validate_counts(persons=1, traits=1, pairs_per_person=1, block_size=2)
        self.validate_count_list("statements_per_trait", 1)
        validate_choice("block_size", self.block_size, range(2, MAX_BLOCK_SIZE + 1))
        choices = [None, *(["complete"] if self.block_size == 2 else []), "minimum", "none"]
        validate_choice(f"With blocks of {self.block_size}, linking", self.linking, choices)
        if np.size(self.statements_per_trait) not in {1, self.traits}:
            raise DataError(
                f"statements_per_trait must be one number, or one per trait ({self.traits}); got "
                f"{self.statements_per_trait!r}."
            )
        total = self.traits * np.mean(self.statements_per_trait)
        if self.traits > MAX_TRAIT_COUNT or not self.block_size <= total <= MAX_STATEMENT_COUNT:
            raise DataError(
                f"A simulation allows up to {MAX_TRAIT_COUNT} traits and {self.block_size} to "
                f"{MAX_STATEMENT_COUNT:,} statements; got {self.traits:,} and {total:,.0f}."
            )

    def simulate(self, spec: RIMSpec, rng: np.random.Generator) -> Simulation:
        trait = np.repeat(range(self.traits), np.resize(self.statements_per_trait, self.traits))
        labels, size = make_numbered_labels("s", np.arange(len(trait))), self.block_size
        key = pd.DataFrame({"statement": labels, "trait": make_numbered_labels("d", trait)})
        blocks = self._build_blocks(trait)
        block = self._assign_blocks(len(blocks), rng)
        person = make_numbered_labels("p", np.indices(block.shape)[0].ravel())
        items = labels[blocks[block.ravel()]]
        rows = pd.DataFrame(
            {
                "person": person.repeat(size),
                "block": make_numbered_labels("b", block.ravel()).repeat(size),
                "item": items.ravel(),
                "rank": np.tile(np.arange(size) + 1, len(items)),
            }
        )
        rankings = index_rankings(rows)
        data = RIMData(spec, rankings, index_statements(rows, rankings.labels["item"], key))
        truth = self._draw_parameters(data, rng)
        # The placeholder ranks follow the order of `items`, whose rows are in the rankings' order.
        log_odds = RIMLikelihood(data).compute_predictor(truth)
        ranks = draw_ranks(log_odds, rankings.entry_ranking, rng).reshape(size, -1)[::-1].T
        if size > 2:
            table = rows.assign(rank=ranks.ravel())
        else:
            choices = {"first": items[:, 0], "second": items[:, 1], "chosen": items[ranks == 1]}
            table = pd.DataFrame({"person": person, **choices})
        return Simulation(table, label_parameters(truth, data.parameters), statements=key)

    def _build_blocks(self, trait: IntArray) -> IntArray:
        """Return the form as a (block, position) array of statements."""
        size = self.block_size
        if self.linking == "none":
            if len(trait) % size:
                raise DataError(
                    f"With linking='none', the number of statements ({len(trait)}) must be a "
                    f"multiple of block_size ({size})."
                )
            return build_ring(trait).reshape(-1, size)
        if size == 2:
            return build_linked_pairs(trait, self.linking or "complete")
        starts = np.arange(0, len(trait), size - 1)
        return build_ring(trait)[(starts[:, None] + np.arange(size)) % len(trait)]

    def _assign_blocks(self, block_count: int, rng: np.random.Generator) -> IntArray:
        """Return one row of block indices per person."""
        count = min(self.pairs_per_person or block_count, block_count)
        # Permuting the blocks costs about 1% of a simulated response per person and block.
        cost = self.persons * max(count, block_count / 100)
        validate_simulation_size(cost, MAX_SIMULATED_RANKING_COUNT, "responses")
        return np.sort([rng.permutation(block_count)[:count] for _ in range(self.persons)])

    def _draw_parameters(self, data: RIMData, rng: np.random.Generator) -> ParameterValues:
        fixed, names = {}, sorted(data.parameters.keys() & {"utility", "trait_mean", "covariance"})
        for name, value in self.values.items():
            validate_choice("A generating value", name, names)
            fixed[name] = parse_generating_value(name, value, data.parameters[name])
        trait, count = data.statements.trait, data.sizes["traits"]
        if np.size(self.values.get("covariance", [])) == 1:  # each trait's variance after centering
            fixed["covariance"] *= np.eye(count) * count / (count - 1)
        utility = fixed.get("utility", rng.normal(size=len(trait)))
        mean_utility = np.bincount(trait, utility) / np.bincount(trait)
        truth = {"utility": utility - mean_utility[trait]}
        if count == 1:
            return truth
        mean = fixed.get("trait_mean", np.zeros(count))
        mean = mean + mean_utility if "utility" in fixed else mean
        centering = np.eye(count) - 1 / count
        covariance = centering @ fixed.get("covariance", _build_covariance(count)) @ centering
        if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] < -1e-9:
            raise DataError("The generating covariance must be symmetric positive semidefinite.")
        traits = rng.multivariate_normal(mean, covariance, self.persons, method="eigh") @ centering
        truth |= {"trait": traits, "trait_mean": mean - mean.mean(), "covariance": covariance}
        return truth | compute_derived_parameters(truth)


def _build_covariance(trait_count: int) -> FloatArray:
    """Return the paper's matrix: all traits but the last have variance 1 and covariance -0.2.

    That is not positive semidefinite for more than 6 traits. Then each trait has variance 0.3,
    close to the estimates in the paper's empirical study.
    """
    if trait_count > 6:
        return np.eye(trait_count) * 0.3 * trait_count / (trait_count - 1)
    expansion = np.vstack([np.eye(trait_count - 1), -np.ones(trait_count - 1)])
    return expansion @ (1.2 * np.eye(trait_count - 1) - 0.2) @ expansion.T
