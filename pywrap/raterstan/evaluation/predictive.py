"""The posterior predictive check, with Pearson's chi-square as the discrepancy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from raterstan.core.fit_state import FitState, cache_in_state
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.concurrency import limit_blas_threads, map_adaptively
from raterstan.utils.formatting import format_p_value
from raterstan.utils.validation import get_by_name

REPLICATION_COUNT = 400


@dataclass(frozen=True)
class PPP:
    """A posterior predictive check.

    Attributes
    ----------
    value : float
        The proportion of replications whose chi-square exceeds the data's. Near 0 is misfit.
    observed, replicated : float
        The mean chi-square of the data, and of the replications.
    tables : dict of DataFrame
        The check within each grouping, as `by` returns it.
    counts : DataFrame
        For the first grouping, each cell's observed count, and the mean and 95% interval of its
        replicated counts.
    """

    value: float
    observed: float
    replicated: float
    tables: Mapping[str, pd.DataFrame] = field(repr=False)
    counts: pd.DataFrame = field(repr=False)

    def by(self, grouping: str) -> pd.DataFrame:
        """Get the check within each group of observations.

        Parameters
        ----------
        grouping : str
            Such as "rater", "item" or "block", depending on the model.

        Returns
        -------
        DataFrame
            `ppp`, `observed` and `replicated`, by group.

        Raises
        ------
        DataError
            If the model has no such grouping.
        """
        return get_by_name("The grouping", grouping, self.tables).copy()

    def __str__(self) -> str:
        return (
            f"Posterior predictive {format_p_value(self.value, 1 / REPLICATION_COUNT)} (mean "
            f"chi-square {self.observed:,.1f} observed, {self.replicated:,.1f} replicated)."
        )


class _MarginalTable:
    """The counts summed over all but `columns`, with one chi-square per value of the first."""

    def __init__(self, cells: pd.DataFrame, columns: list[str]) -> None:
        self.cell_index = cells.groupby(columns, sort=False).ngroup().to_numpy()
        self.labels = pd.MultiIndex.from_frame(cells[columns].drop_duplicates())
        self.group_index, groups = pd.factorize(self.labels.get_level_values(0))
        self.group_labels = pd.Index(groups, name=columns[0])
        self.is_identity = np.array_equal(self.cell_index, np.arange(len(cells)))
        self.observed = self.sum_counts(cells["observed"].to_numpy(float))

    def sum_counts(self, counts: FloatArray) -> FloatArray:
        return counts if self.is_identity else np.bincount(self.cell_index, counts)

    def compute_chi_squares(self, expected: FloatArray, replicated: FloatArray) -> FloatArray:
        """Return a (2, group) array: the data's chi-squares, then the replication's."""
        expected = np.maximum(self.sum_counts(expected), 1e-100)
        counts = [self.observed, self.sum_counts(replicated)]
        return np.array(
            [np.bincount(self.group_index, (x - expected) ** 2 / expected) for x in counts]
        )

    def summarize_chi_squares(self, chi_squares: Sequence[FloatArray]) -> pd.DataFrame:
        observed, replicated = np.array(chi_squares).transpose(1, 0, 2)
        exceedance = (np.sign(replicated - observed) + 1) / 2  # a tie, in small counts, is half
        columns = {"ppp": exceedance, "observed": observed, "replicated": replicated}
        return pd.DataFrame(
            {name: x.mean(axis=0) for name, x in columns.items()}, self.group_labels
        )


@cache_in_state
@limit_blas_threads()
def compute_ppp(state: FitState[Any, Any]) -> PPP:
    counts = state.likelihood.build_predictive_counts()
    cells, groupings = counts.cells, counts.groupings
    overall = _MarginalTable(cells.assign(all=0), ["all", *cells.columns.drop("observed")])
    margins = [_MarginalTable(cells, [name, *others]) for name, others in groupings.items()]

    def run_replication(task: tuple[ParameterValues, np.random.Generator]) -> list[FloatArray]:
        expected, replicated, overall_chi_squares = counts.predict(*task)
        return [
            margins[0].sum_counts(replicated),
            overall.compute_chi_squares(expected, replicated)
            if overall_chi_squares is None
            else overall_chi_squares[:, np.newaxis],
            *(margin.compute_chi_squares(expected, replicated) for margin in margins),
        ]

    generators = np.random.default_rng([state.seed, 1]).spawn(REPLICATION_COUNT)
    tasks = zip(state.iterate_points(REPLICATION_COUNT), generators, strict=False)
    replications, *chi_squares = zip(*map_adaptively(run_replication, tasks), strict=True)
    summary, *tables = map(
        _MarginalTable.summarize_chi_squares, [overall, *margins], chi_squares, strict=True
    )
    lower, upper = np.quantile(replications, [0.025, 0.975], axis=0)
    columns = {
        "observed": margins[0].observed.astype(int),
        "replicated": np.mean(replications, axis=0),
        "lower": lower,
        "upper": upper,
    }
    value, observed, replicated = map(float, summary.iloc[0])
    return PPP(
        value,
        observed,
        replicated,
        tables=dict(zip(groupings, tables, strict=True)),
        counts=pd.DataFrame(columns, margins[0].labels),
    )
