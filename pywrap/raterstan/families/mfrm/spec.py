"""The options and priors of a many-facet Rasch model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import stanmodels
from raterstan.core.priors import SD_DISTRIBUTIONS, PriorChoice, PriorOptions, Priors
from raterstan.core.spec import ModelSpec, Reference
from raterstan.data.ratings.table import validate_facet_names
from raterstan.utils.validation import validate_choice


def _build_prior_options(
    default: str, distributions: tuple[str, ...] = ("normal",)
) -> PriorOptions:
    return PriorOptions(default, default, distributions)  # the paper has no priors


_PRIOR_OPTIONS = {
    "ability_mean": _build_prior_options("normal(0, 5)"),
    "ability_sd": _build_prior_options("half_normal(5)", SD_DISTRIBUTIONS),
    "severity": _build_prior_options("normal(0, 2)"),
    "difficulty": _build_prior_options("normal(0, 3)"),
    "facet": _build_prior_options("normal(0, 3)"),
    "threshold": _build_prior_options("normal(0, 5)"),
    "slope": _build_prior_options("lognormal(0, 0.5)", ("lognormal",)),
}
_TABLE_NAMES = ["facets", "categories", "agreement", "unexpected", "anchors", "rater_fit"]
RESERVED_FACET_NAMES = [*_PRIOR_OPTIONS, "ability", "row", *_TABLE_NAMES]

_LINACRE = Reference(
    "Linacre, 1989", "Linacre, J. M. (1989). Many-facet Rasch measurement. MESA Press."
)
GUO_WIND = Reference(
    "Guo & Wind, 2021",
    "Guo, W., & Wind, S. A. (2021). An iterative parametric bootstrap approach to evaluating rater "
    "fit. Applied Psychological Measurement. https://doi.org/10.1177/01466216211013105",
)
_MASTERS = Reference(
    "Masters, 1982",
    "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47, 149-174.",
)
_ANDRICH = Reference(
    "Andrich, 1978",
    "Andrich, D. (1978). A rating formulation for ordered response categories. Psychometrika, 43, "
    "561-573. https://doi.org/10.1007/BF02293814",
)


@dataclass(frozen=True, init=False)
class MFRMSpec(ModelSpec):
    """`MFRM` documents the options."""

    scale: Literal["rating", "partial_credit"]
    slopes: bool
    facets: tuple[str, ...]
    thresholds_by: str
    priors: Priors

    def __init__(
        self,
        scale: Literal["rating", "partial_credit"] = "rating",
        slopes: bool = False,
        facets: Sequence[str] = (),
        thresholds_by: str = "item",
        priors: PriorChoice = "default",
    ) -> None:
        validate_choice("scale", scale, ["rating", "partial_credit"])
        validate_choice("slopes", slopes, [False, True])
        facets = validate_facet_names(facets, RESERVED_FACET_NAMES)
        scale_facets = ["item"] if scale == "rating" else ["item", "rater", *facets]
        validate_choice(f"With scale={scale!r}, thresholds_by", thresholds_by, scale_facets)
        options = {name: x for name, x in _PRIOR_OPTIONS.items() if slopes or name != "slope"}
        super().__init__(
            scale=scale,
            slopes=bool(slopes),
            facets=facets,
            thresholds_by=thresholds_by,
            priors=Priors.from_choice(priors, options),
        )

    @property
    def variant(self) -> stanmodels.Variant:
        return stanmodels.find("mfrm", scale=self.scale, slopes=self.slopes)

    @property
    def roles(self) -> list[str]:
        return ["person", "rater", "item", "score", "group", *self.facets]

    @property
    def full_name(self) -> str:
        scale = "rating scale" if self.scale == "rating" else "partial credit"
        if self.slopes:
            return f"generalized {scale} many-facet model, with a slope for each rater"
        return f"{scale} many-facet Rasch model"

    @property
    def references(self) -> list[Reference]:
        references = [_ANDRICH if self.scale == "rating" else _MASTERS, _LINACRE]
        return [*references, GUO_WIND] if self.slopes else references

    def describe(self) -> str:
        return super().describe().replace("per item", f"per {self.thresholds_by}")
