"""The results of a simulation study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.experiments.replication import Record
from raterstan.utils.formatting import format_count

STATUSES = ["converged", "not converged", "failed"]
INDEX_NAMES = ["condition", "quantity", "statistic"]
_OUTCOMES = {"not converged": "did not converge (included in the figures)", "failed": "failed"}


@dataclass(frozen=True, repr=False)
class StudyResult:
    """The replications of a simulation study, as `run_study` returns them.

    Printing it shows `counts` and `table`.

    Parameters
    ----------
    records : dict
        Each replication's saved record, by condition name and replication number.

    Examples
    --------
    >>> import tempfile
    >>> import raterstan as rs
    >>> conditions = {"small": rs.Condition(rs.CCT(), {"raters": 4, "persons": 20})}
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     result = rs.run_study(conditions, 2, out=directory, workers=1, progress=False)
    >>> result.replications()["status"].tolist()
    ['converged', 'converged']
    >>> result.table().xs("consensus", level="quantity").index.tolist()
    [('small', 'bias'), ('small', 'rmse'), ('small', 'coverage')]
    """

    records: Mapping[tuple[str, int], Record]

    def replications(self) -> pd.DataFrame:
        """List the replications.

        Returns
        -------
        DataFrame
            `seed`, `status`, `problem` (the error or the convergence issues) and `seconds`, by
            condition and replication.
        """
        index = pd.MultiIndex.from_tuples(self.records, names=["condition", "replication"])
        return pd.DataFrame(list(self.records.values()), index).drop(columns="figures")

    def counts(self) -> pd.DataFrame:
        """Count the replications by status.

        Returns
        -------
        DataFrame
            `converged`, `not converged`, `failed` and the mean `seconds`, by condition.
        """
        runs = self.replications()
        counts = pd.get_dummies(runs["status"], dtype=int).reindex(columns=STATUSES, fill_value=0)
        by_condition = counts.assign(seconds=runs["seconds"]).groupby("condition", sort=False)
        return by_condition.agg(dict.fromkeys(STATUSES, "sum") | {"seconds": "mean"})

    def figures(self) -> pd.DataFrame:
        """List the figures of every replication, in long form.

        Returns
        -------
        DataFrame
            `condition`, `quantity`, `statistic`, `replication` and `value`. The statistics are
            `bias`, `mse` and `coverage` for a recovery table, and `mean` for a measure.
        """
        rows = [
            (condition, quantity, statistic, replication, value)
            for (condition, replication), record in self.records.items()
            for quantity, figures in record["figures"].items()
            for statistic, value in figures.items()
        ]
        return pd.DataFrame(rows, columns=[*INDEX_NAMES, "replication", "value"])

    def table(self) -> pd.DataFrame:
        """Summarize each figure over the replications.

        Returns
        -------
        DataFrame
            `value`, its Monte Carlo standard error `mcse`, and the number of `replications`, by
            condition, quantity and statistic. The `mcse` of `rmse` is by the delta method.
        """
        values = self.figures().astype({"value": float}).groupby(INDEX_NAMES, sort=False)["value"]
        table: Any = values.agg(value="mean", mcse="sem", replications="count")
        is_mse = table.index.get_level_values("statistic") == "mse"
        rmse = np.sqrt(table["value"].where(is_mse))
        table["mcse"] = table["mcse"].mask(is_mse, table["mcse"] / (2 * rmse))
        table["value"] = table["value"].mask(is_mse, rmse)
        table = table.rename(index={"mse": "rmse"}, level="statistic")
        return attach_notes(table, self.describe_problems())

    def describe_problems(self) -> list[str]:
        """Describe the replications that did not converge, and those that failed.

        Returns
        -------
        list of str
            For each of the two statuses that occurs, its count and its first instance.
        """
        runs, notes = self.replications(), []
        for status, outcome in _OUTCOMES.items():
            if len(problems := runs.loc[runs["status"] == status, "problem"]):
                condition, number = problems.index[0]
                notes.append(
                    f"{len(problems):,} of {format_count(len(runs), 'replication')} {outcome}. The "
                    f"first is replication {number} of '{condition}': {problems.iloc[0]}"
                )
        return notes

    def __repr__(self) -> str:
        return f"{self.counts()}\n\n{self.table()}"
