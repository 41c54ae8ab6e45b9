"""Multirow and repeated headers give the same ratings as a single header row."""

import pandas as pd
import pytest
import xlsxwriter

import raterstan as rs
from factories import simulate_ratings

RATINGS = simulate_ratings(raters=2).replace({"rater": {"r1": "Kim_A", "r2": "Lee"}})
WIDE = RATINGS.pivot(index="person", columns=["rater", "item"], values="score")
BODY = WIDE.to_csv(header=False)


def assert_same_ratings(data, expected_data):
    actual, expected = (rs.MFRM().prepare(table).observations for table in [data, expected_data])
    assert actual.compute_fingerprint() == expected.compute_fingerprint()


def read_content(content, directory):
    (directory / "ratings.csv").write_text(content, "utf-8")
    return rs.read(directory / "ratings.csv")


@pytest.mark.parametrize("title", ["", "Spring essays\n\n"])
@pytest.mark.parametrize(
    "header",
    [
        ",Kim_A,,,Lee,,\nperson,i1,i2,i3,i1,i2,i3\n",
        "person,Kim_A,,,Lee,,\n,i1,i2,i3,i1,i2,i3\n",
        "person,Kim_A,Kim_A,Kim_A,Lee,Lee,Lee\nperson,i1,i2,i3,i1,i2,i3\n",
    ],
)
def test_two_row_header_names_rater_and_item(title, header, tmp_path):
    table = read_content(title + header + BODY, tmp_path)
    assert_same_ratings(rs.from_wide(table, ["rater", "item"]), RATINGS)
    with pytest.raises(rs.DataError, match="Name both roles"):
        rs.from_wide(table, "rater")


def test_merged_header_cells_span_their_columns(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "ratings.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, heading in {"A1:A2": "person", "B1:D1": "Kim_A", "E1:G1": "Lee"}.items():
            sheet.merge_range(cells, heading)
        sheet.write_row("B2", WIDE.columns.get_level_values("item"))
        for index, row in enumerate(WIDE.itertuples(), 2):
            sheet.write_row(index, 0, row)
    table = rs.read(tmp_path / "ratings.xlsx")
    assert_same_ratings(rs.from_wide(table, ["rater", "item"]), RATINGS)


@pytest.mark.parametrize("has_import_ids", [True, False])
def test_qualtrics_header_rows_are_skipped(has_import_ids, tmp_path):
    wide = WIDE["Lee"].reset_index().assign(StartDate="2026-05-01", ResponseId="R_1")
    texts = ["Who is rated?", "Grammar", "Style", "Content", "Start Date", "Response ID"]
    import_ids = [f'{{"ImportId":"QID{index}"}}' for index in range(6)]
    rows = pd.DataFrame([texts, import_ids][: 1 + has_import_ids], columns=wide.columns)
    table = read_content(pd.concat([rows, wide]).to_csv(index=False), tmp_path)
    data = rs.from_wide(table, "item", drop=["StartDate", "ResponseId"]).assign(rater="Lee")
    assert_same_ratings(data, RATINGS.query("rater == 'Lee'"))
    assert f"Rows 1 to {2 + has_import_ids} were read as the header" in str(rs.MFRM().fit(data))


def test_repeated_header_of_concatenated_files_is_skipped(tmp_path):
    first, second = (part.to_csv(index=False) for part in [RATINGS[:100], RATINGS[100:]])
    data = read_content(first + "\N{BYTE ORDER MARK}" + second, tmp_path)
    assert_same_ratings(data, RATINGS)
    assert "The header is repeated, and was skipped, in row 102" in str(rs.MFRM().fit(data))


def test_header_without_rows_is_rejected(run, tmp_path):
    (tmp_path / "empty.csv").write_text("person,Kim,Lee\n")
    status, output = run("fit", "RS-MFR", "empty.csv", "--across", "rater", "--out", "results")
    assert (status, "no scores" in output) == (2, True)


@pytest.mark.parametrize("header", ["person,Lee,Kim", "Kim,Lee,person", "person,Ann,Bo"])
def test_second_header_with_other_columns_is_rejected(header, tmp_path):
    with pytest.raises(rs.DataError, match="Row 4 is a second header"):
        read_content(f"person,Kim,Lee\na,1,2\nb,2,3\n{header}\nc,3,1\n", tmp_path)
