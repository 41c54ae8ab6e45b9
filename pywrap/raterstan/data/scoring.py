"""The options for reading new persons' data, which all families' scoring functions take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from raterstan.data.columns import MissingCodes
from raterstan.data.ratings.scores import ScoreRange


@dataclass(frozen=True)
class ScoringOptions:
    """The options of `Fit.score`. A family lists those that it accepts."""

    columns: Mapping[str, str] | None = None
    missing: MissingCodes = ()
    scores: ScoreRange | None = None
    statements: pd.DataFrame | None = None
    most: str = "lowest"


class PersonScores(NamedTuple):
    table: pd.DataFrame  # estimate, sd, lower and upper, perhaps with notes
    excluded_row_counts: Mapping[str, int]  # by reason
