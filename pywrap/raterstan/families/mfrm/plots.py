"""The plots of a many-facet fit."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raterstan.families.mfrm.analysis.categories import (
    build_category_table,
    compute_category_curves,
)
from raterstan.families.mfrm.analysis.elements import get_element_table
from raterstan.families.mfrm.analysis.fitted_values import get_calibration
from raterstan.families.mfrm.analysis.rater_fit.tables import build_rater_fit_table
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.reporting.figures import (
    ALERT_COLOR,
    MAX_LABEL_COUNT,
    MUTED_COLOR,
    PRIMARY_COLOR,
    create_panels,
    escape_label,
    find_requested_labels,
    plot_sorted_estimates,
)
from raterstan.utils.arrays import FloatArray
from raterstan.utils.validation import build_from_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SCALE_COUNT = 12
MAX_LABELED_ELEMENT_COUNT = 30  # in a column of the Wright map
WRIGHT_MAP_ROW_COUNT = 46


def plot_wright_map(state: MFRMState) -> Figure:
    """Plot all facets' measures on one axis, beside the expected scores."""
    data, calibration = state.data, get_calibration(state)
    conventions = data.structure.conventions
    origin, unit = conventions.origin, conventions.units_per_logit
    measures = {
        facet: origin + unit * get_element_table(state, facet)["measure"].dropna()
        for facet in data.ratings.labels
    }
    scale_count = min(len(calibration.problem.scales.labels), MAX_SCALE_COUNT)
    widths = [2.0] * len(measures) + [max(0.9, 0.3 * scale_count)]
    figure, axes = create_panels(
        len(widths), (sum(widths) / len(widths), 7), len(widths), sharey=True, width_ratios=widths
    )
    all_measures = pd.concat(measures.values())
    low, high = all_measures.min() - 0.4 * unit, all_measures.max() + 0.4 * unit
    edges = np.linspace(low, high, WRIGHT_MAP_ROW_COUNT + 1)
    for panel, (facet, values) in zip(axes, measures.items(), strict=False):
        if len(values) > MAX_LABELED_ELEMENT_COUNT:
            panel.hist(
                values, list(edges), orientation="horizontal", color=PRIMARY_COLOR, rwidth=0.85
            )
            panel.set_xlabel("count")
        else:
            _draw_labeled_measures(panel, values, edges)
        direction = "high" if facet in data.positive_facets else "low"
        panel.set_title(f"{escape_label(facet)}\n(top: {direction} scores)", fontsize="medium")
    _draw_expected_scores(axes[-1], calibration, scale_count, low, high)
    axes[0].set(ylim=(low, high), ylabel=f"Measure ({conventions.unit_name})")
    for panel in axes:
        panel.axhline(origin, color=MUTED_COLOR, linewidth=0.6, linestyle=":", zorder=0)
    return figure


def _draw_expected_scores(
    panel: Axes, calibration: RaschCalibration, scale_count: int, low: float, high: float
) -> None:
    """Draw one column per scale, divided at its half-point thresholds."""
    scales, conventions = calibration.problem.scales, calibration.problem.structure.conventions
    logits = build_category_table(calibration).dropna(subset="step")["measure_from"].to_numpy()
    transform, width = panel.get_yaxis_transform(), 1 / scale_count
    style: dict[str, Any] = {"ha": "center", "va": "center", "transform": transform, "fontsize": 8}
    for scale in range(scale_count):
        is_in_scale, left = scales.scale == scale, scale * width
        bounds = conventions.origin + conventions.units_per_logit * logits[is_in_scale][1:]
        panel.hlines(
            bounds, left + 0.1 * width, left + 0.9 * width, MUTED_COLOR, transform=transform
        )
        limits = np.clip([low, *bounds, high], low, high)
        for score, lower, upper in zip(scales.score[is_in_scale], limits, limits[1:], strict=False):
            if upper - lower > (high - low) / WRIGHT_MAP_ROW_COUNT:
                panel.text(left + 0.5 * width, (lower + upper) / 2, score, **style)
    labels = list(map(escape_label, scales.labels[:scale_count])) if scale_count > 1 else []
    panel.set_xticks((np.arange(len(labels)) + 0.5) * width, labels, rotation=90, fontsize=8)
    panel.set_xlim(0, 1)
    panel.set_title("expected\nscore", fontsize="medium")


def _draw_labeled_measures(panel: Axes, measures: pd.Series, edges: FloatArray) -> None:
    """Mark each measure, and write its label in the nearest unoccupied row."""
    from scipy.optimize import isotonic_regression

    measures, spacing = measures.sort_values(), edges[1] - edges[0]
    offsets = spacing * np.arange(len(measures))
    base = isotonic_regression(measures.to_numpy() - offsets).x
    positions = base.clip(edges[0] + spacing / 2, edges[-1] - offsets[-1] - spacing / 2) + offsets
    for label, value, position in zip(map(str, measures.index), measures, positions, strict=True):
        panel.plot([0.08, 0.26], [value, position], color=MUTED_COLOR, linewidth=0.6)
        text = label if len(label) <= 18 else f"{label[:17]}\N{HORIZONTAL ELLIPSIS}"
        panel.text(0.28, position, escape_label(text), fontsize=8, va="center")
    panel.plot([0.08] * len(measures), measures, "o", color=PRIMARY_COLOR, markersize=3)
    panel.set(xlim=(0, 1), xticks=[])


def plot_raters(state: MFRMState) -> Figure:
    return plot_sorted_estimates(state, {"severity": "Severity", "slope": "Slope"})


def plot_categories(state: MFRMState, scales: Sequence[object] | None = None) -> Figure:
    """Plot the category probability curves of `scales`, by default the first `MAX_SCALE_COUNT`."""
    from matplotlib import colormaps

    calibration = get_calibration(state)
    categories, labels = calibration.problem.scales, calibration.problem.scales.labels
    default_indices = range(len(labels))[:MAX_SCALE_COUNT]
    indices = default_indices if scales is None else find_requested_labels(labels, scales)
    size = (6.5, 4) if len(indices) == 1 else (3.3, 2.6)
    figure, axes = create_panels(len(indices), size, sharey=True)
    for panel, scale in zip(axes, indices, strict=True):
        logit, probabilities = compute_category_curves(calibration, scale, margin=3)
        steps, scores = (x[categories.scale == scale] for x in [categories.step, categories.score])
        colors = colormaps["viridis"](np.linspace(0, 0.85, len(steps)))
        for curve, score, color in zip(probabilities[steps], scores, colors, strict=True):
            panel.plot(logit, curve, color=color)
            mode = np.clip(curve.argmax(), len(logit) // 30, len(logit) * 29 // 30)
            panel.text(logit[mode], curve[mode] + 0.02, score, color=color, ha="center")
        panel.set(ylim=(0, 1.1), title=escape_label(labels[scale]) if len(labels) > 1 else "")
    figure.supxlabel("Ability minus the other measures (logits)", fontsize="medium")
    figure.supylabel("Probability", fontsize="medium")
    return figure


def plot_rater_fit(
    state: MFRMState, seed: int | None = None, progress: bool = True, **overrides: Any
) -> Figure:
    """Plot each rater's statistics and critical values, as in Figures 1 and 2 of Guo and Wind
    (2021). The options are those of `MFRMFit.rater_fit`."""
    values = asdict(state.data.rater_fit_options) | overrides
    options = build_from_options(RaterFitOptions, values, "An option of the plot")
    table = build_rater_fit_table(state, options, seed, progress)
    statistics = ["z"] if "z" in table else ["infit", "outfit"]
    has_labels = len(table) <= MAX_LABEL_COUNT
    size, marker_size = ((max(5.5, 0.15 * len(table)), 3.2), 5) if has_labels else ((9, 3.2), 2)
    figure, axes = create_panels(len(statistics), size, 1)
    for panel, name in zip(axes, statistics, strict=True):
        rows = table.dropna(subset=name).sort_values(name, ascending=False)
        is_flagged, x = rows.get(f"{name}_flagged", rows["flagged"]), np.arange(len(rows))
        bounds = [rows[column] for column in [f"{name}_lower", f"{name}_upper"] if column in rows]
        if len(bounds) == 2 and has_labels:
            panel.vlines(x, bounds[0], bounds[1], color=MUTED_COLOR)
        for index, bound in enumerate(bounds):
            panel.plot(x, bound, "_", color=MUTED_COLOR, label=None if index else "limits")
        for mask, marker, color, label in [
            (~is_flagged, "o", PRIMARY_COLOR, "not flagged"),
            (is_flagged, "^", ALERT_COLOR, "flagged"),
        ]:
            y = rows[name][mask]
            panel.plot(x[mask], y, marker, color=color, label=label, markersize=marker_size)
        labels = list(map(escape_label, rows.index)) if has_labels else []
        panel.set_xticks(range(len(labels)), labels, rotation=90, fontsize=8)
        panel.set_ylabel("Slope z" if name == "z" else f"{name.capitalize()} mean square")
    axes[0].legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    axes[-1].set_xlabel("rater")
    return figure


PLOTS: dict[str, Callable[..., Figure]] = {
    "wright_map": plot_wright_map,
    "raters": plot_raters,
    "categories": plot_categories,
    "rater_fit": plot_rater_fit,
}
