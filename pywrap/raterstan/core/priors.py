"""Priors: their notation, their validation, and their arguments as Stan data."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from raterstan.utils.arrays import FloatArray
from raterstan.utils.errors import DataError
from raterstan.utils.validation import get_by_name, validate_choice


def _compute_power_gamma_cdf(
    x: FloatArray, size: int, shape: float, rate: float, power: float
) -> FloatArray:
    tail = special.gammainc if power > 0 else special.gammaincc
    return tail(shape, rate * x**power)


def _compute_lkj_cdf(x: FloatArray, size: int, shape: float) -> FloatArray:
    beta = shape - 1 + size / 2
    return special.betainc(beta, beta, (1 + x.clip(-1, 1)) / 2)


@dataclass(frozen=True)
class _Distribution:
    argument_names: tuple[str, ...]
    cdf: Callable[..., FloatArray] | None  # of (values, size, *Stan arguments)
    to_stan_arguments: Callable[..., tuple[float, ...]] = lambda *arguments: arguments


_DISTRIBUTIONS = {
    "normal": _Distribution(("mean", "sd"), lambda x, _, m, sd: special.ndtr((x - m) / sd)),
    "lognormal": _Distribution(
        ("mean", "sd"), lambda x, _, m, sd: special.ndtr((np.log(x) - m) / sd)
    ),
    "lkj": _Distribution(("shape",), _compute_lkj_cdf),
    # Each prior on an SD is a gamma on a power of it, so one Stan statement implements all three.
    "half_normal": _Distribution(
        ("sd",), _compute_power_gamma_cdf, lambda sd: (0.5, 0.5 / sd**2, 2)
    ),
    "gamma": _Distribution(
        ("shape", "rate"), _compute_power_gamma_cdf, lambda *arguments: (*arguments, 1)
    ),
    "precision_gamma": _Distribution(
        ("shape", "rate"), _compute_power_gamma_cdf, lambda *arguments: (*arguments, -2)
    ),
    # On a covariance matrix. The first argument selects the distribution in the Stan program.
    "lognormal_sd": _Distribution(("mean", "sd"), None, lambda *arguments: (0, *arguments)),
    "inv_wishart": _Distribution(("scale",), None, lambda scale: (1, scale, 0)),
}
SD_DISTRIBUTIONS = ("half_normal", "gamma", "precision_gamma")


@dataclass(frozen=True)
class Prior:
    distribution: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a prior written as in Stan, such as "normal(0, 2)"."""
        syntax_error = DataError(f"Cannot read the prior {text!r}. Write it like 'normal(0, 2)'.")
        match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
        if not match:
            raise syntax_error
        try:
            prior = cls(match[1].lower(), tuple(map(float, match[2].split(","))))
        except ValueError:
            raise syntax_error from None
        names = get_by_name(
            "A prior's distribution", prior.distribution, _DISTRIBUTIONS
        ).argument_names
        if len(names) != len(prior.arguments):
            raise DataError(f"The prior {text!r} should be {match[1]}({', '.join(names)}).")
        for name, number in zip(names, prior.arguments, strict=True):
            if not (-1e9 if name == "mean" else 1e-9) < number < 1e9:
                raise DataError(f"In the prior {text!r}, the {name} cannot be {number:g}.")
        return prior

    def to_stan_arguments(self) -> tuple[float, ...]:
        return _DISTRIBUTIONS[self.distribution].to_stan_arguments(*self.arguments)

    def cdf(self, values: FloatArray, size: int) -> FloatArray:
        """Return the marginal CDF of one element of a vector or square matrix of order `size`."""
        if not (cdf := _DISTRIBUTIONS[self.distribution].cdf):
            raise DataError(f"The prior {self} is on a whole matrix, not on its elements.")
        return cdf(values, size, *self.to_stan_arguments())

    def __str__(self) -> str:
        return f"{self.distribution}({', '.join(f'{number:.12g}' for number in self.arguments)})"

    __repr__ = __str__


@dataclass(frozen=True)
class PriorOptions:
    """One parameter's default prior, its paper's, and the distributions that it allows."""

    default: str
    paper: str
    distributions: tuple[str, ...]
    is_centered: bool = False  # its mean must be 0, because the scale has no origin or direction


PriorChoice = str | Mapping[str, str | Prior]


@dataclass(frozen=True, repr=False)
class Priors(Mapping[str, Prior]):
    """A model's priors: an immutable mapping from parameter name to `Prior`."""

    _items: tuple[tuple[str, Prior], ...]

    @classmethod
    def from_choice(cls, choice: PriorChoice, options: Mapping[str, PriorOptions]) -> Self:
        """Build the priors from "default", "paper", or a mapping that overrides the defaults."""
        if not isinstance(choice, Mapping):
            validate_choice("priors, unless a dictionary,", choice, ["default", "paper"])
            choice = {name: getattr(option, choice) for name, option in options.items()}
        for name in choice:
            validate_choice("A prior's parameter", name, options)
        items = []
        for name, option in options.items():
            prior = Prior.parse(str(choice.get(name, option.default)))
            validate_choice(f"The prior on {name}", prior.distribution, option.distributions)
            if option.is_centered and prior.arguments[0] != 0:
                raise DataError(
                    f"The prior on {name} must have mean 0, because the data fix neither the "
                    f"origin nor the direction of its scale; got {prior}."
                )
            items.append((name, prior))
        return cls(tuple(items))

    def __getitem__(self, name: str) -> Prior:
        return dict(self._items)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self._items))

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr({name: str(prior) for name, prior in self._items})

    def to_table(self) -> pd.DataFrame:
        priors = [str(prior) for prior in self.values()]
        return pd.DataFrame({"prior": priors}, index=pd.Index(list(self), name="parameter"))

    def build_stan_data(self) -> dict[str, list[float]]:
        return {f"{name}_prior": list(prior.to_stan_arguments()) for name, prior in self._items}
