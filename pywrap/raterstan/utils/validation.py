"""Validation of option names and values."""

from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from inspect import Signature, signature
from numbers import Integral, Real
from typing import Any

from raterstan.utils.errors import DataError


def validate_choice(option: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise DataError(f"{option} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def validate_count(option: str, value: object, minimum: int) -> None:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise DataError(f"{option} must be an integer of at least {minimum}; got {value!r}.")


def validate_number(option: str, value: object, minimum: float, maximum: float) -> None:
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise DataError(
            f"{option} must be a number from {minimum:g} to {maximum:g}; got {value!r}."
        )


def get_signature(function: Callable[..., object]) -> Signature:
    """Return the signature with annotations as text, since they may name type-only imports."""
    return signature(function, annotation_format=Format.STRING)


def get_option_names(function: Callable[..., object]) -> list[str]:
    """Return the names of the parameters that have defaults."""
    parameters = get_signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.default is not parameter.empty]


def build_from_options[T](factory: Callable[..., T], options: Mapping[str, Any], subject: str) -> T:
    """Return `factory(**options)`. The error for an unknown option lists the valid names."""
    if not isinstance(options, Mapping):
        raise DataError(f"{subject} requires a dictionary of names and values; got {options!r}.")
    parameters = get_signature(factory).parameters.values()
    if not any(x.kind is x.VAR_KEYWORD for x in parameters):  # else `factory` validates the names
        valid_names = get_option_names(factory)
        for name in options:
            validate_choice(subject, name, valid_names)
    return factory(**options)


def get_by_name[T](subject: str, name: str, values: Mapping[str, T]) -> T:
    """Return `values[name]`. The error for an unknown name lists the valid names."""
    validate_choice(subject, name, values)
    return values[name]
