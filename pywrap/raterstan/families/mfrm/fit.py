"""A fitted many-facet model."""

from collections.abc import Mapping
from typing import Any, override

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit, PlotBuilders, TableBuilders
from raterstan.core.spec import Reference
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.families.mfrm.analysis.bias import analyze_bias
from raterstan.families.mfrm.analysis.rater_fit.tables import (
    build_rater_fit_table,
    explain_omitted_rater_fit,
)
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.families.mfrm.messages import notes, summary
from raterstan.families.mfrm.plots import PLOTS
from raterstan.families.mfrm.scoring import score_persons
from raterstan.families.mfrm.tables import get_table_builders


class MFRMFit(Fit[MFRMState]):
    """A fitted `MFRM`. It adds the tests of rater fit and of bias to `Fit`.

    Parameters
    ----------
    state : FitState
        The data and the estimator's result.
    """

    def rater_fit(
        self,
        method: str = "iterative",
        *,
        replicates: int = 200,
        seed: int | None = None,
        level: float = 0.05,
        limits: tuple[float, float] = (0.8, 1.2),
        interpolate: bool = False,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Flag the raters who misfit the Rasch model.

        A JML fit uses the parametric bootstrap of Guo and Wind (2021). Other fits simulate from
        the MML estimates, conditional on each person's total score.

        Parameters
        ----------
        method : {"iterative", "traditional", "rule_of_thumb", "slope"}, default "iterative"
            The two steps of Guo and Wind (2021); the first step alone; fixed `limits`; or a score
            test of each rater's slope, which suits sparse designs.
        replicates : int, default 200
            The number of bootstrap samples in each step.
        seed : int, optional
            By default the fit's.
        level : float, default 0.05
            The significance level, per statistic and rater.
        limits : tuple of float, default (0.8, 1.2)
            The critical mean squares of the rule of thumb.
        interpolate : bool, default False
            Whether the critical values are interpolated quantiles, as in the paper. With 200
            replicates, their actual level is 0.059 instead of 0.05.
        progress : bool, default True
            Whether a long run shows its progress on standard error.

        Returns
        -------
        DataFrame
            The statistics, critical values, `flagged` and `p_adjusted`, by rater.

        Raises
        ------
        DataError
            If an option is invalid, or the data have weights or a facet entered twice.

        Examples
        --------
        >>> import raterstan as rs
        >>> data = rs.MFRM().simulate(raters=5, misfitting=1, seed=1).data
        >>> table = rs.MFRM().fit(data, seed=1).rater_fit()
        >>> table["infit"].idxmax(), bool(table.loc["r1", "flagged"])
        ('r1', True)
        """
        options = RaterFitOptions(method, replicates, level, limits, interpolate)
        return build_rater_fit_table(self.state, options, seed, progress)

    def bias(
        self,
        facet: str = "rater",
        by: str | Mapping[Any, Any] | pd.Series = "item",
        *,
        pairwise: bool = False,
    ) -> pd.DataFrame:
        """Estimate and test the interactions between a facet and another facet or a grouping.

        Parameters
        ----------
        facet : str, default "rater"
            The facet whose elements are tested for bias.
        by : str, Series or dict, default "item"
            Another facet; "group", if the data have that column; a column of the fitted data; or
            a mapping from person to group.
        pairwise : bool, default False
            Whether to contrast each element's measure between all pairs of levels of `by`.

        Returns
        -------
        DataFrame
            Each term's `size`, or each `contrast`, with `se`, `t`, `p` and Holm's `p_adjusted`.

        Raises
        ------
        DataError
            If `facet` or `by` is unknown or entered twice, or they are the same.
        """
        return analyze_bias(self.state, facet, by, pairwise)

    @property
    @override
    def default_table_names(self) -> list[str]:
        names = self._filter_available(list(self._get_table_builders()))
        return [x for x in names if x not in {"unexpected", "anchors"} and "bias_" not in x]

    @override
    def tables(self) -> list[str]:
        return self._filter_available(super().tables())

    @override
    def plots(self) -> list[str]:
        return self._filter_available(super().plots())

    def _filter_available(self, names: list[str]) -> list[str]:
        return [x for x in names if x != "rater_fit" or not explain_omitted_rater_fit(self.state)]

    def _get_table_builders(self) -> TableBuilders[MFRMState]:
        return get_table_builders(self.state.data)

    def _get_plot_builders(self) -> PlotBuilders:
        return PLOTS

    def _get_key_results(self) -> list[str]:
        return summary.describe_key_results(self.state)

    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores:
        return score_persons(self.state, data, options)

    def _get_cautions(self) -> list[str]:
        return notes.describe_cautions(self.state)

    def _get_notes(self) -> list[str]:
        return notes.describe_estimates(self.state)

    def _describe_method(self) -> list[str]:
        return summary.describe_method(self.state)

    def _get_method_references(self) -> list[Reference]:
        return summary.get_method_references(self.state)
