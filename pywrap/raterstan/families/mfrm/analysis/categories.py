"""The category statistics of each rating scale, as in Facets' Table 8."""

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.data.ratings.scores import compute_spacing
from raterstan.families.mfrm.data.design import compute_moments
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.utils.arrays import FloatArray, IntArray, softmax

END_CATEGORY_ADJUSTMENT = 0.25  # score points; an end category's expected score is adjusted by this
CURVE_POINT_COUNT = 4001
MAX_FILLED_STEP_COUNT = 200  # a wider scale's table lists only its observed scores
_BRIEF_COLUMNS = ["count", "percent", "step", "average_measure", "outfit", "threshold", "se"]


def compute_category_curves(
    calibration: RaschCalibration, scale: int, margin: float
) -> tuple[FloatArray, FloatArray]:
    """Return logits that cover a scale's thresholds, and the (step, logit) probabilities."""
    design = calibration.design
    is_in_scale = calibration.problem.scales.threshold_scale == scale
    measures = calibration.point[design.element_count :][is_in_scale]
    limit = np.abs(measures).max(initial=0) + margin
    logit = np.linspace(-limit, limit, CURVE_POINT_COUNT)
    thresholds = calibration.cumulative_thresholds[:, [scale]]
    return logit, softmax(design.get_steps(2) * logit - thresholds)


def build_category_table(calibration: RaschCalibration) -> pd.DataFrame:
    problem, scales = calibration.problem, calibration.problem.scales
    usage = _compute_usage(calibration)
    modeled = pd.DataFrame(
        {"step": scales.step, **usage, **_tabulate_thresholds(calibration, usage)},
        pd.MultiIndex.from_arrays([scales.scale, scales.score]),
    )
    locations = pd.concat(_locate_categories(calibration, x) for x in range(len(scales.labels)))
    modeled = modeled.join(locations.set_axis(modeled.index))
    ratings = pd.DataFrame({"scale": problem.scale, "score": problem.ratings.score})
    weight = problem.ratings.get_weights()
    counts = ratings.assign(weight=weight).groupby(["scale", "score"])["weight"].sum()
    table = modeled.reindex(_fill_score_gaps(counts.index.union(modeled.index), scales.unit))
    table.insert(0, "count", counts.reindex(table.index, fill_value=0))
    scale_total = table["count"].groupby(level=0).transform("sum")
    table.insert(1, "percent", 100 * table["count"] / scale_total)
    table["used"] = table["used"].fillna(0).astype(weight.dtype)
    unused = "unused; kept as a step" if problem.structure.keeps_gaps else "unused; not a step"
    masks = {
        unused: (table["count"] == 0) & table["step"].isna(),
        "only in excluded ratings": table["step"].isna(),
        "unused": table["count"] == 0,
    }
    table["note"] = np.select([mask.to_numpy() for mask in masks.values()], list(masks), "")
    table["step"] = table["step"].astype("Int64")
    note = (
        "step is a score's category index in the model. threshold is the Rasch-Andrich threshold "
        "between that category and the one below."
    )
    scale, score = (table.index.get_level_values(level).to_numpy() for level in range(2))
    table = table.set_axis(scales.build_index(scale, score))
    return attach_notes(table, [note], brief=[*_BRIEF_COLUMNS, "note"])


def _fill_score_gaps(observed: pd.Index, unit: float) -> pd.MultiIndex:
    """Add the unobserved scores between those in `observed`, at the same spacing."""
    pairs, table = [], observed.set_names(["scale", "score"]).to_frame(index=False)
    for scale, rows in table.groupby("scale"):
        score = rows["score"].to_numpy()
        spacing = compute_spacing(score, unit)
        if np.ptp(score) <= MAX_FILLED_STEP_COUNT * spacing:
            score = np.arange(score.min(), score.max() + unit, spacing)
        pairs += [(scale, x) for x in score]
    return pd.MultiIndex.from_tuples(pairs)


@np.errstate(divide="ignore", invalid="ignore")
def _compute_usage(calibration: RaschCalibration) -> dict[str, FloatArray]:
    """Return the observed statistics of each category, and their expectations under the model."""
    design, scales = calibration.design, calibration.problem.scales
    weight = calibration.rating_weight * calibration.is_used
    observed = (design.get_steps(2) == design.step) * weight
    expected = calibration.probabilities * weight
    squares = (design.get_steps(2) - calibration.moments.mean) ** 2 / calibration.moments.variance

    def sum_by_category(values: FloatArray) -> FloatArray:
        sums = np.array([np.bincount(design.scale, row, len(scales.labels)) for row in values])
        return sums[scales.step, scales.scale]

    def compute_mean(values: FloatArray, counts: FloatArray) -> FloatArray:
        return sum_by_category(counts * values) / sum_by_category(counts)

    return {
        "used": sum_by_category(observed),
        "expected": sum_by_category(expected),
        "average_measure": compute_mean(calibration.logit, observed),
        "expected_measure": compute_mean(calibration.logit, expected),
        "outfit": compute_mean(squares, observed) / compute_mean(squares, expected),
    }


def _tabulate_thresholds(
    calibration: RaschCalibration, usage: dict[str, FloatArray]
) -> dict[str, FloatArray]:
    problem, element_count = calibration.problem, calibration.design.element_count
    has_threshold = problem.scales.step > 0

    def pad_thresholds(values: FloatArray) -> FloatArray:
        column = np.full(len(has_threshold), np.nan)
        column[has_threshold] = values[element_count:]
        return column

    columns = {"threshold": pad_thresholds(calibration.point), "se": pad_thresholds(calibration.se)}
    if problem.structure.anchors.thresholds:
        with np.errstate(divide="ignore", invalid="ignore"):
            excess = np.log(usage["used"] / usage["expected"])
            displacement = -np.diff(excess, prepend=np.nan)
        is_defined = has_threshold & np.isfinite(displacement)
        columns["displacement"] = np.where(is_defined, displacement, np.nan)
    return columns


def _locate_categories(calibration: RaschCalibration, scale: int) -> pd.DataFrame:
    """Locate each category in logits: by expected score, modal category and Thurstone threshold."""
    scales = calibration.problem.scales
    step: IntArray = scales.step[scales.scale == scale]
    logit, probabilities = compute_category_curves(calibration, scale, margin=8)
    mean = compute_moments(probabilities).mean
    cumulative = np.cumsum(probabilities[::-1], axis=0)[::-1]
    adjusted_step = np.clip(step, END_CATEGORY_ADJUSTMENT, step[-1] - END_CATEGORY_ADJUSTMENT)
    modal_step = probabilities.argmax(axis=0)
    columns = {
        "measure_at": np.interp(adjusted_step, mean, logit),
        "measure_from": np.interp(step - 0.5, mean, logit),
        "most_probable_from": [logit[modal_step == k].min(initial=np.inf) for k in step],
        "thurstone": [np.interp(0.5, cumulative[k], logit) for k in step],
        "peak": probabilities.max(axis=1)[step],
    }
    locations = pd.DataFrame(columns).replace(np.inf, np.nan)
    locations.loc[0, ["measure_from", "most_probable_from", "thurstone"]] = np.nan
    locations.loc[[0, len(step) - 1], "peak"] = 1.0
    return locations if len(step) > 1 else locations * np.nan
