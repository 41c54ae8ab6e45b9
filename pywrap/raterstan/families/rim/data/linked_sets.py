"""Which statements share a scale, and which parameters the design therefore identifies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.data.linking import label_components
from raterstan.data.rankings.statements import Statements
from raterstan.utils.arrays import IntArray, build_count_matrix
from raterstan.utils.formatting import format_list


@dataclass(frozen=True)
class LinkedSets:
    """The connected components of the graph of compared statements, each of which is one scale.

    The likelihood leaves each set's origin free, so a quantity is identified only if it is
    invariant to shifting one set.
    """

    labels: pd.Index  # of the statements
    statements: Statements
    set_index: IntArray  # by statement
    is_utility_identified: IntArray  # by statement
    is_mean_identified: IntArray  # by trait

    @classmethod
    def from_pairs(
        cls, first: IntArray, second: IntArray, labels: pd.Index, statements: Statements
    ) -> Self:
        set_index, trait = label_components(first, second, len(labels)), statements.trait
        shape = set_index.max() + 1, trait.max() + 1
        counts = build_count_matrix(set_index, trait, 1, shape).toarray()
        proportions = counts / counts.sum(axis=0)
        is_balanced = np.isclose(proportions, proportions.mean(axis=1, keepdims=True)).all(axis=0)
        is_in_one_set = proportions.max(axis=0) == 1
        return cls(labels, statements, set_index, is_in_one_set[trait], is_balanced)

    @property
    def has_identified_means(self) -> bool:
        return bool(self.is_mean_identified.all())

    def to_table(self) -> pd.DataFrame:
        columns = {
            "trait": self.statements.trait_labels,
            "scale": self.set_index + 1,
            "statements_on_scale": np.bincount(self.set_index)[self.set_index],
            "utility_identified": self.is_utility_identified,
        }
        notes = self.describe_limitations() or ["All statements are on a common scale."]
        return attach_notes(pd.DataFrame(columns, self.labels.rename("statement")), notes)

    def describe_limitations(self) -> list[str]:
        if not self.set_index.any():
            return []
        notes = [
            f"The design links the statements into {self.set_index.max() + 1} separate scales "
            "(see the linking table). Utilities are comparable only within a scale."
        ]
        if not self.has_identified_means:
            traits = format_list(self.statements.traits[~self.is_mean_identified])
            notes.append(
                f"Trait means ({traits}) are confounded with the statements' utilities and are "
                "determined only by the priors. Interpret each person's profile relative to the "
                "population mean (column from_mean)."
            )
        return notes
