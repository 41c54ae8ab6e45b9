"""The plots, and the report that contains them."""

import numpy as np
import pytest

import raterstan as rs
from factories import simulate_ratings

MODEL = rs.MFRM()


@pytest.mark.parametrize("model", [MODEL, rs.MFRM("partial_credit", facets=["a/b"])], ids=str)
def test_report_has_every_table_and_plot_and_escapes_labels(model, tmp_path):
    data = simulate_ratings(model).replace({"rater": {"r1": "<script>$x^$"}})
    fit = model.fit(data, seed=1)
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert (
        page.count("<table>") == len(fit.tables()) and page.count("<img") == len(fit.plots()) == 4
    )


@pytest.mark.parametrize(
    ("method", "columns"), [("slope", ["z"]), ("iterative", ["infit", "outfit"])]
)
def test_rater_fit_plot_shows_the_statistics_of_its_method(method, columns):
    fit = MODEL.fit(simulate_ratings(misfitting=1), seed=1)
    table, panels = fit.rater_fit(method), fit.plot("rater_fit", method=method).axes
    for panel, column in zip(panels, columns, strict=True):
        points = [line.get_ydata() for line in panel.lines if "flagged" in line.get_label()]
        np.testing.assert_array_equal(np.sort(np.concatenate(points)), np.sort(table[column]))
