"""The priors and the description of the Rasch ipsative model."""

from dataclasses import dataclass
from typing import ClassVar

import stanmodels
from raterstan.core.priors import PriorChoice, PriorOptions, Priors
from raterstan.core.spec import ModelSpec, Reference
from raterstan.data.rankings.pairs import OUTCOMES, SIDES
from raterstan.data.rankings.picks import RANKING_ROLES
from raterstan.data.rankings.statements import KEY_COLUMNS

_LOCATION_PRIOR = PriorOptions("normal(0, 2)", "normal(0, 1)", ("normal",), is_centered=True)
_COVARIANCE_DISTRIBUTIONS = "lognormal_sd", "inv_wishart"
_PRIORS = {
    "utility": _LOCATION_PRIOR,
    "trait_mean": _LOCATION_PRIOR,
    "covariance": PriorOptions("lognormal_sd(0, 1)", "inv_wishart(1)", _COVARIANCE_DISTRIBUTIONS),
}
_REFERENCE = Reference(
    "Wang et al., 2017",
    "Wang, W.-C., Qiu, X.-L., Chen, C.-W., Ro, S., & Jin, K.-Y. (2017). Item response theory "
    "models for ipsative tests with multidimensional pairwise comparison items. Applied "
    "Psychological Measurement, 41(8), 600-613.",
)


@dataclass(frozen=True, init=False)
class RIMSpec(ModelSpec):
    priors: Priors

    option_columns: ClassVar = {"statements": KEY_COLUMNS}
    column_options: ClassVar = ["groups"]

    def __init__(self, priors: PriorChoice = "default") -> None:
        super().__init__(priors=Priors.from_choice(priors, _PRIORS))

    @property
    def variant(self) -> stanmodels.Variant:
        return stanmodels.find("rim")

    @property
    def roles(self) -> list[str]:
        return [*RANKING_ROLES, *SIDES, "chosen", *OUTCOMES]

    @property
    def full_name(self) -> str:
        return "Rasch ipsative model"

    @property
    def references(self) -> list[Reference]:
        return [_REFERENCE]
