"""The design, labels and generating values that all families' simulators use."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raterstan.core.parameter import Parameter
from raterstan.core.spec import ModelSpec
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_count


class _DataAndTruth(NamedTuple):
    data: pd.DataFrame
    truth: dict[str, pd.Series]


class Simulation(_DataAndTruth):
    """Simulated data. It unpacks as ``data, truth``.

    Attributes
    ----------
    data : DataFrame
        The observations, in long form.
    truth : dict of Series
        The generating values by parameter, labeled like a fit's estimates.
    options : dict of DataFrame
        Any further tables that a fit needs: ``model.fit(data, **options)``.
    """

    options: dict[str, pd.DataFrame]

    def __new__(
        cls, data: pd.DataFrame, truth: dict[str, pd.Series], **options: pd.DataFrame
    ) -> Self:
        simulation = super().__new__(cls, data, truth)
        simulation.options = options
        return simulation


@dataclass(frozen=True, kw_only=True)
class SimulationDesign[Spec: ModelSpec = ModelSpec](ABC):
    """A family's generating design. Its fields, with their docstring, are `simulate`'s options."""

    persons: int = 500
    values: Mapping[str, ArrayLike] = field(default_factory=dict)  # generating values to fix

    def validate_counts(self, **minimums: int) -> None:
        """Require each named field to be an integer of at least its minimum, or its default."""
        defaults = {option.name: option.default for option in fields(self)}
        for name, minimum in minimums.items():
            if (value := getattr(self, name)) is not defaults[name]:
                validate_count(name, value, minimum)

    def validate_count_list(self, name: str, minimum: int) -> None:
        """Require the field `name` to be one integer of at least `minimum`, or a nonempty list."""
        for count in np.ravel(getattr(self, name)).tolist() or [None]:
            validate_count(name, count, minimum)

    @abstractmethod
    def simulate(self, spec: Spec, rng: np.random.Generator) -> Simulation: ...


def create_rng(seed: int | None) -> np.random.Generator:
    if seed is not None:
        validate_count("seed", seed, 0)
    return np.random.default_rng(seed)


def validate_simulation_size(count: float, maximum: int, noun: str) -> None:
    if count > maximum:
        raise DataError(f"A simulation is limited to {maximum:,} {noun}.")


def label_parameters(
    truth: ParameterValues, parameters: Mapping[str, Parameter]
) -> dict[str, pd.Series]:
    return {
        name: parameter.label_values(truth[name])
        for name, parameter in parameters.items()
        if name in truth
    }


def make_numbered_labels(prefix: str, codes: IntArray) -> IntArray:
    """Return zero-padded labels: with the prefix "r", codes 0 to 11 give "r01" to "r12"."""
    count = int(codes.max()) + 1
    return np.array([f"{prefix}{n + 1:0{len(str(count))}}" for n in range(count)], object)[codes]


def assign_ring_raters(person: IntArray, rating_index: IntArray, rater_count: int) -> IntArray:
    """Return the rater of each person's rating `rating_index`. Adjacent raters share persons."""
    return (person * rater_count // (person.max() + 1) + rating_index) % rater_count


def assign_raters(
    person_count: int,
    rater_count: int,
    raters_per_person: int,
    scheme: str,
    rng: np.random.Generator,
) -> IntArray:
    """Return each person's raters. `scheme` is "ring", "shuffled_ring" or "random"."""
    if scheme == "random":
        return np.array(
            [rng.choice(rater_count, raters_per_person, replace=False) for _ in range(person_count)]
        )
    person, rating_index = np.indices((person_count, raters_per_person))
    order = np.arange(rater_count) if scheme == "ring" else rng.permutation(rater_count)
    return order[assign_ring_raters(person, rating_index, rater_count)]


def parse_generating_value(
    name: str, value: ArrayLike, parameter: Parameter, minimum: float = -np.inf
) -> FloatArray:
    """Return `value` as an array. It is a scalar, a labeled Series, or in label order."""
    shape = parameter.shape
    try:
        ordered = value.reindex(parameter.build_index()) if isinstance(value, pd.Series) else value
        array = np.array(ordered, float)
        array = np.full(shape, array) if array.size == 1 else array.reshape(shape)
    except TypeError, ValueError:
        raise DataError(f"The generating {name} needs one number, or {np.prod(shape)}.") from None
    if not np.isfinite(array).all() or (array < minimum).any():
        raise DataError(f"The generating {name} cannot be {value!r}.")
    return array
