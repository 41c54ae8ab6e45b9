"""Self-contained HTML pages."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from raterstan.core.fit_state import FitState
from raterstan.core.table_notes import get_notes
from raterstan.evaluation.predictive import compute_ppp
from raterstan.io.cells import format_cells
from raterstan.reporting.figures import render_png
from raterstan.reporting.overview import Overview, describe_model_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROW_COUNT = 150  # of each table
MISFIT_LEVEL = 0.05  # a posterior predictive p-value below this is shown with the verdict

_TEMPLATES = Environment(
    loader=PackageLoader("raterstan.reporting"), autoescape=True, undefined=StrictUndefined
)


def render_report(
    overview: Overview,
    *,
    tables: Mapping[str, pd.DataFrame],
    plots: Mapping[str, Figure],
    key_results: Sequence[str],
    methods_paragraphs: Sequence[str],
    fit_statistics: Sequence[str] = (),
    has_draws: bool = False,
) -> str:
    return _TEMPLATES.get_template("report.html.jinja").render(
        overview=overview,
        tables={name: _format_table(table) for name, table in tables.items()},
        plots={name: base64.b64encode(render_png(x)).decode() for name, x in plots.items()},
        key_results=key_results,
        methods_paragraphs=methods_paragraphs,
        fit_statistics=fit_statistics,
        has_draws=has_draws,
    )


def render_fit_report(
    state: FitState[Any, Any], overview: Overview, methods_paragraph: str, **sections: Any
) -> str:
    """Add the fit statistics of `state` to the `sections` of `render_report`."""
    if state.has_draws and compute_ppp(state).value < MISFIT_LEVEL:
        overview = replace(overview, misfit=[*overview.misfit, str(compute_ppp(state))])
    return render_report(
        overview,
        methods_paragraphs=[methods_paragraph],
        fit_statistics=describe_model_fit(state),
        has_draws=state.has_draws,
        **sections,
    )


def render_notebook_summary(
    overview: Overview, table_names: Sequence[str], plot_names: Sequence[str]
) -> str:
    return _TEMPLATES.get_template("notebook.html.jinja").render(
        overview=overview, table_names=table_names, plot_names=plot_names
    )


def _format_table(table: pd.DataFrame) -> dict[str, object]:
    head = table.head(MAX_ROW_COUNT)
    if "note" in head and not head["note"].any():
        head = head.drop(columns="note")
    labels = head.index.to_frame().astype(str).to_numpy().tolist()
    return {
        "index_names": head.index.names,
        "columns": [(name, pd.api.types.is_numeric_dtype(x)) for name, x in head.dtypes.items()],
        "rows": list(zip(labels, format_cells(head), strict=True)),
        "row_count": len(table),
        "notes": get_notes(table),
    }
