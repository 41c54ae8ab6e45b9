"""The data and likelihood that the models of ranked blocks and pairs share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from raterstan.core.likelihood import Likelihood
from raterstan.core.model_data import ModelData
from raterstan.core.spec import ModelSpec
from raterstan.data.linking import validate_linking
from raterstan.data.rankings.statements import Statements
from raterstan.data.rankings.table import Rankings
from raterstan.families.common.pattern_counts import PatternCounts
from raterstan.utils.arrays import FloatArray

MIN_PERSON_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class RankingData[Spec: ModelSpec = ModelSpec](ModelData[Spec]):
    rankings: Rankings
    statements: Statements

    @property
    def observations(self) -> Rankings:
        return self.rankings

    def validate_statement_linking(self, random_assignment: bool) -> list[str]:
        """Raise DataError if some statements of a trait share no persons with the others. With
        `random_assignment`, return a note instead."""
        person, item = self.rankings.get_entry_codes("person"), self.rankings.entry_item
        labels, notes = self.rankings.labels["item"], []
        for code, trait in enumerate(self.statements.traits):
            mask = self.statements.trait[item] == code
            notes += validate_linking(
                f"statements of {trait}", person[mask], item[mask], labels, random_assignment
            )
        return notes


class RankingLikelihood[Data: RankingData[Any]](Likelihood[Data]):
    """The Plackett-Luce likelihood. A family's predictor is the log odds of each entry."""

    dtype: ClassVar[type] = np.float32  # twice as fast, and each ranking's term is small

    def compute_from_predictor(self, predictor: FloatArray) -> FloatArray:
        return self.data.rankings.compute_log_probabilities(predictor)

    def build_predictive_counts(self) -> PatternCounts:
        return PatternCounts(self.data.rankings, self.compute_predictor)
