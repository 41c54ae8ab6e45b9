"""Recognizing scores that are computed from other scores: totals, means and resolved scores.

Each test requires more evidence than raters in close agreement would produce by chance.
"""

from collections.abc import Iterator

import numpy as np

from raterstan.utils.arrays import FloatArray, IntArray

MAX_ROW_COUNT, MAX_CELL_COUNT = 400, 50_000  # of the sample that is examined
MAX_RUN_LENGTH = 12  # of the adjacent columns that a subtotal may cover
MIN_MATCH_SHARE = 0.85  # of the rows; a manually computed total may have errors
MIN_DISAGREEMENT_COUNT = 15  # rows, for a score on the raters' scale to count as derived
MIN_EVIDENCE = 12.0  # -log of the probability that an independent score matches as well
MIN_BAND_ERROR_COUNT = 6  # rows that the best single source would misclassify
MAX_SHORT_RANGE = 20  # in score units
MIN_CORRELATION = 0.6  # with the total or the mean, for any relation but a difference
RESOLUTIONS = (1, 0.5, 0.25, 0.1, 0.01, 0.001)
TOLERANCE = 1e-6


def choose_sample_size(column_count: int) -> int:
    return int(np.clip(MAX_CELL_COUNT // max(column_count, 1), 8, MAX_ROW_COUNT))


def find_derived_columns(scores: FloatArray, are_persons: bool = False) -> dict[int, str]:
    """Return a description of each derived column of `scores`, by index. NaN is a missing score.

    The search is repeated without each column that it finds. If the columns `are_persons`, it is
    limited to a sum or a mean of all other columns, at either end of the table.
    """
    scores = scores[np.count_nonzero(~np.isnan(scores), axis=1) >= 3]
    scores = scores[:: max(len(scores) // choose_sample_size(scores.shape[1]), 1)]
    columns, relations = np.flatnonzero((~np.isnan(scores)).any(axis=0)), dict[int, str]()
    while len(columns) >= 3 and (match := _find_derived_column(scores[:, columns], are_persons)):
        index, relation = match
        relations[int(columns[index])] = relation
        columns = np.delete(columns, index)
    return dict(sorted(relations.items()))


def _find_derived_column(scores: FloatArray, are_persons: bool) -> tuple[int, str] | None:
    iterate_candidates = _iterate_person_candidates if are_persons else _iterate_candidates
    for index, sources in iterate_candidates(scores):
        if relation := _describe_relation(scores[:, index], scores[:, sources], are_persons):
            return index, relation
    return None


def _iterate_person_candidates(scores: FloatArray) -> Iterator[tuple[int, IntArray]]:
    """Yield each of the last three columns with its predecessors, then the first with the rest."""
    last = scores.shape[1] - 1
    yield from ((index, np.arange(index)) for index in range(last, max(last - 3, 3), -1))
    if last > 3:
        yield 0, np.arange(last) + 1


def _iterate_candidates(scores: FloatArray) -> Iterator[tuple[int, IntArray]]:
    """Yield a column's index, and columns that it may derive from: all the others, those on the
    common scale, all before it, or a run just before or after it. The candidates are the columns
    off the common scale, those at either end, and the one with the fewest missing scores."""
    minimum, maximum = np.nanmin(scores, axis=0), np.nanmax(scores, axis=0)
    scale_min, scale_max = np.median(minimum), np.quantile(maximum, 0.3, method="lower")
    has_fractions = (scores % 1 > TOLERANCE).any(axis=0)
    is_off_scale = maximum > scale_max + (scale_max - scale_min) / 2
    is_off_scale |= has_fractions & (has_fractions.mean() <= 0.5)
    indices, missing_count = np.arange(scores.shape[1]), np.isnan(scores).sum(axis=0)
    candidates = [indices[-1], *indices[is_off_scale][::-1][:20], *indices[::-1][:4], 0]
    for index in dict.fromkeys(map(int, [*candidates, missing_count.argmin()])):
        others = np.delete(indices, index)
        source_sets = [others, others[~is_off_scale[others]], others[:index]]
        for length in range(2, MAX_RUN_LENGTH + 1) if is_off_scale[index] else [2, 3]:
            source_sets += [others[:index][-length:], others[index:][:length]]
        distinct_sets = {sources.tobytes(): sources for sources in source_sets}.values()
        yield from ((index, sources) for sources in distinct_sets if len(sources) >= 2)


def _find_resolution(values: FloatArray) -> float:
    """Return the step to which `values` were rounded."""
    return next((step for step in RESOLUTIONS if not _is_off_grid(values, step, 1e-4).any()), 1e-4)


def _is_off_grid(values: FloatArray, step: float, tolerance: float) -> IntArray:
    return np.abs(values / step - np.round(values / step)) > tolerance


def _describe_relation(target: FloatArray, sources: FloatArray, are_persons: bool) -> str | None:
    count = np.count_nonzero(~np.isnan(sources), axis=1)
    is_used = (count > 1) & ~np.isnan(target)
    target, sources, count = target[is_used], sources[is_used], count[is_used]
    if len(target) < 3:
        return None
    total = np.nansum(sources, axis=1)
    mean = total / count
    correlation = max(_compute_correlation(target, total), _compute_correlation(target, mean))
    is_correlated = correlation >= MIN_CORRELATION
    if is_correlated and _is_total(target, sources, total):
        return "is the sum of other scores"
    if is_correlated and _is_mean(target, sources, mean, are_persons):
        return "is the mean of other scores"
    if are_persons:
        return None
    if _is_difference(target, sources):
        return "is the difference between other scores"
    if not is_correlated:
        return None
    if _is_linear(target, sources, mean):
        return "is a percentage or a weighted total of other scores"
    if _is_resolved(target, sources, count):
        return "never lies outside the other scores, like a resolved or median score"
    if _is_band(target, sources, mean):
        return "is a step function of other scores' mean, like a band or a pass mark"
    return None


def _compute_correlation(x: FloatArray, y: FloatArray) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / (np.sqrt(x @ x * (y @ y)) + 1e-300))


def _is_total(target: FloatArray, sources: FloatArray, total: FloatArray) -> bool:
    is_match = np.abs(target - total) < TOLERANCE
    if is_match.mean() < MIN_MATCH_SHARE:
        return False
    is_above_scale = (target > np.nanmax(sources) + TOLERANCE) & is_match
    has_several_terms = np.count_nonzero(np.nan_to_num(sources[is_match]), axis=1) > 1
    return bool(is_above_scale.sum() >= 3 or has_several_terms.sum() >= MIN_DISAGREEMENT_COUNT)


def _is_mean(target: FloatArray, sources: FloatArray, mean: FloatArray, are_persons: bool) -> bool:
    resolution = _find_resolution(target)
    margin = resolution / 2 + TOLERANCE
    is_match = np.abs(target - mean) <= margin
    if is_match.mean() < MIN_MATCH_SHARE:
        return False
    unit = _find_resolution(sources[~np.isnan(sources)])
    if (_is_off_grid(target, unit, 0.01) & is_match).sum() >= 2 and resolution < unit:
        return True
    # On a short scale, a person of average ability often matches the rounded mean throughout.
    if are_persons and np.nanmax(sources) - np.nanmin(sources) <= MAX_SHORT_RANGE * unit:
        return False
    return bool(is_match.all() and _compute_match_evidence(sources, mean, margin) > MIN_EVIDENCE)


def _compute_match_evidence(
    sources: FloatArray, center: FloatArray, margin: float = TOLERANCE
) -> float:
    """Return -log of the probability that one more rater is within `margin` of `center` in every
    row, assuming that the rater is so about as often as each source."""
    miss_count = np.count_nonzero(np.abs(sources - center[:, np.newaxis]) > margin, axis=1)
    return float(-np.log1p(-miss_count / (np.count_nonzero(~np.isnan(sources), axis=1) + 1)).sum())


def _is_linear(target: FloatArray, sources: FloatArray, mean: FloatArray) -> bool:
    """Whether a regression on the mean, the total or the sources leaves only rounding error."""
    deviations = sources - mean[:, np.newaxis]
    is_observed = ~np.isnan(deviations)
    deviations -= np.nansum(deviations, axis=0) / np.maximum(is_observed.sum(axis=0), 1)
    # The residual SD that a score with the sources' noise would have
    noise = np.nanstd(deviations) * target.std() / (mean.std() + TOLERANCE)
    if noise <= 2 * (resolution := _find_resolution(target)):
        return False
    row_evidence = np.log(noise / (0.6 * resolution))
    regressor_sets = [mean, np.nansum(sources, axis=1)]
    if is_observed.all() and sources.shape[1] <= MAX_RUN_LENGTH:
        regressor_sets.append(sources)
    for regressors in regressor_sets:
        design = np.column_stack([regressors, np.ones(len(target))])
        if (len(np.unique(design, axis=0)) - design.shape[1]) * row_evidence < MIN_EVIDENCE:
            continue
        coefficients = np.linalg.lstsq(design, target)[0]
        weights = np.abs(coefficients[:-1])
        is_copy = len(weights) > 1 and np.sort(weights)[-2] < 0.05 * weights.max()
        if np.abs(target - design @ coefficients).max() <= 0.8 * resolution and not is_copy:
            return True
    return False


def _is_difference(target: FloatArray, sources: FloatArray) -> bool:
    spread = np.nanmax(sources, axis=1) - np.nanmin(sources, axis=1)
    is_match = np.abs(np.abs(target) - spread) < TOLERANCE
    return bool(is_match.all() and np.count_nonzero(target) >= MIN_DISAGREEMENT_COUNT)


def _is_band(target: FloatArray, sources: FloatArray, mean: FloatArray) -> bool:
    """Whether `target` is a nondecreasing function of the mean with fewer values than the sources
    have, and no single source determines it."""
    complete_sources = sources[:, ~np.isnan(sources).any(axis=0)]
    if len(np.unique(target)) >= min((len(np.unique(x)) for x in complete_sources.T), default=0):
        return False
    if (np.diff(target[np.lexsort((-target, mean.round(6)))]) < 0).any():
        return False
    bands = np.sort(target)[complete_sources.argsort(axis=0, stable=True).argsort(axis=0)]
    error_count = np.count_nonzero(bands != target[:, np.newaxis], axis=0)
    return bool(error_count.min() >= MIN_BAND_ERROR_COUNT)


def _is_resolved(target: FloatArray, sources: FloatArray, count: IntArray) -> bool:
    """Whether `target` stays within the sources' range more often than an independent rater would.

    Such a rater would fall outside two or three sources about as often as those deviate from their
    modal order. With more sources, `target` must be their median, minimum or maximum.
    """
    minimum, maximum = np.nanmin(sources, axis=1), np.nanmax(sources, axis=1)
    if ((target < minimum) | (target > maximum)).any():
        return False
    if (sources == target[:, np.newaxis]).all(axis=0).any():
        return False  # a copy of one rater
    is_median = (target == np.nanmedian(sources, axis=1)).all()
    is_order_statistic = is_median or (target == minimum).all() or (target == maximum).all()
    if is_order_statistic and _compute_match_evidence(sources, target) > 2 * MIN_EVIDENCE:
        return True
    if count.max() > 3 and not is_median:
        return False
    is_maximum = sources == maximum[:, np.newaxis]
    maximum_count = is_maximum[is_maximum.sum(axis=1) == 1].sum(axis=0)
    disagreement_count = maximum_count.sum() - maximum_count.max()
    return bool(disagreement_count * 2 / count.mean() >= MIN_DISAGREEMENT_COUNT)
