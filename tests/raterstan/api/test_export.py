"""Exported tables, in which labels stay text."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import raterstan as rs

LABELS = ["=1+1", "{=1+1}", "<b>", "a_b & 50% #1", "[x]", "http://example.org", "007"]


TABLE = pd.DataFrame({"=sd": [0.5, float("nan"), float("inf"), 1e-5, 120.0, 1, 2]}, LABELS)


TABLE = TABLE.rename_axis("rater")


def test_workbook_holds_text_and_numbers_but_no_formula(tmp_path):
    rs.export_tables({"a/b": TABLE, "A:B": TABLE}, tmp_path / "tables.xlsx")
    with zipfile.ZipFile(tmp_path / "tables.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet and "hyperlink" not in sheet
    actual = rs.read(tmp_path / "tables.xlsx", sheet="a_b")
    assert list(actual["rater"]) == LABELS
    pd.testing.assert_series_equal(actual["=sd"].astype(float).set_axis(TABLE.index), TABLE["=sd"])


def test_latex_escapes_labels(tmp_path):
    rs.export_tables(TABLE, tmp_path / "raters.tex")
    lines = (tmp_path / "raters.tex").read_text().splitlines()
    assert r"a\_b \& 50\% \#1 & 0.000 \\" in lines
    assert r"\textless{}b\textgreater{} & inf \\" in lines
    assert r"{[}x] & 120.0 \\" in lines


def test_export_writes_every_table(each_fit, tmp_path):
    for name in ["tables", "tables.xlsx", "tables.tex"]:
        each_fit.export(tmp_path / name)
    files = {file.stem: file.read_text() for file in (tmp_path / "tables").iterdir()}
    assert set(each_fit.tables()) <= set(files)
    assert (tmp_path / "tables.tex").read_text().count(r"\caption{") == len(files)
    content = "".join(files.values())
    assert "\n'=1+1," in content and "\n=1+1" not in content
    with pytest.raises(rs.DataError, match="one table"):
        each_fit.export(tmp_path / "tables.csv")


def test_long_numeric_ids_keep_all_digits(tmp_path):
    rs.export_tables(
        TABLE.set_axis(202400100.0 + np.arange(7)).rename_axis("id"), tmp_path / "t.csv"
    )
    assert list(rs.read(tmp_path / "t.csv")["id"]) == [str(202400100 + n) for n in range(7)]


def test_exported_tables_report_nonconvergence(tmp_path):
    with pytest.warns(rs.ConvergenceWarning):
        fit = rs.CCT().fit(rs.CCT().simulate(raters=3, seed=1).data, method="ml")
    fit.export(tmp_path / "tables.tex")
    assert "NOT CONVERGED" in (tmp_path / "tables.tex").read_text()[:600]
