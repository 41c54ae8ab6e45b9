"""HTML reports and notebook displays."""

from bs4 import BeautifulSoup

import raterstan as rs
from factories import fit_small_dataset, make_small_dataset


def test_report_is_self_contained_and_escapes_labels(each_fit, tmp_path):
    each_fit.report(tmp_path / "report.html")
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert not page.select("b, i, script, link, a[href], img:not([src^='data:'])")
    assert {"<b>", "=1+1", "007"} <= {cell.text for cell in page.select("th")}
    headings = [heading.text for heading in page.select("h2")]
    assert (headings[0], headings[-3:]) == ("Key results", ["Tables", "Plots", "Methods"])
    methods = page.select("p")[-1].text
    model = each_fit.model
    expected = [model.full_name, model.name, rs.__version__, "seed 1"]
    expected += [text for reference in model.references for text in reference]
    if each_fit.method == "mcmc":
        expected += [f"{name} ~ {x}" for name, x in model.priors.items() if name != "facet"]
    assert [text for text in expected if text not in methods] == []
    assert "facet ~" not in methods
    assert not BeautifulSoup(each_fit._repr_html_(), "html.parser").select("b, i")


def test_highlights_name_the_most_severe_rater():
    fit = fit_small_dataset("mfrm-jml")
    severity = fit.table("raters")["measure"]
    assert any(f"most severe rater is {severity.idxmax()} " in x for x in fit.highlights())


def test_comparison_report_has_key_result_and_all_methods_paragraphs(tmp_path):
    table = rs.CCT.compare(make_small_dataset("cct-ml")[1])
    table.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"{table['aic'].idxmin()} has the lowest AIC" in page
    assert page.count("We fitted") == 12
