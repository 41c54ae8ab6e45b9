"""A fitted forced-choice ranking model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit, PlotBuilders, TableBuilders
from raterstan.core.table_notes import attach_notes
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.fcrm import messages, plots, tables
from raterstan.families.fcrm.likelihood import FCRMState
from raterstan.families.fcrm.scoring import score_persons

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FCRMFit(Fit[FCRMState]):
    """A fitted forced-choice ranking model.

    Its tables are `traits`, `items`, `persons` and `modes`, and where they apply `raters`, `tasks`
    and `correlations`. Its plots are `curves`, `items` and `traits`, and with leniency `raters`.

    Parameters
    ----------
    state : FitState
        The rankings and the posterior.
    """

    _scoring_option_names = ("columns", "statements", "missing", "most")

    def _get_table_builders(self) -> TableBuilders[FCRMState]:
        return tables.get_table_builders(self.state.data)

    def _get_plot_builders(self) -> PlotBuilders:
        raters = {"raters": plots.plot_raters} if self.state.data.spec.leniency else {}
        shared = {"curves": plots.plot_curves, "items": plots.plot_items, "traits": _plot_traits}
        return {**raters, **shared}

    def _get_key_results(self) -> list[str]:
        return messages.get_key_results(self.state)

    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores:
        scores = score_persons(self.state, data, options, rng)
        table = attach_notes(scores.table, messages.describe_assumed_directions(self.state))
        return scores._replace(table=table)

    def _get_cautions(self) -> list[str]:
        return messages.get_cautions(self.state)

    def _get_notes(self) -> list[str]:
        return messages.get_notes(self.state)

    def _explain_poor_mixing(self) -> list[str]:
        return messages.explain_poor_mixing(self.state)

    def _describe_method(self) -> list[str]:
        return messages.describe_method(self.state)


def _plot_traits(state: FCRMState, against: Fit[Any] | None = None) -> Figure:
    return plots.plot_traits(state, against.state if against else None)
