"""The base class of all fitted models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from raterstan.core.fit_state import FitState
from raterstan.core.simulation import create_rng
from raterstan.core.spec import ModelSpec, Reference
from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.data.columns import merge_options
from raterstan.data.scoring import PersonScores, ScoringOptions
from raterstan.data.screening import screen_table
from raterstan.evaluation.arviz_export import build_datatree
from raterstan.evaluation.criteria import (
    DIC,
    InformationCriterion,
    compute_dic,
    compute_information_criterion,
)
from raterstan.evaluation.loo import LOO, compute_loo
from raterstan.evaluation.predictive import PPP, compute_ppp
from raterstan.io.writers import export_tables
from raterstan.reporting.figures import plot_predictive_counts
from raterstan.reporting.html import render_fit_report, render_notebook_summary
from raterstan.reporting.methods_paragraph import format_methods_paragraph
from raterstan.reporting.overview import (
    EDITED_PROGRAM_NOTE,
    Overview,
    describe_excluded_rows,
)
from raterstan.storage.saved_fit import save_fit
from raterstan.utils.arrays import FloatArray
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike, write_text
from raterstan.utils.formatting import format_list
from raterstan.utils.validation import (
    build_from_options,
    get_by_name,
    get_option_names,
    validate_choice,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

type TableBuilders[State] = Mapping[str, Callable[[State], pd.DataFrame]]
type PlotBuilders = Mapping[str, Callable[..., Figure]]  # each takes the state, then its options


@dataclass(frozen=True, repr=False, eq=False)
class Fit[State: FitState[Any, Any] = FitState](ABC):
    """A fitted model, as a model's `fit` and `raterstan.load` return it.

    Printing it shows what was fitted, whether it converged, and the notes on it.

    Parameters
    ----------
    state : FitState
        The data and the estimator's result.

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.MFRM()
    >>> fit = model.fit(model.simulate(persons=60, raters=3, seed=1).data)
    >>> fit.converged
    True
    >>> fit.estimates("severity").columns.tolist()
    ['estimate', 'sd', 'lower', 'upper']
    >>> fit.table("raters").index.tolist()
    ['r1', 'r2', 'r3']
    """

    state: State
    _scoring_option_names: ClassVar[tuple[str, ...]] = ("columns", "missing")

    @property
    def model(self) -> ModelSpec:
        """The model, with the priors of this fit."""
        return self.state.data.spec

    @property
    def method(self) -> str:
        """The estimator's name, such as "mml" or "mcmc"."""
        return self.state.method

    @property
    def seed(self) -> int:
        """The seed that reproduces this fit."""
        return self.state.seed

    @property
    def converged(self) -> bool:
        """Whether the estimator converged. It says nothing of whether the model fits."""
        return self.state.is_converged

    @property
    def doubts(self) -> list[str]:
        """The convergence issues; empty if `converged`."""
        issues = self.state.result.get_convergence_issues()
        if self.state.has_draws and not self.state.posterior.convergence.has_mixed:
            return issues + self._explain_poor_mixing()
        return issues

    @property
    def cautions(self) -> list[str]:
        """What the data leave undetermined, however long the estimator runs."""
        return list(self.overview.cautions)

    @property
    def remarks(self) -> list[str]:
        """The `cautions`, then any misfit, and the notes on the data and the estimates."""
        return [*self.overview.cautions, *self.overview.misfit, *self.overview.notes]

    @cached_property
    def overview(self) -> Overview:
        """The verdict and messages that head the printout, the report and exported tables."""
        return Overview.from_state(
            self.state,
            convergence_issues=self.doubts,
            cautions=self._get_cautions(),
            misfit=self._describe_misfit(),
            estimate_notes=self._get_notes(),
        )

    @property
    def default_table_names(self) -> list[str]:
        """The tables that the command line prints."""
        return list(self._get_table_builders())

    def parameters(self) -> list[str]:
        """List the parameters.

        Returns
        -------
        list of str
            The names that `estimates` takes.
        """
        return self.state.result.parameter_names

    def estimates(self, parameter: str, *, mixing: bool = True) -> pd.DataFrame:
        """Summarize one parameter.

        Parameters
        ----------
        parameter : str
            One of `parameters`.
        mixing : bool, default True
            Whether an MCMC fit adds `rhat`, `ess_bulk` and `ess_tail`, at 1 ms per element.

        Returns
        -------
        DataFrame
            `estimate`, `sd`, and the 95% interval as `lower` and `upper`, by the data's labels.

        Raises
        ------
        DataError
            If the fit has no such parameter.
        """
        return self.state.result.summarize_parameter(parameter, with_diagnostics=mixing)

    def draws(self, parameter: str) -> FloatArray:
        """Get the posterior draws of one parameter.

        Parameters
        ----------
        parameter : str
            One of `parameters`.

        Returns
        -------
        ndarray
            Its shape is (chain, draw, ...), with the elements in the order of `estimates`.

        Raises
        ------
        DataError
            If the fit has no such parameter, or is not by MCMC.
        """
        return self.state.get_draws(parameter)

    def tables(self) -> list[str]:
        """List the tables.

        Returns
        -------
        list of str
            The names that `table` takes.
        """
        return list(self._table_builders)

    def table(self, name: str) -> pd.DataFrame:
        """Build one table.

        Parameters
        ----------
        name : str
            One of `tables`.

        Returns
        -------
        DataFrame
            The table. Any notes are in ``attrs["notes"]``, and print beneath it.

        Raises
        ------
        DataError
            If the fit has no such table.
        """
        return get_by_name("The table", name, self._table_builders)(self.state)

    def collect_tables(self) -> dict[str, pd.DataFrame]:
        """Build the tables of the report.

        Returns
        -------
        dict of DataFrame
            All `tables`, and for an MCMC fit the posterior predictive check by group.
        """
        return {name: table.copy(deep=False) for name, table in self._report_tables.items()}

    def plots(self) -> list[str]:
        """List the plots.

        Returns
        -------
        list of str
            The names that `plot` takes.
        """
        return list(self._plot_builders)

    def plot(self, name: str, **options: Any) -> Figure:
        """Draw one plot.

        Parameters
        ----------
        name : str
            One of `plots`.
        **options
            The plot's own options, as on the family's page of the manual.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Its `savefig` writes a file.

        Raises
        ------
        DataError
            If the fit has no such plot, or an option is unknown or names an unknown label.
        """
        build_plot = partial(get_by_name("The plot", name, self._plot_builders), self.state)
        if options and not get_option_names(build_plot):
            raise DataError(f"The plot {name} takes no options; got {format_list(options)}.")
        return build_from_options(build_plot, options, f"An option of the plot {name}")

    def aic(self) -> InformationCriterion:
        """Compute Akaike's information criterion.

        Returns
        -------
        InformationCriterion
            Its `value`, `log_likelihood` and number of `parameters`. Lower is better.

        Raises
        ------
        DataError
            If the fit is by MCMC and its likelihood conditions on person parameters.
        """
        return compute_information_criterion(self.state, "AIC")

    def bic(self) -> InformationCriterion:
        """Compute the Bayesian information criterion.

        Returns
        -------
        InformationCriterion
            Its `value`, `log_likelihood` and number of `parameters`. Lower is better.

        Raises
        ------
        DataError
            If the fit is by MCMC and its likelihood conditions on person parameters.
        """
        return compute_information_criterion(self.state, "BIC")

    def dic(self) -> DIC:
        """Compute the deviance information criterion.

        Returns
        -------
        DIC
            Its `value` and components. Lower is better.

        Raises
        ------
        DataError
            If the fit is not by MCMC.
        """
        return compute_dic(self.state)

    def loo(self) -> LOO:
        """Estimate leave-one-out predictive accuracy by Pareto-smoothed importance sampling.

        Returns
        -------
        LOO
            The expected log predictive density as `value`, with diagnostics. Higher is better.

        Raises
        ------
        DataError
            If the fit is not by MCMC.
        """
        return compute_loo(self.state)

    def ppp(self) -> PPP:
        """Run the posterior predictive check of Pearson's chi-square.

        Returns
        -------
        PPP
            The posterior predictive p-value as `value`. A value near 0 indicates misfit.

        Raises
        ------
        DataError
            If the fit is not by MCMC.
        """
        return compute_ppp(self.state)

    def to_arviz(self, *, log_likelihood: bool = True) -> DataTree:
        """Export the draws to ArviZ.

        Parameters
        ----------
        log_likelihood : bool, default True
            Whether to add the pointwise log likelihood, at 4 bytes per draw and observation.

        Returns
        -------
        xarray.DataTree
            The groups `posterior`, `sample_stats` and optionally `log_likelihood`.

        Raises
        ------
        DataError
            If the fit is not by MCMC.
        """
        return build_datatree(self.state, log_likelihood)

    @limit_blas_threads()
    def score(self, data: pd.DataFrame, *, seed: int | None = None, **options: Any) -> pd.DataFrame:
        """Score new persons on this fit's calibration.

        Parameters
        ----------
        data : DataFrame
            The new persons' observations, with the columns of the fitted data.
        seed : int, optional
            For scores that are sampled; by default the fit's.
        **options
            How to read `data`, as in `fit`: `columns` and `missing`, which add to the fit's own,
            `drop` and `accept`; for consensus, `scores`; for rankings, `statements` and `most`.

        Returns
        -------
        DataFrame
            `estimate`, `sd`, `lower` and `upper` by person, and the family's further columns.

        Raises
        ------
        DataError
            If `data` is invalid, or has a rater, item, statement or score that the fit lacks.
        """
        names = self._scoring_option_names
        for name in options:
            validate_choice(
                f"An option for scoring {self.model.name}", name, [*names, "drop", "accept"]
            )
        options = merge_options(options, self.state.inputs, names, data)
        data, options, input_notes = screen_table(data, self.model.roles, options, ["person"])
        rng = create_rng(self.seed if seed is None else seed)
        scores = self._score_persons(data, ScoringOptions(**options), rng)
        notes = [] if self.converged else ["The fit did not converge; do not use these scores."]
        notes += self._get_cautions() + input_notes + get_notes(scores.table)
        if self.state.is_edited:
            notes.append(EDITED_PROGRAM_NOTE)
        notes += describe_excluded_rows(scores.excluded_row_counts)
        return attach_notes(scores.table, notes)

    def highlights(self) -> list[str]:
        """Summarize the key results.

        Returns
        -------
        list of str
            Sentences such as the reliability, and the most and least severe rater.
        """
        return self._get_key_results()

    def methods_paragraph(self) -> str:
        """Describe the analysis for the methods section of a paper.

        Returns
        -------
        str
            The model, data, estimator, priors, software and seed, followed by the references.
        """
        return format_methods_paragraph(
            self.state, self._describe_method(), self._get_method_references()
        )

    def report(self, path: PathLike) -> None:
        """Write the verdict, tables, plots and methods paragraph to one self-contained HTML file.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace.

        Raises
        ------
        DataError
            If `path` is a directory, or its directory does not exist.
        OSError
            If the write fails. Any earlier file is left intact.
        """
        page = render_fit_report(
            self.state,
            self.overview,
            tables=self._report_tables,
            plots={name: self.plot(name) for name in self.plots()},
            key_results=self.highlights(),
            methods_paragraph=self.methods_paragraph(),
        )
        write_text(path, page)

    def export(self, path: PathLike) -> None:
        """Write every table, after one named `about` that holds the verdict and the notes.

        Parameters
        ----------
        path : str or path-like
            An .xlsx or .tex file, or a directory for CSV files.

        Raises
        ------
        DataError
            If `path` has an unsupported suffix, or its directory does not exist.
        OSError
            If the write fails. Any earlier output is left intact.
        """
        export_tables({"about": self.overview.to_table()} | self._report_tables, path)

    def save(self, path: PathLike) -> None:
        """Write the fit and its data to one netCDF file, which `raterstan.load` and ArviZ open.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace.

        Raises
        ------
        DataError
            If `path` is a directory, or its directory does not exist.
        OSError
            If the write fails. Any earlier file is left intact.
        """
        save_fit(self.state, path)

    def __repr__(self) -> str:
        return self.overview.to_text()

    def _repr_html_(self) -> str:
        return render_notebook_summary(self.overview, self.tables(), self.plots())

    @property
    def _table_builders(self) -> TableBuilders[State]:
        tables = self.state.result.get_tables()
        if self.state.has_draws:
            tables["priors"] = self.model.priors.to_table()
        copies = {name: lambda state, table=table: table.copy() for name, table in tables.items()}
        return {**self._get_table_builders(), **copies}

    @property
    def _plot_builders(self) -> PlotBuilders:
        shared = {"patterns": plot_predictive_counts} if self.state.has_draws else {}
        return {**self._get_plot_builders(), **shared}

    @cached_property
    def _report_tables(self) -> dict[str, pd.DataFrame]:
        checks = self.ppp().tables if self.state.has_draws else {}
        tables = {name: self.table(name) for name in self.tables()}
        return tables | {f"ppp_by_{grouping}": table for grouping, table in checks.items()}

    # A family implements the first four of these, and overrides the others where they apply.

    @abstractmethod
    def _get_table_builders(self) -> TableBuilders[State]: ...

    @abstractmethod
    def _get_plot_builders(self) -> PlotBuilders: ...

    @abstractmethod
    def _get_key_results(self) -> list[str]: ...

    @abstractmethod
    def _score_persons(
        self, data: pd.DataFrame, options: ScoringOptions, rng: np.random.Generator
    ) -> PersonScores: ...

    def _get_cautions(self) -> list[str]:
        return []

    def _get_notes(self) -> list[str]:
        return []

    def _describe_misfit(self) -> list[str]:
        return []

    def _explain_poor_mixing(self) -> list[str]:
        return []

    def _describe_method(self) -> list[str]:
        return []

    def _get_method_references(self) -> list[Reference]:
        return []
