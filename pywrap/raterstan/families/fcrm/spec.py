"""The options and priors of a forced-choice ranking model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import stanmodels
from raterstan.core.priors import SD_DISTRIBUTIONS, PriorChoice, PriorOptions, Priors
from raterstan.core.spec import ModelSpec, Reference
from raterstan.data.rankings.picks import RANKING_ROLES
from raterstan.data.rankings.statements import KEY_COLUMNS
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice

_PRIORS = {
    "location": PriorOptions("normal(0, 2)", "normal(0, 2)", ("normal",), is_centered=True),
    "loading": PriorOptions("normal(0, 1.5)", "normal(0, 1.5)", ("normal",), is_centered=True),
    "intercept": PriorOptions("normal(0, 2)", "normal(0, 2)", ("normal",), is_centered=True),
    "discrimination": PriorOptions("lognormal(0, 0.5)", "lognormal(0, 1)", ("lognormal",)),
    "trait_sd": PriorOptions("lognormal(0, 0.5)", "lognormal(0, 1)", ("lognormal",)),
    "latitude": PriorOptions("lognormal(0, 0.5)", "lognormal(0, 1)", ("lognormal",)),
    "leniency": PriorOptions("normal(0, 1)", "normal(0, 1)", ("normal",), is_centered=True),
    "leniency_sd": PriorOptions("half_normal(1)", "precision_gamma(0.01, 0.01)", SD_DISTRIBUTIONS),
    "task_difficulty": PriorOptions("normal(0, 2)", "normal(0, 2)", ("normal",), is_centered=True),
    "correlation": PriorOptions("lkj(1)", "lkj(1)", ("lkj",)),
}
_HUNG_HUANG_2022 = Reference(
    "Hung & Huang, 2022",
    "Hung, S.-P., & Huang, H.-Y. (2022). Forced-choice ranking models for raters' ranking data. "
    "Journal of Educational and Behavioral Statistics, 47(5), 603-634.",
)
_BIRNBAUM_1968 = Reference(
    "Birnbaum, 1968",
    "Birnbaum, A. (1968). Some latent trait models and their use in inferring an examinee's "
    "ability. In F. M. Lord & M. R. Novick (Eds.), Statistical theories of mental test scores "
    "(pp. 397-479). Addison-Wesley.",
)
_PLACKETT_1975 = Reference(
    "Plackett, 1975",
    "Plackett, R. L. (1975). The analysis of permutations. Applied Statistics, 24(2), 193-202.",
)
_LUCE_2005 = Reference(
    "Luce, 2005", "Luce, R. D. (2005). Individual choice behavior: A theoretical analysis. Dover."
)


@dataclass(frozen=True, init=False)
class FCRMSpec(ModelSpec):
    """The options of `FCRM`, which documents them."""

    discrimination: Literal["item", "trait"] | None
    leniency: Literal["fixed", "random"] | None
    tasks: bool
    priors: Priors
    process: Literal["ideal_point", "dominance"]

    option_columns: ClassVar = {"statements": KEY_COLUMNS}

    def __init__(
        self,
        discrimination: Literal["item", "trait"] | None = "item",
        leniency: Literal["fixed", "random", "default"] | None = "default",
        tasks: bool = False,
        priors: PriorChoice = "default",
        process: Literal["ideal_point", "dominance"] = "ideal_point",
    ) -> None:
        validate_choice("process", process, ["ideal_point", "dominance"])
        is_dominance = process == "dominance"
        if leniency == "default":
            leniency = None if is_dominance else "fixed"
        validate_choice("discrimination", discrimination, ["item", "trait", None])
        validate_choice("leniency", leniency, ["fixed", "random", None])
        validate_choice("tasks", tasks, [False, True])
        if is_dominance and leniency:
            raise DataError(
                f"leniency={leniency!r} is not identified with process='dominance' (2PL-RANK). "
                "Leniency adds a constant to the utility of every statement in a block, so it "
                "cancels in the ranking. Omit it, or fit an ideal-point model such as 2P-FCRM-L."
            )
        if is_dominance and discrimination != "item":
            raise DataError(
                "process='dominance' (2PL-RANK) has one loading per statement, so discrimination "
                f"must be 'item'; got {discrimination!r}."
            )
        has_parameter = {
            "location": not is_dominance,
            "latitude": not is_dominance,
            "loading": is_dominance,
            "intercept": is_dominance,
            "discrimination": discrimination and not is_dominance,
            "trait_sd": not discrimination,
            "leniency": leniency,
            "leniency_sd": leniency == "random",
            "task_difficulty": tasks,
        }
        prior_options = {name: x for name, x in _PRIORS.items() if has_parameter.get(name, True)}
        super().__init__(
            discrimination=discrimination,
            leniency=leniency,
            tasks=bool(tasks),
            priors=Priors.from_choice(priors, prior_options),
            process=process,
        )

    @classmethod
    def from_variant(cls, variant: stanmodels.Variant, **options: Any) -> Self:
        switches: dict[str, Any] = dict(variant.switches)
        switches["discrimination"] = "item" if switches.pop("slopes") else None
        return cls(**(switches | options))

    @property
    def variant(self) -> stanmodels.Variant:
        slopes = self.discrimination is not None
        return stanmodels.find(
            "fcrm", process=self.process, slopes=slopes, leniency=self.leniency, tasks=self.tasks
        )

    @property
    def roles(self) -> list[str]:
        return RANKING_ROLES

    @property
    def full_name(self) -> str:
        facets = "many-faceted " if self.tasks else ""
        if self.is_dominance:
            return f"{facets}Plackett-Luce ranking model with two-parameter logistic statements"
        prefix = "two-parameter" if self.discrimination else "one-parameter"
        suffix = f" with {self.leniency} rater leniency" if self.leniency else ""
        return f"{prefix} {facets}forced-choice ranking model{suffix}"

    @property
    def references(self) -> list[Reference]:
        return (
            [_BIRNBAUM_1968, _LUCE_2005, _PLACKETT_1975]
            if self.is_dominance
            else [_HUNG_HUANG_2022]
        )

    @property
    def is_dominance(self) -> bool:
        """Whether the response process is dominance (2PL-RANK) rather than ideal point."""
        return self.process == "dominance"

    def describe(self) -> str:
        suffix = "; one discrimination per trait" if self.discrimination == "trait" else ""
        return super().describe() + suffix
