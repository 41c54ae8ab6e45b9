"""The files from which a specification and its data are read."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import raterstan as rs
from facets_specification import (
    DATA,
    LINES,
    NUMBERED_DATA,
    SPECIFICATION,
    assert_same_measures,
    fit_reference,
    format_lines,
    read_specification,
)
from factories import fit_by_jml


def test_data_files_are_found_in_the_directory_of_the_specification(tmp_path):
    (tmp_path / "First.DAT").write_text("\n".join(LINES[:30]), "utf-16")
    remainder = pd.DataFrame([x.split(",") for x in LINES[30:]], columns=[";heading", *"abcde"])
    rs.export_tables(remainder, tmp_path / "second.xlsx")
    actual = read_specification(
        tmp_path, {"Data =": r"Data = C:\Study\first.dat + second.xlsx"}, [], "cp1252"
    )
    assert_same_measures(actual.fit(), fit_reference())


def test_nested_includes_are_expanded_and_listed(tmp_path):
    head, labels = SPECIFICATION.split("1, Examinees")
    (tmp_path / "parts").mkdir()
    (tmp_path / "spec.txt").write_text("%parts\\head.txt\n%parts/labels.txt\n%ratings.txt")
    (tmp_path / "parts" / "head.txt").write_text(head + "%first.txt")
    (tmp_path / "parts" / "first.txt").write_text("1, Examinees")
    (tmp_path / "parts" / "labels.txt").write_text(labels)
    (tmp_path / "ratings.txt").write_text("\n".join([*LINES[:30], "%rest.txt"]))
    (tmp_path / "rest.txt").write_text("\n".join(LINES[30:]))
    actual = rs.read_facets(tmp_path / "spec.txt")
    assert_same_measures(actual.fit(), fit_reference())
    assert set(actual.files) == set(tmp_path.rglob("*.txt"))
    (tmp_path / "ratings.txt").unlink()
    assert len(rs.read_facets(tmp_path / "spec.txt", data=tmp_path / "rest.txt").data) == 90


def test_spss_data_are_read_without_value_labels(tmp_path):
    table = NUMBERED_DATA[["person", "rater", "item", "score"]].astype(float)
    table.loc[0, "score"] = np.nan
    pyreadstat.write_sav(table, tmp_path / "r.sav", variable_value_labels={"rater": {1: "Kim"}})
    fit = read_specification(tmp_path, {"Data =": "Data = r.sav"}, []).fit()
    assert_same_measures(fit, fit_by_jml(rs.MFRM(), DATA[1:]))
    assert "blank or a Missing= code (first in r.sav, row 1)" in " ".join(fit.remarks)


@pytest.mark.parametrize(("name", "row_count"), [("r.xlsx", 180), ("r.xlsx(2)", 120)])
def test_sheet_number_selects_a_sheet(tmp_path, name, row_count):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as workbook:
        for sheet_name, count in {"Spring": 180, "Autumn": 120}.items():
            sheet = workbook.add_worksheet(sheet_name)
            for index, row in enumerate(NUMBERED_DATA[:count].to_numpy()):
                sheet.write_row(index, 0, row)
    fit = read_specification(tmp_path, {"Data =": f"Data = {name}"}, []).fit()
    assert_same_measures(fit, fit_by_jml(rs.MFRM(), DATA[:row_count]))


def test_encoding_is_applied_and_reported(tmp_path):
    name = "Иванова"
    text = SPECIFICATION.replace("r1", name).replace("Data =", "Delements=NL\nData=r.txt")
    (tmp_path / "spec.txt").write_text(text, "cp866")
    lines = format_lines(NUMBERED_DATA.replace({"rater": {1: name}}))
    (tmp_path / "r.txt").write_text("\n".join(lines), "cp866")
    fit = rs.read_facets(tmp_path / "spec.txt", encoding="cp866").fit()
    assert fit.table("raters")["count"][name] == 60
    for file_name in ["spec.txt", "r.txt"]:
        assert any(note.startswith(file_name) and "cp866" in note for note in fit.remarks)
    with pytest.raises(rs.DataError, match="utf-8"):
        rs.read_facets(tmp_path / "spec.txt", encoding="utf-8")
