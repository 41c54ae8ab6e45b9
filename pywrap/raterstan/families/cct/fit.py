"""A fitted consensus model."""

from functools import partial

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit, PlotBuilders, TableBuilders
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.cct import messages, plots, tables
from raterstan.families.cct.analysis import analyze_culture, compute_agreement
from raterstan.families.cct.likelihood import CCTState
from raterstan.families.cct.scoring import score_persons

TABLES: TableBuilders[CCTState] = {
    "summary": tables.build_summary_table,
    "raters": tables.build_rater_table,
    "persons": tables.build_person_table,
    "agreement": tables.build_agreement_table,
    "culture": tables.build_culture_table,
    "unexpected": tables.build_unexpected_table,
}


class CCTFit(Fit[CCTState]):
    """A fitted consensus model, as `CCT.fit` returns it.

    Parameters
    ----------
    state : FitState
        The data and the estimator's result.

    Examples
    --------
    >>> import raterstan as rs
    >>> fit = rs.CCT().fit(rs.CCT().simulate(seed=1).data)
    >>> fit.agreement().index.tolist()
    ['iota', 'iota_competence', 'iota_bias']
    >>> fit.more_raters(se=5).empty
    True
    """

    _scoring_option_names = ("columns", "missing", "scores")

    @property
    def default_table_names(self) -> list[str]:
        """The tables that the command line prints, if the fit has them."""
        return ["raters", "agreement", "more_raters"]

    @property
    def one_culture(self) -> bool | None:
        """Whether one factor explains the interrater correlations; None if inconclusive."""
        return analyze_culture(self.state).is_unidimensional

    def agreement(self) -> pd.Series:
        """Compute the interrater agreement coefficient iota.

        Returns
        -------
        Series
            `iota` of the observed scores and `iota_competence`, with raters weighted by competence;
            then `iota_bias` and `iota_easiness`, if the model has those parameters.
        """
        return compute_agreement(self.state)

    def more_raters(self, se: float) -> pd.DataFrame:
        """Count the additional raters that each person needs to reach a standard error.

        Parameters
        ----------
        se : float
            The target standard error of a consensus score.

        Returns
        -------
        DataFrame
            One row per person above the target: the current `ratings` and `se`, the number of
            raters with median competence to add as `more_raters`, and the resulting `se_after`.

        Raises
        ------
        DataError
            If `se` is not a positive number.
        """
        return tables.build_required_raters_table(self.state, se)

    def _get_table_builders(self) -> TableBuilders[CCTState]:
        if (target_se := self.state.data.target_se) is None:
            return TABLES
        build_table = partial(tables.build_required_raters_table, target_se=target_se)
        return {**TABLES, "more_raters": build_table}

    def _get_plot_builders(self) -> PlotBuilders:
        easiness_plot = {"easiness": plots.plot_easiness} if self.state.data.spec.easiness else {}
        return {"raters": plots.plot_raters, **easiness_plot, "scree": plots.plot_scree}

    def _get_key_results(self) -> list[str]:
        return messages.describe_key_results(self.state)

    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores:
        return score_persons(self.state, data, options, rng)

    def _get_notes(self) -> list[str]:
        return messages.describe_estimates(self.state)

    def _describe_misfit(self) -> list[str]:
        return messages.describe_misfit(self.state)

    def _describe_method(self) -> list[str]:
        return messages.describe_method(self.state)
