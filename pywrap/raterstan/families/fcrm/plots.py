"""The plots of a forced-choice ranking fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from raterstan.core.fit_state import FitState
from raterstan.families.fcrm.data.entry_indices import EntryIndices
from raterstan.families.fcrm.likelihood import FCRMState, compute_log_odds
from raterstan.reporting.figures import (
    MUTED_COLOR,
    PRIMARY_COLOR,
    create_panels,
    escape_label,
    find_requested_labels,
    plot_intervals,
    plot_sorted_estimates,
)
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.errors import DataError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CURVE_COUNT = 7


def plot_raters(state: FCRMState) -> Figure:
    """Plot the leniencies with intervals, in descending order."""
    return plot_sorted_estimates(state, {"leniency": "Leniency", "leniency_sd": "SD of leniency"})


def plot_items(state: FCRMState) -> Figure:
    """Plot the statements' parameters with intervals, sorted by trait and location or loading."""
    data = state.data
    tables = {name: state.summarize_parameter(name) for name in data.item_level_parameters}
    estimate = tables[data.signed_parameter]["estimate"].to_numpy()
    order = np.lexsort((estimate, data.statements.trait))
    return plot_intervals({name.capitalize(): table.iloc[order] for name, table in tables.items()})


def plot_curves(
    state: FCRMState, items: Sequence[object] | None = None, raters: Sequence[object] | None = None
) -> Figure:
    """Plot the probability of endorsing a statement, by rater (the paper's Figure 1).

    The defaults are each trait's most central statement, and raters from across the range of
    leniency. A dominance model shows the statement with the largest absolute loading, against an
    alternative of utility 0.
    """
    data, spec, labels = state.data, state.data.spec, state.data.rankings.labels
    means = {name: state.get_draws(name).mean(axis=(0, 1)) for name in spec.priors}
    criterion = -np.abs(means["loading"]) if spec.is_dominance else np.abs(means["location"])
    default_items = pd.Series(criterion).groupby(data.statements.trait).idxmin().to_numpy()
    item_codes = default_items if items is None else find_requested_labels(labels["item"], items)
    leniency = pd.Series([0.0])
    if spec.leniency:
        leniency = pd.Series(means["leniency"], labels["rater"]).sort_values(ascending=False)
        rows = np.unique(np.linspace(0, len(leniency) - 1, MAX_CURVE_COUNT).round().astype(int))
        selection = rows if raters is None else find_requested_labels(leniency.index, raters)
        leniency = leniency.iloc[selection]

    figure, axes = create_panels(len(item_codes), (3.4, 3), sharey=True)
    for panel, item in zip(axes, item_codes, strict=True):
        location = 0 if spec.is_dominance else means["location"][item]
        theta = np.linspace(min(-4, location - 2), max(4, location + 2), 200)
        for rater, tau in leniency.items():
            point = means | {"leniency": np.array([tau])}
            probability = _compute_curve(data.indices, point, item, theta)
            panel.plot(theta, probability, label=f"{escape_label(rater)} ({tau:+.2f})")
        panel.axhline(0.5, color=MUTED_COLOR, linewidth=0.8, zorder=0)
        panel.set(title=escape_label(labels["item"][item]), ylim=(0, 1))
        panel.set_xlabel(escape_label(data.statements.traits[data.statements.trait[item]]))
    outcome = "preference over utility 0" if spec.is_dominance else "endorsement"
    figure.supylabel(f"Probability of {outcome}", fontsize="medium")
    if spec.leniency:
        entries = axes[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside right upper", title="Leniency", frameon=False)
    return figure


def _compute_curve(
    indices: EntryIndices, point: ParameterValues, item: int, theta: FloatArray
) -> FloatArray:
    """Return the probability of `item` at each `theta`, for one rater and the average task."""
    persons, zeros = np.arange(len(theta)), np.zeros(len(theta), int)
    indices = EntryIndices.from_codes(
        indices.item_trait, indices.item_discrimination, persons, zeros, zeros, zeros + item
    )
    trait = np.tile(theta[:, None], len(point["correlation"]))
    point = point | {"trait": trait, "task_difficulty": np.zeros(1)}
    return expit(compute_log_odds(indices, point))


def plot_traits(state: FCRMState, other: FitState[Any, Any] | None) -> Figure:
    """Plot trait estimates against those of `other` (the paper's Figure 2), or their SDs."""
    scores = state.summarize_parameter("trait")
    points = pd.DataFrame({"x": scores["estimate"], "y": scores["sd"]})
    if other:
        points = points.assign(y=other.summarize_parameter("trait")["estimate"]).dropna()
        if points.empty:
            raise DataError("The two fits have no person and trait in common.")
    groups = list(points.groupby("trait", sort=False))
    figure, axes = create_panels(len(groups), (3.3, 3.2), sharex=True, sharey=True)
    for panel, (trait, rows) in zip(axes, groups, strict=True):
        panel.plot(rows["x"], rows["y"], "o", color=PRIMARY_COLOR, markersize=2.5, alpha=0.5)
        suffix = f" (r = {rows['x'].corr(rows['y']):.2f})" if other else ""
        panel.set_title(escape_label(trait) + suffix)
        if other:
            panel.axline((0, 0), slope=1, color=MUTED_COLOR, linewidth=0.8)
    if not other:
        axes[0].set_ylim(bottom=0)
    figure.supxlabel(f"Estimate under {state.data.spec.name}", fontsize="medium")
    y_label = f"Estimate under {other.data.spec.name}" if other else "Posterior SD"
    figure.supylabel(y_label, fontsize="medium")
    return figure
