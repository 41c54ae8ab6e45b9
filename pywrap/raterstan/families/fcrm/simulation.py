"""Simulated rankings, with the generating distributions of the paper's studies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raterstan.core.parameter import Parameter
from raterstan.core.simulation import (
    Simulation,
    SimulationDesign,
    assign_ring_raters,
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
from raterstan.families.fcrm.data.model_data import FCRMData, center_within_sets
from raterstan.families.fcrm.likelihood import compute_log_odds
from raterstan.families.fcrm.spec import FCRMSpec
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count
from raterstan.utils.validation import validate_choice, validate_count


@dataclass(frozen=True, kw_only=True)
class FCRMSimulationDesign(SimulationDesign[FCRMSpec]):
    """A design of rankings. The default is that of the paper's Simulation 1.

    Parameters
    ----------
    persons : int, default 500
        The number of persons.
    values : dict, optional
        Generating values to fix, by parameter, such as ``{"leniency": [-1, 0, 1]}``.
    raters : int, optional
        The number of raters. By default 5 if the model has leniency, else none (self-reports).
    raters_per_person : int, optional
        By default all raters. Fewer are assigned in a ring, as in the paper's Table 1.
    tasks : int, optional
        The number of tasks. By default 3 if the model has tasks.
    traits : int, default 3
        The number of traits.
    blocks : int, default 10
        The number of blocks.
    block_size : int or list of int, default 3
        The statements per block, from 2 to 6. The blocks cycle through a list.
    statements_per_trait : int or list of int, optional
        The size of each trait's statement pool. By default no statement is reused. With one number
        per trait, the blocks run through all combinations.
    ranks : {"all", "most", "most_least"}, default "all"
        The ranks that are observed.
    keyed : bool, default False
        Whether to add a `keying` column with the sign of each generating location or loading.
    """

    raters: int | None = None
    raters_per_person: int | None = None
    tasks: int | None = None
    traits: int = 3
    blocks: int = 10
    block_size: int | Sequence[int] = 3
    statements_per_trait: int | Sequence[int] | None = None
    ranks: str = "all"
    keyed: bool = False

    def __post_init__(self) -> None:
        self.validate_counts(persons=1, traits=1, blocks=1, raters=1, raters_per_person=1, tasks=1)
        if self.statements_per_trait is not None:
            for count in np.ravel(self.statements_per_trait).tolist():
                validate_count("statements_per_trait", count, 1)
        pool_count = len(self.crossed_pool_sizes)
        if pool_count and not pool_count == self.traits == self.block_size:
            raise DataError(
                "The length of statements_per_trait must equal traits and block_size; got "
                f"{pool_count}, {self.traits} and {self.block_size}."
            )
        self.validate_count_list("block_size", 2)
        for size in np.ravel(self.block_size).tolist():
            validate_choice("block_size", size, range(2, MAX_BLOCK_SIZE + 1))
        validate_choice("ranks", self.ranks, ["all", "most", "most_least"])

    @property
    def crossed_pool_sizes(self) -> list[int]:
        """`statements_per_trait` if it is a list, and otherwise an empty list."""
        sizes = self.statements_per_trait
        return np.ravel(sizes).tolist() if sizes is not None and np.ndim(sizes) else []

    def simulate(self, spec: FCRMSpec, rng: np.random.Generator) -> Simulation:
        rows = self._build_assignments(spec).merge(self._build_blocks(rng), how="cross")
        rankings = index_rankings(rows)
        data = FCRMData(spec, rankings, index_statements(rows, rankings.labels["item"], None))
        truth = self._draw_parameters(data, rng)

        ranking, item = rankings.entry_ranking, rankings.entry_item
        rank = draw_ranks(compute_log_odds(data.indices, truth), ranking, rng).astype(float)
        is_most, is_least = rank == 1, rank == np.bincount(ranking)[ranking]
        is_observed = {"all": rank > 0, "most": is_most, "most_least": is_most | is_least}
        table = rankings.build_index()[ranking].to_frame(index=False)
        sort_columns = [*table.columns, "item"]
        table["item"] = rankings.labels["item"][item]
        table["trait"] = data.statements.traits[data.statements.trait[item]]
        table["rank"] = pd.array(np.where(is_observed[self.ranks], rank, np.nan), dtype="Int64")
        if self.keyed:
            table["keying"] = np.where(truth[data.signed_parameter] < 0, -1, 1)[item]
        table = table.sort_values(sort_columns, ignore_index=True)
        return Simulation(table, label_parameters(truth, data.parameters))

    def _build_assignments(self, spec: FCRMSpec) -> pd.DataFrame:
        """Return one row per combination of a person, a rater of that person and a task."""
        rater_count = self.raters or (5 if spec.leniency else 0)
        task_count = self.tasks or (3 if spec.tasks else 0)
        if self.raters_per_person and self.raters_per_person > rater_count:
            raise DataError(
                f"raters_per_person is {self.raters_per_person}, but the design has only "
                f"{format_count(rater_count, 'rater')}."
            )
        shape = self.persons, self.raters_per_person or max(rater_count, 1), max(task_count, 1)
        ranking_count = np.prod(shape, dtype=float) * self.blocks
        validate_simulation_size(ranking_count, MAX_SIMULATED_RANKING_COUNT, "rankings")
        person, slot, task = np.indices(shape).reshape(3, -1)
        rows = pd.DataFrame({"person": make_numbered_labels("p", person)})
        if rater_count:
            rows["rater"] = make_numbered_labels("r", assign_ring_raters(person, slot, rater_count))
        if task_count:
            rows["task"] = make_numbered_labels("t", task)
        return rows

    def _build_blocks(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return one row per statement in a block, with a placeholder rank.

        Each block takes the least used traits, so that its traits are distinct where possible.
        """
        max_pool_size = self.blocks * MAX_BLOCK_SIZE  # so large that no statement is reused
        pool_sizes = np.resize(self.statements_per_trait or max_pool_size, self.traits)
        total_counts, rows = np.zeros(self.traits, int), []
        for block, size in enumerate(np.resize(self.block_size, self.blocks)):
            block_counts = np.zeros(self.traits, int)
            for rank in range(1, size + 1):
                trait = np.lexsort((rng.random(self.traits), total_counts, block_counts))[0]
                pool_size, count = pool_sizes[trait], total_counts[trait]
                if block_counts[trait] == pool_size:
                    raise DataError(
                        f"statements_per_trait={self.statements_per_trait} gives too few "
                        f"statements for a block of {size}."
                    )
                if self.crossed_pool_sizes:
                    index = block // math.prod(self.crossed_pool_sizes[:trait])
                else:  # Each cycle through a pool has a new offset, so that the pairings vary.
                    index = count + (count // pool_size * trait if size <= self.traits else 0)
                rows.append((block, trait, index % pool_size, rank))
                total_counts[trait] += 1
                block_counts[trait] += 1
        if not total_counts.all():
            raise DataError(f"blocks={self.blocks} is too few to measure {self.traits} traits.")
        blocks, traits, indices, ranks = np.array(rows).T
        return pd.DataFrame({"block": make_numbered_labels("b", blocks)}).assign(
            item=make_numbered_labels("d", traits) + make_numbered_labels("s", indices),
            trait=make_numbered_labels("trait", traits),
            rank=ranks,
        )

    def _draw_parameters(self, data: FCRMData, rng: np.random.Generator) -> ParameterValues:
        for name in self.values:
            validate_choice("A generating value", name, data.parameters)
        truth: ParameterValues = {}
        generators: dict[str, Any] = {
            "location": lambda shape: rng.uniform(-2, 2, shape),
            "loading": lambda shape: rng.uniform(0.7, 1.5, shape) * _draw_keying(data, rng),
            "intercept": lambda shape: rng.uniform(-1, 1, shape),
            "discrimination": lambda shape: rng.uniform(0.5, 1.5, shape),
            "trait_sd": np.ones,
            "latitude": lambda shape: np.resize([1.10, 0.79, 0.59], shape),
            "leniency": lambda shape: rng.uniform(-0.5, 0.5, shape),
            "leniency_sd": lambda shape: np.sqrt(np.resize([0.5, 0.5, 1, 1.5, 1.5], shape)),
            "task_difficulty": lambda shape: np.linspace(-0.5, 0.5, *shape),
            "correlation": lambda shape: 0.5 + 0.5 * np.eye(self.traits),
            "trait": lambda shape: (
                np.asarray(rng.standard_normal(shape))
                @ np.linalg.cholesky(truth["correlation"]).T
                * truth.get("trait_sd", 1)
            ),
            "pair_leniency": lambda shape: rng.normal(
                truth["leniency"][data.pairs.rater], truth["leniency_sd"][data.pairs.rater]
            ),
        }
        for name in filter(data.parameters.__contains__, generators):
            parameter = data.parameters[name]
            value = generators[name](parameter.shape)
            if name in self.values:
                value = _parse_fixed_value(name, self.values[name], parameter)
            if name == "intercept":
                value = center_within_sets(value, data.item_set)
            truth[name] = value - value.mean() if parameter.sums_to_zero else value
        return truth


def _draw_keying(data: FCRMData, rng: np.random.Generator) -> FloatArray:
    """Reverse a random third of each trait's statements, rounded down."""
    keying = np.ones(data.sizes["statements"])
    for trait in range(data.sizes["traits"]):
        items = np.flatnonzero(data.statements.trait == trait)
        keying[rng.choice(items, len(items) // 3, replace=False)] = -1
    return keying


def _parse_fixed_value(name: str, raw_value: ArrayLike, parameter: Parameter) -> FloatArray:
    is_positive = name in {"discrimination", "latitude", "leniency_sd", "trait_sd"}
    value = parse_generating_value(name, raw_value, parameter, 0 if is_positive else -np.inf)
    if name == "correlation":
        np.fill_diagonal(value, 1)
        if np.linalg.eigvalsh(value)[0] <= 0 or (value != value.T).any():
            raise DataError(
                "The generating correlation matrix must be symmetric and positive definite; got "
                f"{raw_value!r}."
            )
    return value
