"""The definition of one reproduced table, and the page that reports it."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.experiments import Condition, StudyResult, run_study
from raterstan.experiments.results import INDEX_NAMES, STATUSES
from raterstan.io.cells import format_markdown
from raterstan.utils.formatting import format_count

SUBSTITUTE_DATA_NOTE = (
    "The paper's data are not public. These data are simulated with the same design, so only the "
    "form of the tables follows the paper: no figure here is one of its results, or an estimate "
    "of one."
)
Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, repr=False)
class ReproductionPage:
    title: str
    command: str
    notes: Sequence[str]
    tables: Tables
    is_complete: bool  # whether no replication failed

    def to_markdown(self) -> str:
        wrap = partial(textwrap.fill, width=100)
        parts = [f"# {self.title}", f"```sh\n{self.command}\n```", *map(wrap, self.notes)]
        for name, table in self.tables.items():
            parts += [f"## {name}", format_markdown(table), *map(wrap, get_notes(table))]
        return "\n\n".join(parts) + "\n"

    __repr__ = _repr_markdown_ = to_markdown


@dataclass(frozen=True)
class Reproduction:
    """A published table. If it has `conditions`, reproducing it runs a simulation study."""

    name: str  # the family, a hyphen and the table
    title: str
    notes: Sequence[str] = ()
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    replications: int = 1  # the number in the paper
    # Builds, from a seed, any tables that need no simulation study
    build_extra_tables: Callable[[int], Tables] | None = None
    # Builds the study's tables; by default they compare it with the published figures
    build_study_tables: Callable[[StudyResult], Tables] | None = None

    @property
    def family(self) -> str:
        return self.name.partition("-")[0]

    def build_page(
        self, directory: Path, replications: int | None, seed: int, **options: Any
    ) -> ReproductionPage:
        """Compute the tables. `directory` and `options` are passed to `run_study`."""
        command = f"raterstan reproduce {self.name}" + (f" --seed {seed}" if seed else "")
        tables = self.build_extra_tables(seed) if self.build_extra_tables else {}
        if not self.conditions:
            return ReproductionPage(self.title, command, self.notes, tables, True)
        count = self.replications if replications is None else replications
        result = run_study(self.conditions, count, out=directory, seed=seed, **options)
        tables = (self.build_study_tables or self.compare_with_published)(result) | tables
        tables["Replications"] = attach_notes(result.counts(), result.describe_problems())
        command += f" --replications {count}"
        is_complete = not result.counts()["failed"].any()
        return ReproductionPage(self.title, command, self.notes, tables, is_complete)

    def compare_with_published(self, result: StudyResult) -> Tables:
        figures = read_published_figures(self.name)
        table = figures.to_frame("paper").join(result.table().rename(columns={"value": "ours"}))
        # The paper's Monte Carlo variance is estimated by rescaling mcse to its replication count.
        variance = table["mcse"] ** 2 * (1 + table.pop("replications") / self.replications)
        rounding_sd = 10.0 ** -table["paper"].str.partition(".")[2].str.len() / np.sqrt(12)
        z = (table["ours"] - table["paper"].astype(float)) / np.sqrt(variance + rounding_sd**2)
        table["z"] = z.map("{:z.1f}".format, na_action="ignore")
        table["paper"] = table["paper"].fillna("")
        note = (
            "z is the difference divided by its standard error, which combines mcse, the "
            f"corresponding error at the paper's {self.replications} replications, and the paper's "
            f"rounding error. Its absolute value exceeds 3 in {(z.abs() > 3).sum()} of "
            f"{format_count(int(z.count()), 'cell')}."
        )
        if result.counts()[STATUSES].sum(axis=1).min() < 10:
            note += " With fewer than 10 replications mcse is imprecise, so large z are common."
        tables = {"Beside the paper": attach_notes(table, [note])}
        return tables | self._summarize_coverage(result, figures.droplevel("statistic").index)

    def _summarize_coverage(self, result: StudyResult, quantities: pd.Index) -> Tables:
        """Pool the coverage of `quantities` over the conditions that fit the generating model."""
        figures = result.figures().query("statistic == 'coverage'")
        condition_names = [name for name, x in self.conditions.items() if not x.fitted]
        is_published = pd.MultiIndex.from_frame(figures[INDEX_NAMES[:2]]).isin(quantities)
        figures = figures[is_published & figures["condition"].isin(condition_names)]
        if figures.empty:
            return {}
        figures["parameter"] = figures["quantity"].str.partition(",")[0]
        by_fit = figures.groupby(["parameter", "condition", "replication"], sort=False)["value"]
        by_parameter = by_fit.mean().groupby("parameter", sort=False)
        table: Any = by_parameter.agg(coverage="mean", mcse="sem", fits="count")
        note = "The paper does not report coverage."
        return {"Coverage of 95% intervals": attach_notes(table, [note])}


def read_published_figures(name: str) -> pd.Series:
    """Read a table's figures as printed, by condition, quantity and statistic.

    In the file, "-" omits a cell, and a blank is a cell that only raterstan reports.
    """
    with (files("raterstan.reproduce") / "published" / f"{name}.csv").open("rb") as file:
        table = pd.read_csv(file, dtype=str).set_index(INDEX_NAMES[1:])
    cells: Any = table.rename_axis(columns="condition").T.stack(INDEX_NAMES[1:], future_stack=True)
    return cells[cells != "-"]
