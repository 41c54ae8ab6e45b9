"""The options, priors and references of a cognitive diagnosis model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import stanmodels
from raterstan.core.priors import SD_DISTRIBUTIONS, PriorChoice, PriorOptions, Priors
from raterstan.core.spec import ModelSpec, Reference
from raterstan.data.ratings.table import validate_facet_names
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice

_NORMAL = ("normal",)
_ITEM_PRIORS = {
    "intercept": PriorOptions("normal(0, 2.5)", "normal(0, 4)", _NORMAL),
    "effects": PriorOptions("normal(0, 3)", "normal(0, 4)", _NORMAL),
}
_FACET_PRIOR = PriorOptions("normal(0, 2)", "normal(0, 4)", _NORMAL)
_SD_PRIOR = PriorOptions("half_normal(1)", "half_normal(1)", SD_DISTRIBUTIONS)
_RATER_PRIORS = {
    None: {},
    "facets": {"severity": _FACET_PRIOR, "facet": _FACET_PRIOR},
    "random": {"severity": _FACET_PRIOR, "facet": _FACET_PRIOR, "severity_sd": _SD_PRIOR},
    "hrm": {
        "severity": PriorOptions("normal(0, 0.5)", "normal(0, 1)", _NORMAL),
        "variability": PriorOptions("lognormal(-0.5, 0.5)", "lognormal(0, 4)", ("lognormal",)),
    },
}
# The paper does not state its prior on the profiles.
_PROFILE_PRIORS = {
    name: PriorOptions(f"normal(0, {sd})", f"normal(0, {sd})", _NORMAL, is_centered=True)
    for name, sd in {"attribute": 2, "association": 1, "profile": 0.3}.items()
}
# A further facet names a parameter and a table, so it cannot take the name of another.
_RESERVED_NAMES = [
    *["intercept", "effects", "guess", "slip", "mastery", "prevalence", "share"],
    *["severity", "severity_sd", "pair_severity", "variability", "facet"],
    *["attributes", "coefficients", "criteria", "classes", "profiles", "fair_scores"],
]

_RATER_MODEL_PREFIXES = {
    None: "",
    "facets": "facets ",
    "random": "random-effects facets ",
    "hrm": "hierarchical rater ",
}
_RULE_NAMES = {
    "lcdm": "log-linear cognitive diagnosis model",
    "dina": "DINA model",
    "dino": "DINO model",
    "crum": "compensatory reparameterized unified model",
}
_RULE_REFERENCES = {
    "lcdm": Reference(
        "Henson et al., 2009",
        "Henson, R. A., Templin, J. L., & Willse, J. T. (2009). Defining a family of cognitive "
        "diagnosis models using log-linear models with latent variables. Psychometrika, 74(2), "
        "191-210.",
    ),
    "dina": Reference(
        "Junker & Sijtsma, 2001",
        "Junker, B. W., & Sijtsma, K. (2001). Cognitive assessment models with few assumptions, "
        "and connections with nonparametric item response theory. Applied Psychological "
        "Measurement, 25(3), 258-272.",
    ),
    "dino": Reference(
        "Templin & Henson, 2006",
        "Templin, J. L., & Henson, R. A. (2006). Measurement of psychological disorders using "
        "cognitive diagnosis models. Psychological Methods, 11(3), 287-305.",
    ),
    "crum": Reference(
        "Hartz, 2002",
        "Hartz, S. M. (2002). A Bayesian framework for the unified model for assessing cognitive "
        "abilities: Blending theory with practicality [Doctoral dissertation, University of "
        "Illinois at Urbana-Champaign].",
    ),
}
_HRM_REFERENCE = Reference(
    "Patz et al., 2002",
    "Patz, R. J., Junker, B. W., Johnson, M. S., & Mariano, L. T. (2002). The hierarchical rater "
    "model for rated test items and its application to large-scale educational assessment data. "
    "Journal of Educational and Behavioral Statistics, 27(4), 341-384.",
)
_RATER_MODEL_REFERENCE = Reference(
    "Li et al., 2020",
    "Li, X., Wang, W.-C., & Xie, Q. (2020). Cognitive diagnostic models for rater effects. "
    "Frontiers in Psychology, 11, 525.",
)


@dataclass(frozen=True, init=False)
class CDMSpec(ModelSpec):
    """The options of `CDM`, whose docstring describes them."""

    rule: Literal["lcdm", "dina", "dino", "crum"]
    raters: Literal["facets", "random", "hrm"] | None
    facets: tuple[str, ...]
    monotone: bool
    priors: Priors

    def __init__(
        self,
        rule: Literal["lcdm", "dina", "dino", "crum"] = "lcdm",
        raters: Literal["facets", "random", "hrm"] | None = "facets",
        facets: Sequence[str] = (),
        monotone: bool = True,
        priors: PriorChoice = "default",
    ) -> None:
        validate_choice("rule", rule, _RULE_NAMES)
        validate_choice("raters", raters, _RATER_PRIORS)
        validate_choice("monotone", monotone, [True, False])
        facets = validate_facet_names(facets, _RESERVED_NAMES)
        if facets and raters not in {"facets", "random"}:
            raise DataError(f"facets requires raters='facets' or 'random'; got raters={raters!r}.")
        priors = Priors.from_choice(priors, _ITEM_PRIORS | _RATER_PRIORS[raters] | _PROFILE_PRIORS)
        super().__init__(
            rule=rule, raters=raters, facets=facets, monotone=bool(monotone), priors=priors
        )

    @property
    def variant(self) -> stanmodels.Variant:
        return stanmodels.find("cdm", rule=self.rule, raters=self.raters)

    @property
    def roles(self) -> list[str]:
        return ["person", "rater", "item", "score", *self.facets]

    @property
    def full_name(self) -> str:
        return _RATER_MODEL_PREFIXES[self.raters] + _RULE_NAMES[self.rule]

    @property
    def references(self) -> list[Reference]:
        by_rater_model = {None: [], "hrm": [_HRM_REFERENCE, _RATER_MODEL_REFERENCE]}
        return [
            _RULE_REFERENCES[self.rule],
            *by_rater_model.get(self.raters, [_RATER_MODEL_REFERENCE]),
        ]
