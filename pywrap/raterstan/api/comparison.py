"""Comparing fits to the same data."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit
from raterstan.core.results import PointEstimate
from raterstan.core.table_notes import TableWithNotes, attach_notes, get_notes
from raterstan.evaluation.loo import compute_sum_standard_error
from raterstan.reporting.figures import plot_intervals
from raterstan.reporting.html import render_report
from raterstan.reporting.overview import EDITED_PROGRAM_NOTE, Overview
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike, write_text
from raterstan.utils.formatting import format_list

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_ELPD_DIFFERENCE = 4  # below this, the standard error of a difference is unreliable


class Comparison(TableWithNotes):
    """A DataFrame with one row per fit, as `raterstan.compare` returns it."""

    @classmethod
    def from_fits(cls, table: pd.DataFrame, fits: Mapping[str, Fit[Any]]) -> Self:
        """Attach the key results, convergence issues and methods paragraphs to a table.

        Parameters
        ----------
        table : DataFrame
            One row per fit, with `converged`, and `aic` or `dic` and `elpd`.
        fits : dict of Fit
            The fits, by the labels of `table`.

        Returns
        -------
        Comparison
            The table, with those texts in its `attrs`.
        """
        comparison, key_results = cls(table), _get_key_results(table)
        issues = [f"{name}: {issue}" for name, fit in fits.items() for issue in fit.doubts]
        sizes = next(iter(fits.values())).state.data.describe_sizes()
        comparison.attrs = {
            "notes": [*key_results, *get_notes(table), *issues],
            "key_results": key_results,
            "convergence_issues": issues,
            "sizes": ", ".join(sizes) + ".",
            "methods": [f"{name}. {fit.methods_paragraph()}" for name, fit in fits.items()],
        }
        return comparison

    def plot_differences(self) -> Figure:
        """Plot each fit's difference from the best.

        Returns
        -------
        matplotlib.figure.Figure
            Differences in elpd with 2 standard errors, or for fits without draws in AIC.
        """
        if "elpd" in self:
            title, difference = "Difference from the highest elpd", self["elpd_diff"]
            margin = 2 * self["elpd_diff_se"]
            limits = {"lower": difference - margin, "upper": difference + margin}
            return plot_intervals({title: pd.DataFrame({"estimate": difference, **limits})})
        difference = self["aic"] - self["aic"].min()
        bars = pd.DataFrame({"estimate": difference, "lower": 0, "upper": difference})
        figure = plot_intervals({"": bars})
        figure.axes[0].set_xlabel("Difference from the lowest AIC")
        return figure

    def report(self, path: PathLike) -> None:
        """Write the comparison to one self-contained HTML file.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace.

        Raises
        ------
        DataError
            If `path` is a directory, or its directory does not exist.
        """
        issues, key_results = self.attrs["convergence_issues"], self.attrs["key_results"]
        verdict = (
            "Some fits did not converge: do not use their rows." if issues else "All converged."
        )
        table_notes = [note for note in get_notes(self) if note not in issues + key_results]
        page = render_report(
            Overview(f"A comparison of {len(self)} fits", [self.attrs["sizes"]], verdict, issues),
            tables={"comparison": attach_notes(self, table_notes)},
            plots={"differences": self.plot_differences()},
            key_results=key_results,
            methods_paragraphs=self.attrs["methods"],
        )
        write_text(path, page)


def compare(fits: Mapping[str, Fit[Any]] | Iterable[Fit[Any]]) -> Comparison:
    """Compare fits to the same data by their information criteria.

    Parameters
    ----------
    fits : dict or list of Fit
        At least two fits by the same method. Those in a list take their models' names.

    Returns
    -------
    Comparison
        One row per fit, the best first. MCMC fits have DIC and LOO, with `dic_diff` and
        `elpd_diff` from the best fit, and sort by DIC. AIC and BIC are included where they
        apply. Other fits have only those, and sort by AIC.

    Raises
    ------
    DataError
        If the fits differ in their data, their method, or the terms of their likelihoods.

    Examples
    --------
    >>> import raterstan as rs
    >>> data = rs.model("RS-MFR").simulate(seed=1).data
    >>> table = rs.compare([rs.model(name).fit(data) for name in ["PC-MFR", "RS-MFR"]])
    >>> table["bic"].idxmin()
    'RS-MFR'
    """
    fits = fits if isinstance(fits, Iterable) else [fits]
    fit_list = list(fits.values() if isinstance(fits, Mapping) else fits)
    if not all(isinstance(fit, Fit) for fit in fit_list):
        raise DataError("compare takes a list or a dictionary of fits, as model.fit returns them.")
    if not isinstance(fits, Mapping):
        fits = {fit.model.name: fit for fit in fit_list}
        if len(fits) < len(fit_list):
            raise DataError("Two fits have the same model name. Name them in a dictionary.")
    if len(fits) < 2:
        raise DataError("A comparison requires at least two fits.")
    _validate_comparable(fits)
    has_draws = fit_list[0].state.has_draws
    posterior_criteria = _compute_posterior_criteria(fits) if has_draws else {}
    rows = {
        name: {"model": fit.model.name, "converged": fit.converged}
        | posterior_criteria.get(name, {})
        | _compute_information_criteria(fit)
        for name, fit in fits.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("fit")
    notes = [f"{name}: {EDITED_PROGRAM_NOTE}" for name, fit in fits.items() if fit.state.is_edited]
    table = attach_notes(table.sort_values("dic" if has_draws else "aic"), notes)
    return Comparison.from_fits(table, fits)


def _validate_comparable(fits: Mapping[str, Fit[Any]]) -> None:
    for (name, fit), (other_name, other_fit) in pairwise(fits.items()):
        requirements, other_requirements = map(_get_comparison_keys, [fit, other_fit])
        for problem, key in requirements.items():
            if key != other_requirements[problem]:
                raise DataError(f"The fits '{name}' and '{other_name}' {problem}")


def _get_comparison_keys(fit: Fit[Any]) -> dict[str, object]:
    """Return the values that comparable fits share, by the error message if they differ."""
    state = fit.state
    keys: dict[str, object] = {
        "use different methods, so they cannot be compared. Fit all by one method.": fit.method,
        "are to different data, so they cannot be compared. Fit each model to the same rows and "
        "columns.": state.data.observations.compute_fingerprint(),
    }
    if isinstance(state.result, PointEstimate):
        problem = (
            "exclude different observations or anchor different persons, so their likelihoods "
            "cannot be compared. Use method='mcmc', which keeps all observations."
        )
        return keys | {problem: state.result.fingerprint}
    problem = (
        "predict different units, such as persons and single ratings, so they cannot be compared."
    )
    return keys | {problem: len(state.likelihood.build_index())}


def _compute_information_criteria(fit: Fit[Any]) -> dict[str, object]:
    if not fit.state.likelihood_summary:
        return {}
    aic = fit.aic()
    return {
        "log_likelihood": aic.log_likelihood,
        "parameters": aic.parameters,
        "aic": aic.value,
        "bic": fit.bic().value,
        "conditions_on": aic.conditions_on,
    }


def _compute_posterior_criteria(fits: Mapping[str, Fit[Any]]) -> dict[str, dict[str, object]]:
    best_loo = max((fit.loo() for fit in fits.values()), key=lambda loo: loo.value)
    min_dic = min(fit.dic().value for fit in fits.values())
    rows: dict[str, dict[str, object]] = {}
    for name, fit in fits.items():
        dic, loo = fit.dic(), fit.loo()
        differences = loo.pointwise["elpd"].to_numpy() - best_loo.pointwise["elpd"].to_numpy()
        rows[name] = {
            "dic": dic.value,
            "dic_diff": dic.value - min_dic,
            "dic_mcse": dic.mcse,
            "dic_pv": dic.value_pv,
            "pd": dic.pd,
            "pv": dic.pv,
            "elpd": loo.value,
            "elpd_diff": loo.value - best_loo.value,
            "elpd_diff_se": compute_sum_standard_error(differences),
            "p_loo": loo.p_loo,
            "unreliable": loo.unreliable,
            "conditions_on": dic.conditions_on,
        }
    return rows


def _get_key_results(table: pd.DataFrame) -> list[str]:
    converged, sentences = table[table["converged"]], []
    qualifier = "Among the converged fits, " if len(converged) < len(table) else ""
    for criterion in converged.columns.intersection(["dic", "aic"]).sort_values(ascending=False):
        values = converged[criterion].dropna().sort_values()
        if len(values) > 1:
            sentences.append(
                f"{qualifier}{values.index[0]} has the lowest {criterion.upper()}, "
                f"{values.iloc[1] - values.iloc[0]:,.1f} below {values.index[1]}."
            )
    if "elpd" in table and table["converged"].all():
        best = table["elpd"].idxmax()
        margin = np.maximum(2 * table["elpd_diff_se"], MIN_ELPD_DIFFERENCE)
        similar = table.index[table["elpd_diff"] > -margin].drop([best])
        conclusion = (
            f"but is not clearly better than {format_list(similar)}"
            if len(similar)
            else "by more than 2 standard errors"
        )
        sentences.append(f"{best} has the highest LOO elpd, {conclusion}.")
    if "conditions_on" in table and table["conditions_on"].nunique() > 1:
        sentences.append("The likelihoods condition on different parameters; see conditions_on.")
    return sentences
