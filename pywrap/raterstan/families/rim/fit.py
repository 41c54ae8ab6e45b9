"""A fitted Rasch ipsative model."""

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit, PlotBuilders, TableBuilders
from raterstan.core.spec import Reference
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.rim import messages, plots, tables
from raterstan.families.rim.likelihood import RIMState
from raterstan.families.rim.scoring import score_persons


class RIMFit(Fit[RIMState]):
    """A fitted Rasch ipsative model, as `RIM.fit` returns it.

    Every fit has the tables "statements" and "linking", and the plots "statements" and "patterns".
    Paired comparisons add the table and the plot "pairs". Two or more traits add the tables
    "traits", "correlations", "persons", "differentiation" and "exceeds", and the plot "profiles".
    The option `groups` adds the tables "functioning" and "group_means".

    Parameters
    ----------
    state : FitState
        The data and the posterior.
    """

    _scoring_option_names = ("columns", "statements", "missing", "most")

    @property
    def default_table_names(self) -> list[str]:
        """The tables that the command line prints, if the fit has them."""
        return ["traits", "statements", "group_means"]

    def _get_table_builders(self) -> TableBuilders[RIMState]:
        data = self.state.data
        builders = {
            "traits": (tables.tabulate_traits, data.is_multidimensional),
            "statements": (tables.tabulate_statements, True),
            "linking": (tables.tabulate_linking, True),
            "pairs": (tables.tabulate_pairs, data.pairs is not None),
            "correlations": (tables.tabulate_correlations, data.is_multidimensional),
            "persons": (tables.tabulate_persons, data.is_multidimensional),
            "differentiation": (tables.tabulate_differentiation, data.is_multidimensional),
            "exceeds": (tables.tabulate_exceedance, data.is_multidimensional),
        }
        return {name: build for name, (build, is_available) in builders.items() if is_available}

    def _get_plot_builders(self) -> PlotBuilders:
        builders = {
            "profiles": (plots.plot_profiles, self.state.data.is_multidimensional),
            "statements": (plots.plot_statements, True),
            "pairs": (plots.plot_pairs, self.state.data.pairs is not None),
        }
        return {name: build for name, (build, is_available) in builders.items() if is_available}

    def _get_key_results(self) -> list[str]:
        return messages.describe_key_results(self.state)

    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores:
        return score_persons(self.state, data, options, rng)

    def _get_notes(self) -> list[str]:
        return messages.describe_interpretation(self.state)

    def _describe_method(self) -> list[str]:
        return messages.describe_method(self.state)

    def _get_method_references(self) -> list[Reference]:
        return [] if self.state.data.is_multidimensional else [messages.BRADLEY_TERRY]
