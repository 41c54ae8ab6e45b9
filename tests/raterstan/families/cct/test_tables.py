"""The tables and the report of a consensus fit."""

import numpy as np
import pytest

import raterstan as rs

DATA = rs.CCT().simulate(persons=30, raters=6, seed=1).data.round()


def test_comparison_has_free_and_published_parameter_counts():
    table = rs.CCT.compare(rs.model("CCT-IEMultip+x").simulate(seed=1).data, method="ml")
    assert list(table["parameters_paper"]) == [64, 78, 78, 92] + [114, 128, 128, 142] * 2
    assert list(table["parameters"]) == [64, 77, 77, 90] + [113, 126, 126, 139] * 2
    expected = 2 * table["parameters_paper"] - 2 * table["log_likelihood"]
    np.testing.assert_allclose(table["aic_paper"], expected)


def test_additional_raters_reach_target_standard_error():
    model = rs.CCT(bias=None)
    data = model.simulate(persons=400, raters=8, competence_sd=0, seed=1).data
    rotated_rater_index = (data.index + data.index // 8) % 8
    is_included = rotated_rater_index < np.where(data["person"] <= "p200", 2, 6)
    fit = model.fit(data[is_included], precision=1.5)
    table = fit.table("more_raters")
    # An error variance of 10 requires 5 ratings for a standard error of 1.5.
    assert table["more_raters"].to_dict() == {f"p{number:03}": 3 for number in range(1, 201)}
    assert (table["se_after"] <= 1.5).all()
    assert fit.more_raters(5).empty


def test_unexpected_table_lists_largest_residual_first():
    data = rs.CCT().simulate(seed=1).data
    data.loc[data.eval("person == 'p07' and rater == 'r03'"), "score"] += 25
    table = rs.CCT().fit(data).table("unexpected")
    assert table.index[0] == ("p07", "r03")
    assert (table["standard_residual"].abs() > 3).all()


@pytest.mark.parametrize(
    ("name", "plot_names"),
    [
        ("CCT-Basic", ["raters", "scree"]),
        ("CCT-IEAdditive+\N{MULTIPLICATION SIGN}", ["raters", "easiness", "scree"]),
    ],
)
def test_report_includes_every_plot(name, plot_names, tmp_path):
    fit = rs.model(name).fit(DATA)
    fit.report(tmp_path / "report.html")
    assert fit.plots() == plot_names
    assert (tmp_path / "report.html").read_text().count("<img") == len(plot_names)
