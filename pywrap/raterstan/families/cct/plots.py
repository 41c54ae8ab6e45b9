"""The plots of a consensus fit."""

import textwrap
from typing import TYPE_CHECKING

from raterstan.families.cct.analysis import MIN_EIGENVALUE_RATIO, analyze_culture
from raterstan.families.cct.likelihood import CCTState
from raterstan.families.cct.spec import UNBIASED_VALUES
from raterstan.families.cct.tables import build_culture_table
from raterstan.reporting.figures import (
    ALERT_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    create_panels,
    escape_label,
    plot_sorted_estimates,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_LABELED_RATERS = 40
_BIAS_LABELS = {"shift": "Shift (additive bias)", "scale": "Scale (multiplicative bias)"}
_SCREE_TITLES = {True: "passed", False: "failed", None: "inconclusive"}


def plot_raters(state: CCTState) -> Figure:
    """Plot competence against each bias (the paper's Figure 1), or alone if there is no bias."""
    bias_names = state.data.spec.bias_names
    if not bias_names:
        return plot_sorted_estimates(state, {"competence": "Competence"})
    competence = state.summarize_parameter("competence")["estimate"]
    is_labeled = len(competence) <= MAX_LABELED_RATERS
    figure, panels = create_panels(len(bias_names), (5.6, 4.4), sharey=True)
    for axes, name in zip(panels, bias_names, strict=True):
        bias, axis_label = state.summarize_parameter(name), _BIAS_LABELS[name]
        axes.axvline(UNBIASED_VALUES[name], color=MUTED_COLOR, linewidth=0.8)
        if is_labeled:
            axis_label += ", with 95% interval"
            axes.hlines(competence, bias["lower"], bias["upper"], color=MUTED_COLOR, linewidth=0.8)
            for label, x, y in zip(bias.index, bias["estimate"], competence, strict=True):
                _label_point(axes, label, x, y)
        marker_size = 5 if is_labeled else 2
        axes.plot(bias["estimate"], competence, "o", color=PRIMARY_COLOR, markersize=marker_size)
        axes.set_xlabel(axis_label)
    panels[0].set(ylabel="Competence", ylim=(0, 1.1 * competence.max()))
    return figure


def plot_easiness(state: CCTState) -> Figure:
    """Plot easiness against the consensus (the paper's Figure 2), and label the two extremes."""
    x, y = (state.summarize_parameter(name)["estimate"] for name in ["consensus", "easiness"])
    figure, (axes,) = create_panels(1, (5.6, 4.4))
    axes.plot(x, y, "o", color=PRIMARY_COLOR, markersize=4 if len(x) < 500 else 1)
    for index in {int(y.argmin()), int(y.argmax())}:
        _label_point(axes, y.index[index], x.iloc[index], y.iloc[index])
    axes.set(xlabel="Consensus score", ylabel="Easiness to rate", ylim=(0, None))
    return figure


def plot_scree(state: CCTState) -> Figure:
    """Plot the eigenvalues of the one-culture check."""
    culture = analyze_culture(state)
    outcome = culture.is_unidimensional
    eigenvalues = build_culture_table(state)["eigenvalue"]
    figure, (axes,) = create_panels(1, (5.6, 4))
    axes.plot(eigenvalues, "o-", color=PRIMARY_COLOR if outcome else ALERT_COLOR)
    if len(eigenvalues):
        label = f"Limit for the second eigenvalue (1/{MIN_EIGENVALUE_RATIO} of the first)"
        limit = eigenvalues.iloc[0] / MIN_EIGENVALUE_RATIO
        axes.axhline(limit, color=MUTED_COLOR, linestyle="--", label=label)
        axes.legend(frameon=False)
    title = f"One-culture check: {_SCREE_TITLES[outcome]}"
    if culture.failure_reason:
        title += "\n" + textwrap.fill(escape_label(f"({culture.failure_reason})"), 55)
    axes.set(xlabel="Factor", ylabel="Eigenvalue", title=title, xticks=list(eigenvalues.index))
    return figure


def _label_point(axes: Axes, label: object, x: float, y: float) -> None:
    axes.annotate(escape_label(label), (x, y), (3, 3), textcoords="offset points", fontsize="small")
