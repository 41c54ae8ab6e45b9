"""Components of the families' tables and key results."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raterstan.core.diagnostics import detect_prior_dominance
from raterstan.core.fit_state import FitState
from raterstan.utils.formatting import format_count, format_list

MIN_ADEQUATE_RELIABILITY = 0.7


def tabulate_parameters(
    state: FitState[Any, Any], columns: Mapping[str, object], parameters: Sequence[str]
) -> pd.DataFrame:
    """Tabulate `parameters`, which share an index, after the descriptive `columns`. The
    columns of all parameters but the first are prefixed with the parameter's name."""
    first_name, *other_names = parameters
    table = state.summarize_parameter(first_name).rename(columns={"estimate": first_name})
    for name in other_names:
        summary = state.summarize_parameter(name).add_prefix(f"{name}_")
        table = table.join(summary.rename(columns={f"{name}_estimate": name}))
    return pd.DataFrame(dict(columns), table.index).join(table)


def add_note_column(table: pd.DataFrame, masks: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Add the column `note`. `masks` maps each note to the mask of the rows that it applies to."""
    matrix = np.column_stack([np.broadcast_to(mask, len(table)) for mask in masks.values()])
    combinations, inverse_index = np.unique(matrix, axis=0, return_inverse=True)
    texts = np.array(["; ".join(np.array(list(masks))[row]) for row in combinations], object)
    return table.assign(note=texts[inverse_index.ravel()])


def find_prior_dominated(state: FitState[Any, Any], parameter: str) -> pd.Series:
    """Return the mask of the elements whose posterior is close to their prior. `parameter` must
    have an entry in the model's priors."""
    draws, definition = state.get_draws(parameter), state.data.parameters[parameter]
    prior = state.data.spec.priors[definition.get_stan_name(parameter)]
    return definition.label_values(detect_prior_dominance(draws, definition, prior))


def select_upper_triangle(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a flattened square matrix that lie above its diagonal."""
    return table[np.triu(np.ones([math.isqrt(len(table))] * 2, bool), 1).ravel()]


def describe_extremes(
    state: FitState[Any, Any],
    parameter: str,
    high_label: str,
    low_label: str,
    reference: float | None = 0,
    mask: pd.Series | None = None,
) -> str:
    """Name the elements with the highest and the lowest estimate, by the superlatives `high_label`
    and `low_label`, and count the intervals that exclude `reference`, unless it is None. `mask`
    selects the elements."""
    table = state.summarize_parameter(parameter)
    table = table if mask is None else table[mask]
    estimate, noun = table["estimate"], str(table.index.name)
    maximum, minimum = (f"{x:z.{_count_decimals(table)}f}" for x in estimate.agg(["max", "min"]))
    sentence = (
        f"The {high_label} {noun} is {estimate.idxmax()} ({parameter.replace('_', ' ')} = "
        f"{maximum}), and the {low_label} is {estimate.idxmin()} ({minimum})."
    )
    if reference is None:
        return sentence
    count = ((table["lower"] > reference) | (table["upper"] < reference)).sum()
    if not count:
        return f"{sentence} No {noun}'s 95% interval excludes {reference:zg}."
    total = format_count(len(table), noun)
    return f"{sentence} The 95% interval excludes {reference:zg} for {count:,} of {total}."


def _count_decimals(summary: pd.DataFrame) -> int:
    """Return 2, or more if the first significant digit of the median standard error needs them.
    Without standard errors, the largest estimate gets at least two significant digits."""
    errors = summary["sd"][summary["sd"] > 0]
    resolution = errors.median() if len(errors) else summary["estimate"].abs().max() / 10
    return math.ceil(-math.log10(resolution)) if 0 < resolution < 0.01 else 2


def describe_reliability(by_trait: pd.Series) -> str:
    """Give the range of the traits' reliabilities, and name the traits on which it is low."""
    reliability = by_trait.round(2)  # as printed, so that 0.70 is not called "below 0.70"
    minimum, maximum = reliability.min(), reliability.max()
    extent = f"ranges from {minimum:.2f} to" if minimum < maximum else "is"
    sentence = f"The reliability of the trait scores {extent} {maximum:.2f}."
    if (low_traits := reliability.index[reliability < MIN_ADEQUATE_RELIABILITY]).empty:
        return sentence
    return (
        f"{sentence} It is below {MIN_ADEQUATE_RELIABILITY:.2f} for {format_list(low_traits)}; "
        f"individual scores on {'this trait' if len(low_traits) == 1 else 'these traits'} should "
        "be interpreted with caution."
    )
