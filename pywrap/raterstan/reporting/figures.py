"""Figure helpers and plots that all families use."""

import io
import math
import warnings
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raterstan.core.fit_state import FitState
from raterstan.data.columns import find_label_indices
from raterstan.evaluation.predictive import compute_ppp
from raterstan.reporting.fonts import add_fallback_fonts
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list, format_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import RendererBase
    from matplotlib.figure import Figure

PRIMARY_COLOR, ALERT_COLOR, MUTED_COLOR = "#1f5a8a", "#c2410c", "#9aa5b1"
MAX_LABEL_COUNT = 70


def escape_label(label: object) -> str:
    """Keep matplotlib from reading a label as mathematics, or hiding it from a legend."""
    return str(label).replace("$", r"\$").replace("_", "\u200b_", str(label).startswith("_"))


def render_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


@cache
def _build_figure_class() -> type[Figure]:
    from matplotlib.figure import Figure

    def draw(figure: Figure, renderer: RendererBase) -> None:
        add_fallback_fonts(figure)
        with warnings.catch_warnings():  # that function warns once, and not for each character
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            Figure.draw(figure, renderer)

    # A notebook shows it without pyplot, whose global state a library must not modify.
    return type("Figure", (Figure,), {"_repr_png_": render_png, "draw": draw})


def create_panels(
    count: int, size: tuple[float, float], max_column_count: int = 3, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` axes, each of `size` inches."""
    column_count, row_count = min(count, max_column_count), math.ceil(count / max_column_count)
    figure = _build_figure_class()(
        figsize=(size[0] * column_count, size[1] * row_count), layout="constrained"
    )
    axes = list(figure.subplots(row_count, column_count, squeeze=False, **sharing).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    for unused_panel in axes[count:]:
        unused_panel.remove()
    return figure, axes[:count]


def find_requested_labels(labels: pd.Index, requested: Sequence[object]) -> list[int]:
    """Return the indices in `labels` of those that a plot option names."""
    requested_labels = pd.Index(np.atleast_1d(np.array(requested, object)))
    if requested_labels.empty:
        raise DataError(f"Name at least one {labels.name} to show.")
    if len(
        unknown := requested_labels[(indices := find_label_indices(requested_labels, labels)) < 0]
    ):
        raise DataError(
            f"The fit has no {labels.name} {format_list(unknown)}, only {format_list(labels)}."
        )
    return list(indices)


def plot_intervals(estimates: dict[str, pd.DataFrame]) -> Figure:
    """Draw estimates with their 95% intervals: one panel per table, one row per label."""
    labels = next(iter(estimates.values())).index
    has_labels, rows = len(labels) <= MAX_LABEL_COUNT, np.arange(len(labels))
    height = 1.3 + 0.19 * len(labels) if has_labels else 6
    figure, axes = create_panels(len(estimates), (4.6, height), sharey=True)
    line_color, marker_size = (PRIMARY_COLOR, 4) if has_labels else (MUTED_COLOR, 1.5)
    for panel, (title, table) in zip(axes, estimates.items(), strict=True):
        panel.hlines(rows, table["lower"], table["upper"], color=line_color)
        panel.plot(table["estimate"], rows, "o", color=PRIMARY_COLOR, markersize=marker_size)
        panel.set_xlabel(f"{title} (95% interval)")
    axes[0].axvline(0, color=MUTED_COLOR, linewidth=0.8, zorder=0)
    axes[0].set_yticks(rows if has_labels else [], map(escape_label, labels) if has_labels else [])
    axes[0].set(ylim=(len(labels) - 0.4, -0.6), ylabel=labels.name)
    return figure


def plot_sorted_estimates(state: FitState[Any, Any], titles: dict[str, str]) -> Figure:
    """Plot the intervals of the fit's parameters among `titles`, sorted by the first."""
    names = [name for name in titles if name in state.result.parameter_names]
    tables = {titles[name]: state.summarize_parameter(name) for name in names}
    order = next(iter(tables.values()))["estimate"].dropna().sort_values(ascending=False).index
    return plot_intervals({title: table.loc[order] for title, table in tables.items()})


def plot_predictive_counts(state: FitState[Any, Any]) -> Figure:
    """Plot observed against replicated counts, marking those outside their 95% interval."""
    counts = compute_ppp(state).counts
    is_outside = ~counts["observed"].between(counts["lower"], counts["upper"])
    figure, (panel,) = create_panels(1, (5.6, 4.8))
    panel.axline((0, 0), slope=1, color=MUTED_COLOR, linewidth=0.8)
    panel.vlines(counts["replicated"], counts["lower"], counts["upper"], color=MUTED_COLOR)
    for mask, color, label in [
        (~is_outside, PRIMARY_COLOR, "within"),
        (is_outside, ALERT_COLOR, "outside"),
    ]:
        panel.plot(
            counts["replicated"][mask],
            counts["observed"][mask],
            "o",
            color=color,
            markersize=3,
            label=f"{label} the 95% interval: {mask.sum():,}",
        )
    panel.set(xlabel="Mean count in replications", ylabel="Observed count")
    panel.set_title(f"Counts by {format_series(counts.index.names)}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
