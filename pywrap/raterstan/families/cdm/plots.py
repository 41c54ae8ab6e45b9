"""The plots of a cognitive diagnosis model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from raterstan.families.cdm.analysis import compute_profile_probabilities
from raterstan.families.cdm.likelihood.mixture import CDMState
from raterstan.families.cdm.tables import tabulate_mastery
from raterstan.reporting.figures import (
    MUTED_COLOR,
    PRIMARY_COLOR,
    create_panels,
    escape_label,
    find_requested_labels,
    plot_intervals,
    plot_sorted_estimates,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_PERSON_COUNT = 6


def plot_profiles(state: CDMState, persons: Sequence[object] | None = None) -> Figure:
    """Plot the probabilities of mastery of `persons`; by default, of persons at evenly spaced
    ranks of total mastery."""
    mastery, posterior = tabulate_mastery(state), compute_profile_probabilities(state)
    order = np.argsort(mastery.sum(axis=1).to_numpy(), kind="stable")
    ranks = np.unique(np.linspace(0, len(order) - 1, DEFAULT_PERSON_COUNT).astype(int))
    default_indices = order[ranks].tolist()
    indices = default_indices if persons is None else find_requested_labels(mastery.index, persons)
    rows = np.arange(mastery.shape[1])
    panel_size = 3.4, 1.2 + 0.25 * len(rows)
    figure, axes = create_panels(len(indices), panel_size, sharex=True, sharey=True)
    for panel, index in zip(axes, indices, strict=True):
        values = mastery.iloc[index].to_numpy()
        panel.barh(rows, values, 0.65, color=np.where(values > 0.5, PRIMARY_COLOR, MUTED_COLOR))
        panel.axvline(0.5, color=MUTED_COLOR, linewidth=0.8, linestyle=":")
        profile = state.data.q.profile_labels[int(posterior[index].argmax())]
        subtitle = f"{profile} (probability {posterior[index].max():.2f})"
        panel.set_title(f"{escape_label(mastery.index[index])}\n{subtitle}", fontsize="medium")
    axes[0].set_yticks(rows, map(escape_label, mastery.columns))
    axes[0].set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    figure.supxlabel("Probability of mastery", fontsize="medium")
    return figure


def plot_items(state: CDMState) -> Figure:
    return plot_intervals({x.capitalize(): state.summarize_parameter(x) for x in ["guess", "slip"]})


def plot_raters(state: CDMState) -> Figure:
    titles = {"severity": "Severity", "severity_sd": "SD of severity", "variability": "Variability"}
    return plot_sorted_estimates(state, titles)
