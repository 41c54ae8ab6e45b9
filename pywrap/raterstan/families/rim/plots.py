"""The plots of a Rasch ipsative fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from raterstan.families.rim.likelihood import RIMState
from raterstan.families.rim.tables import tabulate_pairs, tabulate_persons
from raterstan.reporting.figures import (
    ALERT_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    create_panels,
    escape_label,
    find_requested_labels,
    plot_intervals,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_profiles(state: RIMState, persons: Sequence[object] | None = None) -> Figure:
    """Plot trait profiles with intervals, and each profile on one axis (the paper's Figure 3).

    The default `persons` are those at the 10th and 90th percentiles of differentiation.
    """
    labels, traits = state.data.parameters["trait"].axes
    if state.data.linked_sets.has_identified_means:
        origin, columns = "the person's mean", ["estimate", "lower", "upper"]
    else:
        origin, columns = "the mean profile", ["from_mean", "from_mean_lower", "from_mean_upper"]
    values = tabulate_persons(state)[columns].to_numpy()
    estimate, lower, upper = values.T.reshape(3, len(labels), len(traits))
    variance = estimate.var(axis=1, ddof=1)
    deciles = np.argsort(variance)[[len(labels) // 10, -1 - len(labels) // 10]]
    selection = deciles if persons is None else find_requested_labels(labels, persons)
    figure, panels = create_panels(2, (max(4.8, 0.28 * len(traits)), 4.2), sharey=True)
    by_trait, by_person = panels
    ticks = np.arange(len(traits))
    for index, person in enumerate(selection):
        x = ticks + 0.3 * ((index + 0.5) / len(selection) - 0.5)
        label = f"{escape_label(labels[person])} (variance {variance[person]:.2f})"
        color = by_trait.plot(x, estimate[person], "o-", markersize=4, label=label)[0].get_color()
        by_trait.vlines(x, lower[person], upper[person], color=color, alpha=0.4)
        by_person.plot(np.full(len(traits), index), estimate[person], "_-", color=color)
        for rank, trait in enumerate(np.argsort(estimate[person])):
            side = (-1) ** rank  # adjacent labels alternate sides
            by_person.annotate(
                escape_label(traits[trait]),
                (index, estimate[person, trait]),
                (side * (7 + 22 * (rank // 2 % 2)), 0),
                textcoords="offset points",
                fontsize="x-small",
                ha="left" if side > 0 else "right",
                va="center",
            )
    for panel in panels:
        panel.axhline(0, color=MUTED_COLOR, linewidth=0.8, zorder=0)
    names = map(escape_label, traits)
    by_trait.set_xticks(ticks, names, rotation=60, ha="right", rotation_mode="anchor")
    by_trait.set_ylabel(f"Logits from {origin} (95% interval)")
    by_person.set_xticks(range(len(selection)), [escape_label(labels[x]) for x in selection])
    by_person.set_xlim(-0.5, len(selection) - 0.5)
    figure.legend(loc="outside upper left", ncols=3, frameon=False)
    return figure


def plot_statements(state: RIMState) -> Figure:
    """Plot the utilities with intervals, sorted by trait and utility."""
    data, utility = state.data, state.summarize_parameter("utility")
    order = np.lexsort((-utility["estimate"].to_numpy(), data.statements.trait))
    labels = utility.index.astype(str)
    if data.is_multidimensional:
        labels += " (" + data.statements.trait_labels.astype(str) + ")"
    labels = labels.where(data.linked_sets.is_utility_identified, labels + ", not identified")
    return plot_intervals({"Utility": utility.set_axis(labels.rename("statement")).iloc[order]})


def plot_pairs(state: RIMState) -> Figure:
    """Plot how often each pair's first statement was chosen (the paper's Figure 2)."""
    table = tabulate_pairs(state).sort_values("observed")
    x, is_outside = np.arange(len(table)), (table["note"] != "").to_numpy()
    figure, (panel,) = create_panels(1, (8, 4.2))
    label = "95% predictive interval"
    panel.vlines(x, table["lower"], table["upper"], color=MUTED_COLOR, linewidth=2, label=label)
    styles = {"inside": (~is_outside, PRIMARY_COLOR), "outside": (is_outside, ALERT_COLOR)}
    for location, (mask, color) in styles.items():
        label = f"Observed {location} ({mask.sum():,})"
        panel.plot(x[mask], table["observed"][mask], ".", color=color, markersize=4, label=label)
    panel.set(xlabel="Pairs, sorted by observed count", ylabel="Choices of the first statement")
    figure.legend(loc="outside upper left", ncols=3, frameon=False)
    return figure
