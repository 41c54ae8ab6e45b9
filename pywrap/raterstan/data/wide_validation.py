"""Rejecting the columns and rows of a wide table that hold no ratings."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    MissingCodes,
    find_missing_values,
    normalize_label,
    normalize_name,
    raise_for_invalid_rows,
)
from raterstan.data.derived_scores import find_derived_columns
from raterstan.data.screening import SUMMARY_LABEL, SUMMARY_WORDS, coerce_scores, is_summary_label
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

_SUMMARY_HEADING = re.compile(rf"(^|[\W_])({SUMMARY_WORDS})($|[\W_]|score)")
_COVARIATE_HEADING = re.compile(
    r"(age|sex|gender|female|male|school|cent(re|er)|class|cohort|country|region|ethnicity|l1|year"
    r"|condition|wave|(.*[ _])?id)([ _]?(id|code|no|number|group))?"
)
_SURVEY_METADATA = re.compile(
    r"status|progress|finished|duration.*seconds.*|location ?(latitude|longitude)"
)
MAX_LISTED_COLUMN_COUNT = 40  # in the `drop` option that an error message suggests
MIN_CORRELATED_ROW_COUNT, MAX_SAMPLE_SIZE = 20, 2000


def match_names(names: Iterable[object], selection: Iterable[object]) -> IntArray:
    """Return a mask of the `names` that are in `selection`, ignoring case and padding."""
    keys = set(map(normalize_name, selection))
    return np.array([normalize_name(name) in keys for name in names], bool)


def validate_headings(names: pd.Series, roles: list[str], accept: Sequence[str]) -> None:
    _raise_for_columns(names, _find_invalid_headings(names, roles), roles, accept)


def validate_wide_scores(
    ids: pd.DataFrame,
    names: pd.Series,
    cells: pd.DataFrame,
    roles: list[str],
    missing: MissingCodes,
    accept: Sequence[str],
) -> None:
    """Validate the headings `names`, the columns of `cells`, and the rows."""
    scores = np.column_stack([coerce_scores(column, missing) for _, column in cells.items()])
    is_text = np.isnan(scores).all(axis=0)
    for index in np.flatnonzero(is_text).tolist():
        is_text[index] = not find_missing_values(cells.iloc[:, index], missing).all()
    if is_text.all():
        raise DataError(
            "No score is a number. Recode the categories as numbers, from lowest to highest."
        )
    masks = _find_invalid_headings(names, roles) | {
        "contains no numbers": is_text,
        "contains row numbers": (np.diff(scores, axis=0) == 1).all(axis=0) & (len(scores) > 10),
    }
    is_invalid = np.any([np.asarray(mask, bool) for mask in masks.values()], axis=0)
    if not is_invalid.any():
        _validate_rows(ids, scores, roles, accept)
    scores[:, is_invalid] = np.nan
    for index, reason in find_derived_columns(scores, roles == ["person"]).items():
        masks.setdefault(reason, np.zeros(len(names), bool))[index] = True
        scores[:, index] = np.nan
    _raise_for_columns(names, masks | _find_covariates(names, scores, roles), roles, accept)


def _find_invalid_headings(names: pd.Series, roles: list[str]) -> dict[str, Any]:
    """Return masks of the invalid columns, by reason."""
    keys = names.map(normalize_name)
    is_metadata = keys.str.fullmatch(_SURVEY_METADATA)
    is_survey = bool((is_metadata & keys.ne("progress")).any())  # Progress alone may be a criterion
    is_role = keys.isin([*roles, "score", "rank"])
    return {
        "has no heading": (names == "") | names.str.startswith("Unnamed: "),
        "is an id or holds the scores, so the table may be in long form already": is_role,
        "is named like a summary": keys.map(
            lambda key: bool(_SUMMARY_HEADING.search(key)) or is_summary_label(key, roles[0])
        ),
        # Either alone may be a rater's name.
        "is a minimum or a maximum": keys.isin(["min", "max"]) & ({"min", "max"} <= set(keys)),
        "is named like a covariate": keys.str.fullmatch(_COVARIATE_HEADING),
        "is named like a survey's metadata": is_metadata & is_survey,
    }


def _raise_for_columns(
    names: pd.Series, masks: Mapping[str, IntArray], roles: list[str], accept: Sequence[str]
) -> None:
    """Raise a DataError that names each invalid column, with the first reason in `masks`."""
    reasons = np.select([np.asarray(mask, bool) for mask in masks.values()], list(masks), "")
    is_invalid = (reasons != "") & ~match_names(names, accept)
    if not is_invalid.any():
        return
    invalid_names = names[is_invalid].tolist()
    (first_name, first_reason), *others = zip(invalid_names, reasons[is_invalid], strict=True)
    other_reasons = "".join(f" The column '{name}' {reason}." for name, reason in others[:10])
    labels = format_list(map(repr, invalid_names), MAX_LISTED_COLUMN_COUNT)
    flags = " ".join(f"--drop={name!r}" for name in invalid_names[:MAX_LISTED_COLUMN_COUNT])
    raise DataError(
        f"The column '{first_name}' would be read as an additional {' and '.join(roles)}, but it "
        f"{first_reason}.{other_reasons} Pass drop=[{labels}] ({flags}). List a column in "
        "keep=[...] (--keep) if it is an id, or in accept=[...] (--accept) if it holds ratings."
    )


def _find_covariates(names: pd.Series, scores: FloatArray, roles: list[str]) -> dict[str, IntArray]:
    """Return masks of the covariates, by reason.

    A rater column is a covariate if it is off the other columns' scale, or uncorrelated with them
    and either binary or irregularly named. Items may have different scales, so any other column
    must be uncorrelated, and either off the scale or irregularly named.
    """
    scores = scores[:: max(len(scores) // MAX_SAMPLE_SIZE, 1)]
    count = np.count_nonzero(~np.isnan(scores), axis=0)
    if np.count_nonzero(count) < 3 or roles == ["person"]:
        return {}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for blank columns
        minimum, median, maximum = np.nanquantile(scores, [0, 0.5, 1], axis=0)
        correlation = _compute_rest_correlations(scores)
    scale_min, scale_max = np.nanmedian(minimum), np.nanmedian(maximum)
    scale_range, median_correlation = scale_max - scale_min, np.median(correlation[count > 0])
    is_off_scale = np.abs(median - (scale_min + scale_max) / 2) > max(1.25 * scale_range, 2)
    is_off_scale &= count >= 5
    threshold = np.minimum(median_correlation / 2, 2.5 / np.sqrt(count.clip(1)) + 0.1)
    is_uncorrelated = (np.abs(correlation) < threshold) & (count >= MIN_CORRELATED_ROW_COUNT)
    is_uncorrelated &= median_correlation > 0.4
    patterns = names.str.replace(r"\d+", "0", regex=True)
    is_irregular = (patterns != (modal_pattern := patterns.mode()[0])).to_numpy()
    is_irregular = is_irregular & ("0" in modal_pattern and is_irregular.mean() <= 0.4)
    uncorrelated_reason = "is uncorrelated with the other columns"
    if roles != ["rater"]:
        return {uncorrelated_reason: is_uncorrelated & (is_off_scale | is_irregular)}
    is_binary = (maximum - minimum == 1) & (minimum <= scale_min) & (scale_range >= 3)
    return {
        "is outside the other columns' scale": is_off_scale,
        uncorrelated_reason: is_uncorrelated & (is_irregular | is_binary),
    }


def _compute_rest_correlations(scores: FloatArray) -> FloatArray:
    """Return each column's correlation with the mean z-score of the others; 0 if undefined."""

    def standardize_columns(values: FloatArray) -> FloatArray:
        return (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)

    z = standardize_columns(scores)
    other_count = np.isfinite(z).sum(axis=1, keepdims=True) - 1
    rest_score = (np.nansum(z, axis=1, keepdims=True) - z) / other_count
    return np.nan_to_num(np.nanmean(z * standardize_columns(rest_score), axis=0))


def _validate_rows(
    ids: pd.DataFrame, scores: FloatArray, roles: list[str], accept: Sequence[str]
) -> None:
    factorized = (pd.factorize(column) for _, column in ids.items())
    columns = [(codes, pd.Series([*map(normalize_label, x), ""])) for codes, x in factorized]

    def match_labels(pattern: str) -> IntArray:
        masks = [keys.str.fullmatch(pattern).to_numpy()[codes] for codes, keys in columns]
        return np.any(masks, axis=0)

    def match_words(words: str) -> IntArray:
        return match_labels(rf"({words})s?( [a-z.]*)?:?")

    # Max and Min are also personal names, so the scores must be the columns' extremes.
    minimum, maximum = np.fmin.reduce(scores, axis=0), np.fmax.reduce(scores, axis=0)
    tolerance = (maximum - minimum) / 10
    is_summary = match_words("min") & ~(scores > minimum + tolerance).any(axis=1)
    is_summary |= match_words("max") & ~(scores < maximum - tolerance).any(axis=1)
    is_summary |= match_words("|".join([SUMMARY_WORDS, "minimum|maximum|sd|stdev|count", *roles]))
    is_summary |= match_labels(SUMMARY_LABEL.pattern)
    is_summary[list(find_derived_columns(scores.T, are_persons="person" not in roles))] = True
    if accept:
        is_summary &= ~match_labels("|".join(re.escape(normalize_name(label)) for label in accept))
    raise_for_invalid_rows(
        ids,
        is_summary,
        "this row appears to be a summary or a second header. Delete it, or list its id in "
        "drop=[...] (--drop). If it holds ratings, list its id in accept=[...] (--accept).",
    )
