"""Exported p-values and zeros."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.io.cells import format_cells, format_p_columns

P_VALUES = [0.0, 0.0009, 0.001, 0.0042, np.nan]
TABLE = pd.DataFrame({"p": P_VALUES}, pd.Index(list("abcde"), name="rater"))


@pytest.mark.parametrize("name", ["p", "ppp", "p_adjusted", "infit_p"])
def test_p_value_is_never_formatted_as_zero(name):
    cells = format_cells(pd.DataFrame({name: P_VALUES}))
    assert cells == [["<0.001"], ["<0.001"], ["0.001"], ["0.004"], [""]]


@pytest.mark.parametrize(
    ("name", "values"), [("p_loo", [0, 0.5]), ("step", [0, 0.5]), ("p_gain", [0, 1.5])]
)
def test_other_columns_are_not_formatted_as_p_values(name, values):
    assert format_cells(pd.DataFrame({name: values}))[0] == ["0.000"]


def test_format_p_columns_changes_only_the_p_values_of_a_copy():
    table = attach_notes(TABLE.assign(z=1.5), ["A note."])
    result = format_p_columns(table)
    assert list(result["p"].dropna()) == ["<0.001", "<0.001", "0.001", "0.004"]
    pd.testing.assert_series_equal(result["z"], table["z"])
    assert get_notes(result) == ["A note."]
    np.testing.assert_equal(table["p"].to_numpy(), P_VALUES)


def test_latex_bounds_small_p_values_and_aligns_them_as_numbers(tmp_path):
    rs.export_tables(TABLE, tmp_path / "table.tex")
    lines = (tmp_path / "table.tex").read_text().splitlines()
    assert r"a & \textless{}0.001 \\" in lines
    assert r"\begin{longtable}{lr}" in lines


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_csv_and_excel_keep_p_values_numeric(extension, tmp_path):
    rs.export_tables(TABLE, path := tmp_path / f"table.{extension}")
    np.testing.assert_equal(rs.read(path)["p"].astype(float).to_numpy(), P_VALUES)


def test_negative_zero_is_not_exported(tmp_path):
    table = pd.DataFrame({"large": [-0.0, 1.0], "small": [-0.0, 0.001]})
    assert format_cells(table)[0] == ["0.000", "0.0e+00"]
    rs.export_tables(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[1] == "0,0"
    rs.export_tables(table, tmp_path / "table.xlsx")
    with zipfile.ZipFile(tmp_path / "table.xlsx") as book:
        assert b'<c r="A2"><v>0</v>' in book.read("xl/worksheets/sheet1.xml")
