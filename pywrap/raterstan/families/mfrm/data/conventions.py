"""The reporting conventions that a Facets specification can change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice, validate_number

EXTREME_ADJUSTMENT = 0.3


@dataclass(frozen=True)
class Conventions:
    origin: float = 0.0  # the reported measure at 0 logits
    units_per_logit: float = 1.0
    fair_average: Literal["mean", "zero"] = "mean"  # the other facets' measures in a fair average
    extreme_adjustment: float = EXTREME_ADJUSTMENT  # score points, for an element's extreme total
    bias_adjustment: float = 0.5  # score points, for a bias term's extreme total
    bias_direction: Literal["ability", "difficulty"] = "ability"  # what a positive bias increases
    totals: Literal["all", "used"] = "all"  # the ratings in an element's total and count
    unexpected_z: float = 3.0  # the smallest |z| in the table of unexpected ratings
    agreement_facets: Sequence[str] = ()  # on which raters' ratings are matched, if not on all
    stopping_rule: str = ""  # a specification's criteria, which the verdict reports as not applied

    def __post_init__(self) -> None:
        validate_number("origin", self.origin, -1e6, 1e6)
        validate_number("units_per_logit", self.units_per_logit, 1e-3, 1e6)
        validate_choice("fair_average", self.fair_average, ["mean", "zero"])
        validate_number("extreme_adjustment", self.extreme_adjustment, 1e-3, 1)
        validate_number("bias_adjustment", self.bias_adjustment, 1e-3, 1)
        validate_choice("bias_direction", self.bias_direction, ["ability", "difficulty"])
        validate_choice("totals", self.totals, ["all", "used"])
        validate_number("unexpected_z", self.unexpected_z, 0, 1e6)
        facets = self.agreement_facets
        if not isinstance(facets, list | tuple) or (facets and "person" not in facets):
            raise DataError(f"agreement_facets must be a list with 'person' in it; got {facets!r}.")

    @property
    def is_rescaled(self) -> bool:
        return (self.origin, self.units_per_logit) != (0, 1)

    @property
    def unit_name(self) -> str:
        return "user units" if self.is_rescaled else "logits"

    def describe_units(self) -> list[str]:
        if not self.is_rescaled:
            return []
        return [
            f"Measures in tables are in user units: {self.origin:g} + {self.units_per_logit:g} x "
            "logits. Parameter estimates, such as severity, and anchors are in logits."
        ]

    def rescale_table(
        self, table: pd.DataFrame, measures: Iterable[str] = (), differences: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Convert columns from logits to user units. `differences`, such as SEs, get no origin.
        Columns that `table` lacks are skipped."""
        if not self.is_rescaled:
            return table
        origins = dict.fromkeys(measures, self.origin) | dict.fromkeys(differences, 0.0)
        columns = {
            name: origin + self.units_per_logit * table[name]
            for name, origin in origins.items()
            if name in table
        }
        return attach_notes(table.assign(**columns), get_notes(table) + self.describe_units())
