"""The interface of `Fit`, tested on a shared ranking fit."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import arviz
import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import make_small_dataset, simulate_ratings
from raterstan.core.results import EstimationReport


def test_converged_fit_meets_thresholds_and_prints_its_sizes(fit):
    assert fit.converged is True
    assert "3,600 rankings, 150 persons, 3 raters, 8 blocks, 24 statements, 3 traits" in str(fit)
    for name in fit.model.priors:
        table = fit.estimates(name)
        assert table["rhat"].max() <= 1.01
        assert table["ess_bulk"].min() >= 400


def test_estimates_are_labeled_summaries_of_the_draws(fit):
    table, draws = fit.estimates("trait"), fit.draws("trait")[:, :, 6, 1]
    assert list(table) == ["estimate", "sd", "lower", "upper", "rhat", "ess_bulk", "ess_tail"]
    assert table.index.names == ["person", "trait"]
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
    expected += [arviz.rhat(draws), arviz.ess(draws)]
    np.testing.assert_allclose(table.loc[("p007", "trait2")][:6], np.float64(expected), rtol=1e-4)


def test_modifying_estimates_does_not_modify_the_fit(fit):
    table = fit.estimates("leniency")
    table["estimate"] = 0
    assert fit.estimates("leniency")["estimate"].abs().max() > 0.5


@pytest.mark.parametrize(
    "method, valid", [("estimates", "leniency"), ("table", "raters"), ("plot", "curves")]
)
def test_error_for_unknown_name_lists_the_valid_names(fit, method, valid):
    with pytest.raises(rs.DataError, match=valid):
        getattr(fit, method)("nonsense")


def test_seeded_draws_do_not_depend_on_cores_or_row_order(fit, simulated_rankings):
    shuffled = simulated_rankings.data.sample(frac=1, random_state=1)
    refit = rs.FCRM().fit(shuffled, seed=1, cores=1, progress=False)
    np.testing.assert_array_equal(refit.draws("trait"), fit.draws("trait"))
    assert refit.ppp().value == fit.ppp().value


@pytest.fixture(scope="module")
def relabeled_fit(simulated_rankings):
    """A fit with labels that sort in another order, some of which are markup or formulas."""
    names = {"rater": {"r1": "=1+1", "r2": "<b>$x^$"}, "trait": {"trait1": "<script>z"}}
    data = simulated_rankings.data.replace(names).assign(
        person=lambda d: 999 - d["person"].str[1:].astype(int)
    )
    return rs.FCRM().fit(data, seed=2, progress=False)


def test_relabeling_changes_estimates_only_by_monte_carlo_error(fit, relabeled_fit):
    for name, rows in [("location", slice(None)), ("leniency", ["=1+1", "<b>$x^$", "r3"])]:
        expected, actual = fit.estimates(name), relabeled_fit.estimates(name).loc[rows]
        error = expected["sd"] * np.sqrt(1 / expected["ess_bulk"] + 1 / actual["ess_bulk"].array)
        assert ((expected["estimate"] - actual["estimate"].array).abs() < 4 * error).all()
    expected, actual = (
        fit.table("persons").loc[("p001", "trait1")],
        relabeled_fit.table("persons").loc[(998, "<script>z")],
    )
    assert abs(expected["estimate"] - actual["estimate"]) < expected["sd"] / 3


class PageParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in {"src", "href"}]

    def handle_data(self, data):
        self.text.append(data.strip())


def test_report_is_self_contained_and_escapes_labels(relabeled_fit, tmp_path):
    relabeled_fit.report(tmp_path / "report.html")
    relabeled_fit.export(tmp_path)
    page = PageParser(tmp_path / "report.html")
    assert len(page.links) == len(relabeled_fit.plots()) == 5
    assert all(link.startswith("data:image/png") for link in page.links)
    assert {"<b>$x^$", "<script>z", "Converged."} <= set(page.text)
    assert not {"b", "script"} & set(page.tags)
    raters = pd.read_csv(tmp_path / "raters.csv", index_col="rater")
    assert raters.loc["'=1+1", "leniency"] == pytest.approx(-0.8, abs=0.2)


def test_nonconverged_fit_warns_and_report_opens_with_the_verdict(simulated_rankings, tmp_path):
    with pytest.warns(rs.ConvergenceWarning, match="bulk ESS"):
        short_fit = rs.FCRM().fit(
            simulated_rankings.data, seed=1, draws=50, max_draws=50, progress=False
        )
    assert short_fit.converged is False
    assert "NOT CONVERGED" in str(short_fit)
    short_fit.report(tmp_path / "report.html")
    assert re.search(
        r"</h1>\s*<div.*>\s*<p><strong>NOT CONVERGED", (tmp_path / "report.html").read_text()
    )


def test_convergence_issue_from_the_estimator_makes_fit_nonconverged(fit):
    report = EstimationReport(convergence_issues=["There may be a higher mode."])
    state = replace(fit.state, result=replace(fit.state.result, report=report))
    assert not replace(fit, state=state).converged
    assert replace(fit, state=state).doubts == report.convergence_issues


def test_default_max_draws_is_at_least_draws():
    model, data, options = make_small_dataset("cct-mcmc")
    fit = model.fit(data[:80], draws=4100, seed=1, progress=False, **options)
    assert fit.draws("shift").shape[1] == 4100


def test_option_labels_match_data_labels_as_text():
    data = simulate_ratings().replace({"i1": 1.0, "i2": 2.0, "i3": 3.0}).astype({"item": float})
    fit = rs.model("PC-MFR").fit(data, scores={1: (0, 3), 2: (0, 3), "3": (0, 3)})
    assert len(fit.plot("categories", scales=["1", 2]).axes) == 2
