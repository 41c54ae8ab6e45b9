"""Parsing scores and score ranges, and detecting undeclared missing codes and typing errors."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raterstan.data.columns import (
    MISSING_CODE_HINT,
    MissingCodes,
    find_label_indices,
    find_missing_codes,
    normalize_missing_codes,
    parse_numbers,
    raise_for_invalid_rows,
)
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

ScoreRange = Sequence[float]  # the minimum and the maximum score

MAX_CATEGORY_SCORE = 1_000_000
SCORE_UNITS = (1, 0.5, 0.25)
MIN_FRACTION_SHARE = 0.05  # of the ratings, to infer that the scale has half or quarter points
COMMON_CODES = [-1, -7, -8, -9, -88, -98, -99, -999, 9, 77, 88, 97, 98, 99, 888, 998, 999, 9999]


def parse_scores(table: pd.DataFrame, missing: MissingCodes) -> tuple[FloatArray, dict[str, int]]:
    """Return the scores, with NaN for missing ones, and the number of those by reason."""
    values, is_invalid = parse_numbers(table["score"])
    is_code = find_missing_codes(table["score"], missing)
    if (is_invalid := is_invalid & ~is_code).any():
        remedy = MISSING_CODE_HINT.format(repr(table["score"][is_invalid.to_numpy()].iloc[0]))
        if not np.isfinite(values).any():
            remedy = "No score is numeric: recode the categories as numbers, lowest to highest."
        raise_for_invalid_rows(table, is_invalid, f"the score is not a number. {remedy}")
    score, codes = np.where(is_code, np.nan, values), format_list(normalize_missing_codes(missing))
    counts = {
        "the score is blank": int((np.isnan(score) & ~is_code).sum()),
        f"the score is a missing code ({codes})": int(is_code.sum()),
    }
    return score, {reason: count for reason, count in counts.items() if count}


def validate_categorical(table: pd.DataFrame, score: FloatArray) -> None:
    """Reject scores that are not whole, half or quarter points of moderate size."""
    raise_for_invalid_rows(
        table, np.abs(score) > MAX_CATEGORY_SCORE, "the score is too large to be a category."
    )
    raise_for_invalid_rows(
        table,
        score % SCORE_UNITS[-1] > 0,
        "the score is not a whole, half or quarter point. Correct it, or recode the scores as "
        "consecutive integers. Continuous scores need a model such as CCT-Basic+.",
    )


def find_unit(values: ArrayLike) -> float:
    """Return the largest score unit of which all `values` are multiples. A whole point is the
    integer 1, so arithmetic with it keeps whole scores as integers."""
    distinct_values = pd.unique(np.ravel(values))
    return next(unit for unit in SCORE_UNITS if not (distinct_values % unit).any())


def compute_spacing(values: FloatArray, unit: float) -> float:
    """Return the greatest common step of sorted, distinct `values`; `unit` for fewer than three."""
    if len(values) < 3:
        return unit
    return int(np.gcd.reduce((np.diff(values) // unit).astype(int))) * unit


def parse_item_ranges(
    ranges: ScoreRange | Mapping[object, ScoreRange], items: pd.Index | None
) -> FloatArray:
    """Return the declared minimum and maximum score, as a row per item; one row without items."""
    if not isinstance(ranges, Mapping):
        return np.tile(_parse_category_range(ranges), (1 if items is None else len(items), 1))
    if items is None:
        raise DataError("scores gives a range per item, but the data have no item column.")
    limits, indices = list(ranges.values()), find_label_indices(items, ranges)
    if len(undeclared := items[indices < 0]):
        raise DataError(f"scores gives no range for these items: {format_list(undeclared)}.")
    return np.array([_parse_category_range(limits[index]) for index in indices])


def _parse_range(limits: object) -> FloatArray:
    bounds = list(limits) if isinstance(limits, Iterable) else []
    if len(bounds) == 2 and all(isinstance(x, Real) for x in bounds) and bounds[0] < bounds[1]:
        return np.array(bounds)
    raise DataError(f"scores takes the lowest and the highest score, like (1, 5); got {limits!r}.")


def _parse_category_range(limits: object) -> FloatArray:
    bounds = _parse_range(limits)
    if not np.isfinite(bounds).all() or (bounds % SCORE_UNITS[-1]).any():
        raise DataError(f"scores takes whole, half or quarter points; got {limits!r}.")
    return bounds


def validate_range(table: pd.DataFrame, score: FloatArray, limits: FloatArray) -> None:
    """Reject scores outside `limits`, which has a (minimum, maximum) row per score."""
    if (is_outside := (score < limits[:, 0]) | (score > limits[:, 1])).any():
        index = is_outside.argmax()
        (minimum, maximum), hint = limits[index], MISSING_CODE_HINT.format(f"{score[index]:g}")
        problem = f"the score is outside the declared range, {minimum:g} to {maximum:g}. {hint}"
        raise_for_invalid_rows(table, is_outside, problem)


def validate_measurements(
    table: pd.DataFrame, score: FloatArray, limits: ScoreRange | None, reference: FloatArray
) -> None:
    """Reject continuous scores outside `limits`. Without limits, reject outliers with respect to
    the other scores and to `reference`, whose values are known to be valid."""
    raise_for_invalid_rows(table, np.abs(score) > 1e30, "the score is infinite, or too large.")
    if limits is not None:
        validate_range(table, score, np.tile(_parse_range(limits), (len(score), 1)))
        return
    if len(values := np.unique(np.append(score, reference))) <= 3:
        return
    gaps, span = np.diff(values), np.ptp(values)
    codes = values[np.isin(values, COMMON_CODES) & ((values < 0) | (values > np.median(values)))]
    is_outlier = np.zeros(len(score), bool)
    for index in np.flatnonzero(gaps > span / 4):
        tail = min(np.split(values, [index + 1]), key=len)
        if len(tail) < len(values) / 2:
            is_in_tail = np.isin(score, tail)
            is_rare = is_in_tail.sum() < 0.05 * (len(score) + len(reference))
            if np.isin(tail, codes).all() or (is_rare and gaps[index] > 2 * span / 3):
                is_outlier |= is_in_tail
    if values[0] in {-1, -9} and values[1] >= 0 and values[-1] > 2:
        is_outlier |= score == values[0]
    _raise_for_outliers(table, score, is_outlier & ~np.isin(score, reference))


def validate_inferred_scale(
    table: pd.DataFrame, score: FloatArray, item: IntArray, unit: float
) -> None:
    """Without a declared range, reject rare fractional scores, which would double the number of
    categories, and outlying scores."""
    if unit < 1 and (is_fractional := score % (2 * unit) > 0).mean() < MIN_FRACTION_SHARE:
        raise_for_invalid_rows(
            table,
            is_fractional,
            f"few scores are in steps of {unit:g}, so this may be an average or a typing error. "
            f"Correct it. If the scale has such steps, {_format_range_hint(score)}",
        )
    counts = np.bincount(((score - score.min()) // unit).astype(int))
    values = np.flatnonzero(counts) * unit + score.min()
    is_outlier = np.isin(score, _find_outlying_values(values, counts[counts > 0], unit))
    # A missing code on one item can be a valid score on another item's longer scale.
    for code in np.intersect1d(values, COMMON_CODES):
        by_item = pd.Series(score[score != code]).groupby(item[score != code])
        minimum, maximum = by_item.min(), by_item.max()
        is_distant = (code - maximum > 3) | (minimum - code > 3)
        is_distant &= (maximum - minimum < 6) & (by_item.size() >= 30)
        is_outlier |= (score == code) & np.isin(item, is_distant.index[is_distant])
    _raise_for_outliers(table, score, is_outlier)


def _find_outlying_values(values: FloatArray, counts: IntArray, unit: float) -> FloatArray:
    """Return the sorted, distinct `values` that a gap separates from the scale, or that are off its
    spacing. `counts` are their frequencies."""
    gaps = np.diff(values)
    if not len(gaps):
        return values[:0]
    min_gap = gaps.min() if len(gaps) > 1 else 1
    is_break = gaps > np.maximum(2.5 * min_gap, (values[-1] - values[0] - gaps) / 3)
    is_code = np.isin(values, COMMON_CODES)
    # Missing codes also occur in runs, such as 8 and 9, or -2 and -1.
    follows_codes = np.cumprod((is_code | (values == -2)) & (values < 0))[:-1] > 0
    precedes_codes = np.cumprod((is_code | (values == 8))[::-1])[::-1][1:] * is_code[-1] > 0
    is_break |= (follows_codes | precedes_codes) & (gaps > min_gap)
    is_break |= follows_codes & (values[1:] >= 0) & (values[-1] > -values[0])  # asymmetric about 0
    is_break[0] |= values.tolist() == [-1, 0, 1] and counts[0] < 0.15 * counts.sum()
    run = np.append(0, is_break.cumsum())
    # The scale is the run with the most distinct scores, even if most ratings are missing.
    scale_run = np.lexsort((np.bincount(run, counts), np.bincount(run, ~is_code)))[-1]
    categories = values[~is_code]
    spacing = compute_spacing(categories, unit)  # 20 for 20, 40, ..., 100
    return values[(run != scale_run) | ((values - categories[:1].sum()) % spacing > 0)]


def _raise_for_outliers(table: pd.DataFrame, score: FloatArray, is_outlier: IntArray) -> None:
    if is_outlier.any():
        code_hint = MISSING_CODE_HINT.format(f"{score[is_outlier.argmax()]:g}")
        raise_for_invalid_rows(
            table,
            is_outlier,
            f"the score is an outlier with respect to the other scores. {code_hint} "
            f"If it is a valid score, {_format_range_hint(score)}",
        )


def _format_range_hint(score: FloatArray) -> str:
    minimum, maximum = int(np.floor(score.min())), int(np.ceil(score.max()))
    return f"declare the range with scores=({minimum}, {maximum}) (--scores={minimum}:{maximum})."
