"""A fitted cognitive diagnosis model."""

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit, PlotBuilders, TableBuilders
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.cdm import messages, plots, scoring, tables
from raterstan.families.cdm.likelihood.mixture import CDMState


class CDMFit(Fit[CDMState]):
    """A fitted cognitive diagnosis model, as `CDM.fit` returns it.

    ``table("profiles")`` classifies the persons, and ``table("mastery")`` gives their posterior
    probabilities of mastery. `tables` and `plots` list the other results.

    Parameters
    ----------
    state : FitState
        The data and the posterior draws.
    """

    @property
    def default_table_names(self) -> list[str]:
        """The tables that the command line prints."""
        omitted_names = {"coefficients", "classes", "mastery"}
        return [name for name in self._get_table_builders() if name not in omitted_names]

    def _get_table_builders(self) -> TableBuilders[CDMState]:
        return tables.get_table_builders(self.state)

    def _get_plot_builders(self) -> PlotBuilders:
        rater_plots = {"raters": plots.plot_raters} if self.state.data.spec.raters else {}
        return {"profiles": plots.plot_profiles, "items": plots.plot_items, **rater_plots}

    def _get_key_results(self) -> list[str]:
        return messages.get_key_results(self.state)

    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores:
        return scoring.score_persons(self.state, data, options)

    def _get_notes(self) -> list[str]:
        return messages.get_notes(self.state)

    def _describe_method(self) -> list[str]:
        return messages.describe_method(self.state)
