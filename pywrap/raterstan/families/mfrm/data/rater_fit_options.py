"""The options of the test of rater fit."""

from dataclasses import dataclass
from numbers import Real

from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice, validate_count

RATER_FIT_METHODS = ["iterative", "traditional", "rule_of_thumb", "slope"]


@dataclass(frozen=True)
class RaterFitOptions:
    method: str = "iterative"
    replicates: int = 200
    level: float = 0.05
    limits: tuple[float, float] = (0.8, 1.2)  # for the rule of thumb
    interpolate: bool = False

    def __post_init__(self) -> None:
        validate_choice("The method of rater_fit", self.method, RATER_FIT_METHODS)
        if not (isinstance(self.level, Real) and 0 < self.level < 0.5):
            raise DataError(f"level must be between 0 and 0.5; got {self.level!r}.")
        min_count = round(2 / self.level) - 1
        validate_count(f"At level {self.level}, replicates", self.replicates, min_count)
        match self.limits:
            case [Real(), Real()] if 0 <= self.limits[0] < self.limits[1]:
                return
        raise DataError(f"limits must be two mean squares, as in [0.5, 1.5]; got {self.limits!r}.")
