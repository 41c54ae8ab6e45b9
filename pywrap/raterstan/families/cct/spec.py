"""The options and priors of a consensus model."""

from dataclasses import dataclass
from typing import Literal

import stanmodels
from raterstan.core.priors import PriorChoice, PriorOptions, Priors
from raterstan.core.spec import ModelSpec, Reference
from raterstan.utils.validation import validate_choice

type Easiness = Literal["multiplicative", "additive"] | None
type Bias = Literal["additive", "multiplicative", "both"] | None

EASINESS_OPTIONS: list[Easiness] = [None, "multiplicative", "additive"]
BIAS_PARAMETERS: dict[Bias, list[str]] = {
    None: [],
    "additive": ["shift"],
    "multiplicative": ["scale"],
    "both": ["shift", "scale"],
}
UNBIASED_VALUES = {"shift": 0.0, "scale": 1.0}
# The paper has no priors. The Stan program derives the units of these from the data.
_DEFAULT_PRIORS = {
    "consensus_mean": "normal(0, 2)",
    "consensus_sd": "gamma(2, 2)",
    "competence": "gamma(4, 4)",
    "easiness": "gamma(4, 4)",
    "shift": "normal(0, 1)",
    "scale": "normal(1, 0.5)",
}
_REFERENCE = Reference(
    "France & Batchelder, 2015",
    "France, S. L., & Batchelder, W. H. (2015). Maximum likelihood item easiness models for test "
    "theory without an answer key. Educational and Psychological Measurement, 75(1), 57-77.",
)


@dataclass(frozen=True, init=False)
class CCTSpec(ModelSpec):
    easiness: Easiness
    bias: Bias
    priors: Priors

    def __init__(
        self, easiness: Easiness = None, bias: Bias = "additive", priors: PriorChoice = "default"
    ) -> None:
        validate_choice("easiness", easiness, EASINESS_OPTIONS)
        validate_choice("bias", bias, BIAS_PARAMETERS)
        super().__init__(easiness=easiness, bias=bias)
        names = ["consensus_mean", "consensus_sd", *self.precision_names, *self.bias_names]
        prior_options = {
            name: PriorOptions(prior, prior, (prior.partition("(")[0],))
            for name, prior in _DEFAULT_PRIORS.items()
            if name in names
        }
        super().__init__(priors=Priors.from_choice(priors, prior_options))

    @property
    def bias_names(self) -> list[str]:
        """The raters' bias parameters: "shift", "scale", both or neither."""
        return list(BIAS_PARAMETERS[self.bias])

    @property
    def precision_names(self) -> list[str]:
        """The parameters that determine a rating's precision."""
        return ["competence", "easiness"] if self.easiness else ["competence"]

    @property
    def variant(self) -> stanmodels.Variant:
        return stanmodels.find("cct", easiness=self.easiness, bias=self.bias)

    @property
    def roles(self) -> list[str]:
        return ["person", "rater", "item", "score"]

    @property
    def full_name(self) -> str:
        name, terms = "continuous cultural consensus model", []
        if self.easiness:
            terms.append(f"{self.easiness} item easiness")
        if self.bias:
            bias_type = "both additive and multiplicative" if self.bias == "both" else self.bias
            terms.append(f"{bias_type} rater bias")
        return f"{name} with {' and '.join(terms)}" if terms else name

    @property
    def references(self) -> list[Reference]:
        return [_REFERENCE]
