"""Choices or rankings, indexed for the Rasch ipsative model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.core.priors import Prior
from raterstan.data.columns import MissingCodes, parse_numeric_column
from raterstan.data.rankings.pairs import index_pairs
from raterstan.data.rankings.statements import index_statements
from raterstan.data.rankings.table import describe_rank_direction, index_rankings
from raterstan.families.common.rankings import RankingData
from raterstan.families.rim.data.linked_sets import LinkedSets
from raterstan.families.rim.spec import RIMSpec
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


class Comparisons(NamedTuple):
    """The paired comparisons that the rankings imply."""

    person: IntArray
    winner: IntArray
    loser: IntArray
    weight: FloatArray  # gives a ranking's comparisons about the ranking's total information


@dataclass(frozen=True, eq=False, repr=False)
class RIMData(RankingData[RIMSpec]):
    pairs: pd.DataFrame | None = None  # each block's `first` and `second`, if the data are pairs
    groups: Mapping[object, RIMData] = field(default_factory=dict)  # the reference group first

    @property
    def statement_labels(self) -> pd.Index:
        return self.rankings.labels["item"].rename("statement")

    @property
    def is_multidimensional(self) -> bool:
        return len(self.statements.traits) > 1

    @property
    def response_noun(self) -> str:
        return "ranking" if self.pairs is None else "choice"

    @property
    def active_priors(self) -> dict[str, Prior]:
        return {name: prior for name, prior in self.spec.priors.items() if name in self.parameters}

    @property
    def sizes(self) -> dict[str, int]:
        labels = self.rankings.labels
        return {
            f"{self.response_noun}s": len(self.rankings),
            "persons": len(labels["person"]),
            "blocks" if self.pairs is None else "pairs": len(labels["block"]),
            "statements": len(labels["item"]),
            "traits": len(self.statements.traits),
        }

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        parameters = {"utility": Parameter((self.statement_labels,))}
        if not self.is_multidimensional:
            return parameters
        persons, traits = self.rankings.labels["person"], self.statements.traits
        matrix_axes = traits, traits.rename("other_trait")
        return parameters | {
            "trait": Parameter((persons, traits), is_structural=False),
            "trait_mean": Parameter((traits,), sums_to_zero=True),
            "covariance": Parameter(matrix_axes),
            "correlation": Parameter(matrix_axes, is_structural=False, is_derived=True),
            "differentiation": Parameter((persons,), is_structural=False, is_derived=True),
        }

    @cached_property
    def entry_person(self) -> IntArray:
        """Each entry's person. With one trait the persons are identical, so all have code 0."""
        person = self.rankings.get_entry_codes("person")
        return person if self.is_multidimensional else np.zeros_like(person)

    @cached_property
    def entry_trait(self) -> IntArray:
        """Each entry's index in the flattened (person, trait) array."""
        trait = self.statements.trait[self.rankings.entry_item]
        return self.entry_person * len(self.statements.traits) + trait

    @cached_property
    def comparisons(self) -> Comparisons:
        person, item, parts = self.entry_person, self.rankings.entry_item, []
        for ranking_format, entries in self.rankings.split_by_format(np.arange(len(item))):
            weight = np.full(entries.shape[1], 3 / (ranking_format.size + 1))
            for lower, upper in combinations(range(ranking_format.size), 2):
                if ranking_format.is_ranked(lower) or ranking_format.is_ranked(upper):
                    winner, loser = entries[upper], entries[lower]
                    parts.append((person[winner], item[winner], item[loser], weight))
        return Comparisons(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def linked_sets(self) -> LinkedSets:
        (winner, loser), _ = factorize_codes(self.comparisons.winner, self.comparisons.loser)
        return LinkedSets.from_pairs(winner, loser, self.statement_labels, self.statements)


def index_responses(
    spec: RIMSpec,
    table: pd.DataFrame,
    key: pd.DataFrame | None,
    missing: MissingCodes = (),
    best_rank: str = "lowest",
) -> RIMData:
    """Index pairs or ranked blocks whose columns are named by role. The design is not validated."""
    if "chosen" in table:
        if key is None:
            raise DataError(
                "Pairs require a key with the columns 'statement' and 'trait': pass statements=... "
                "(--statements FILE). For a Bradley-Terry model, give all statements one trait."
            )
        if "keying" in table:
            is_reversed = parse_numeric_column(table, "keying") < 0
            validate_positive_keying(table.index[is_reversed].map("in row {}".format))
        rankings, pairs = index_pairs(table, missing)
        statements = index_statements(pd.DataFrame(), rankings.labels["item"], key)
    else:
        rankings, pairs = index_rankings(table, missing, best_rank), None
        statements = index_statements(table, rankings.labels["item"], key)
    validate_positive_keying(rankings.labels["item"][statements.keying < 0])
    notes = rankings.get_notes() + statements.notes
    if pairs is None:
        notes += describe_rank_direction(table, best_rank)
    return RIMData(spec, rankings, statements, pairs, notes=notes)


def validate_positive_keying(reverse_keyed: pd.Index) -> None:
    if len(reverse_keyed):
        raise DataError(
            "The Rasch ipsative model does not allow reverse-keyed statements "
            f"({format_list(reverse_keyed)}): it assumes that the probability of choosing a "
            "statement increases with its trait. Remove them or, for ranked blocks, fit 2PL-RANK "
            "or an FCRM such as 2P-FCRM."
        )
