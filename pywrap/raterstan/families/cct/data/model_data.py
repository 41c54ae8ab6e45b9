"""A consensus model's ratings and options, and the validation of its design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from raterstan.core.model_data import ModelData
from raterstan.core.parameter import Parameter
from raterstan.data.linking import validate_subsets
from raterstan.data.ratings.table import Ratings
from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.spec import UNBIASED_VALUES, CCTSpec
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list
from raterstan.utils.validation import validate_choice

DEFAULT_BOUND = 5.0
_FIXABLE_NAMES = ["consensus", "competence", "shift", "scale"]  # as in the paper's vector

type FixOption = Mapping[str, str] | Sequence[int]


class LeastSquaresFit(NamedTuple):
    """The unweighted fit of the consensus and, if the model has any bias, of the shifts."""

    point: ParameterValues
    error_sd: float


@dataclass(frozen=True, eq=False, repr=False)
class CCTData(ModelData[CCTSpec]):
    panel: Panel
    least_squares: LeastSquaresFit
    custom_bound: float | None  # the option `bound`
    fixes: Mapping[str, str]  # "partial" or "full", by parameter
    target_se: float | None  # the option `precision`

    @property
    def observations(self) -> Ratings:
        return self.panel.ratings

    @property
    def sizes(self) -> dict[str, int]:
        return self.observations.count_observations_and_elements()

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return build_parameters(self.spec, self.panel)

    @property
    def bound(self) -> float:
        """The upper bound on competence and easiness under maximum likelihood."""
        return self.custom_bound or DEFAULT_BOUND

    @property
    def free_parameter_count(self) -> int:
        """The number of parameters, less one unidentified direction per bias or easiness."""
        constraint_count = len(self.spec.bias_names) + bool(self.spec.easiness)
        return sum(x.shape[0] for x in self.parameters.values()) - constraint_count

    def build_initial_point(self, precisions: Mapping[str, float]) -> ParameterValues:
        """Return unbiased raters, and one value for all elements of each precision parameter."""
        values = {**precisions, **{name: UNBIASED_VALUES[name] for name in self.spec.bias_names}}
        return {name: np.full(self.parameters[name].shape, x) for name, x in values.items()}

    def validate_no_ml_options(self) -> None:
        if self.custom_bound is not None or self.fixes:
            raise DataError("The options bound and fix require method='ml' (--method ml).")


def build_parameters(spec: CCTSpec, panel: Panel) -> dict[str, Parameter]:
    person_parameter = Parameter((panel.persons.labels,), is_structural=False)
    parameters = {"consensus": person_parameter}
    parameters |= dict.fromkeys(["competence", *spec.bias_names], Parameter((panel.raters.labels,)))
    return parameters | {"easiness": person_parameter} if spec.easiness else parameters


def parse_fixes(fix: FixOption, spec: CCTSpec) -> dict[str, str]:
    """Return the option `fix` as "partial" or "full" by parameter."""
    if not isinstance(fix, Mapping):
        if np.shape(fix) != (4,) or not np.isin(fix, [0, 1, -1]).all():
            raise DataError(
                "fix must be a dictionary such as {'consensus': 'partial'}, or the paper's vector "
                f"of 0, 1 (partial) or -1 (full) for {format_list(_FIXABLE_NAMES)}; got {fix!r}."
            )
        entries = zip(_FIXABLE_NAMES, fix, strict=True)
        fix = {name: "partial" if code == 1 else "full" for name, code in entries if code}
    for name, extent in fix.items():
        validate_choice("A parameter to fix", name, ["consensus", "competence", *spec.bias_names])
        validate_choice(f"The value of fix for {name}", extent, ["partial", "full"])
    return dict(fix)


def validate_design(panel: Panel, has_shifts: bool, random_assignment: bool) -> list[str]:
    """Raise DataError unless the design identifies the model. Return the notes on the design."""
    person_count = format_count(len(panel.persons), "person")
    if min(len(panel.raters), len(panel.persons)) < 2:
        raise DataError(
            f"The data have {format_count(len(panel.raters), 'rater')} and {person_count}. A "
            "consensus model requires at least 2 of each."
        )
    if (degrees_of_freedom := panel.count_residual_degrees_of_freedom(has_shifts)) < 1:
        raise DataError(
            f"Rater error variance is not identified: {len(panel):,} ratings of {person_count} "
            f"leave {degrees_of_freedom} residual degrees of freedom; at least 1 is required. Add "
            "a second rater for more persons."
        )
    remedy = "Add persons who link them"
    notes = validate_subsets("raters", panel.rater_subsets, random_assignment, remedy)
    if len(panel.raters) == 2:
        notes.append(
            "With two raters, only the sum of their error variances is identified. Their "
            "competences depend on the prior, which treats them as exchangeable."
        )
    if len(constant_raters := panel.raters.labels[panel.find_constant_raters()]):
        notes.append(
            f"{format_count(len(constant_raters), 'rater')} gave the same score to every person: "
            f"{format_list(constant_raters)}."
        )
    return notes
