"""Every supported format and dialect gives the same table, and malformed files are rejected."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import raterstan as rs

COMMAS = 'person,block,item,rank\n007,b1,Müller,1\n7,b1,none,2\nNA,b1,"a,b",\n'
EXPECTED = pd.DataFrame(
    {
        "person": ["007", "7", "NA"],
        "block": "b1",
        "item": ["Müller", "none", "a,b"],
        "rank": [1, 2, float("nan")],
    }
)
SEMICOLONS = "person;block;item;rank\n007;b1;Müller;1,0\n7;b1;none;2,0\nNA;b1;a,b;NA\n"


def read_content(content, directory):
    (directory / "file.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return rs.read(directory / "file.csv")


@pytest.mark.parametrize(
    "content",
    [
        COMMAS,
        COMMAS.replace("\n", "\r\n"),
        COMMAS.replace("\n", "\r"),
        COMMAS.encode("utf-8-sig"),
        COMMAS.encode("utf-16"),
        COMMAS.encode("cp1252"),
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(";", " ; "),
        "Wave 1, spring\n\n" + COMMAS,
        "Wave 1;;;\n;;;\n" + SEMICOLONS + ";;;\n;;;\n",
        COMMAS.replace("\n", "\n\n"),
        COMMAS.replace("\n", ",,\n"),
    ],
)
def test_csv_dialects_give_the_same_table(content, tmp_path):
    pd.testing.assert_frame_equal(read_content(content, tmp_path).reset_index(drop=True), EXPECTED)


def test_utf_8_is_detected_from_few_non_ascii_characters(tmp_path):
    table = read_content("statement,keying\na\N{EN DASH}1,\N{MINUS SIGN}1\n", tmp_path)
    assert table.to_numpy().tolist() == [["a\N{EN DASH}1", -1]]


def test_index_holds_the_row_numbers_of_the_file(tmp_path):
    table = read_content("A title\n\n" + COMMAS.replace("\n7", "\n\n7"), tmp_path)
    assert table.index.tolist() == [4, 6, 7]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n,,\n", "is empty"),
        (b"PK\x03\x04\x14\x00\x81\x8d\x00\x00\x08" * 9, "Save it as CSV"),
        (COMMAS + '8,b1,"open,1\n', "cannot be parsed"),
    ],
)
def test_unreadable_file_is_rejected(content, cause, tmp_path):
    with pytest.raises(rs.DataError, match=cause):
        read_content(content, tmp_path)


def test_missing_file_is_named_in_the_error(tmp_path):
    with pytest.raises(rs.DataError, match=r"absent\.csv: No such file"):
        rs.read(tmp_path / "absent.csv")


def write_workbook(table, path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Ratings")
        sheet.write("B1", "Wave 1")
        rows = [table.columns, *table.astype(object).where(table.notna(), None).to_numpy()]
        for row_index, row in enumerate(rows, 2):
            sheet.write_row(row_index, 1, row)
        book.add_worksheet("Unused")


WRITERS = {
    "xlsx": write_workbook,
    "sav": lambda table, path: pyreadstat.write_sav(table, path),
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "PARQUET": lambda table, path: table.set_index("person").to_parquet(path),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_binary_format_matches_text_and_is_rejected_when_truncated(extension, tmp_path):
    table = EXPECTED.assign(rater=[1.0, None, 300000001.0], score=np.array([5.8, 1, 2]))
    WRITERS[extension](table, file := tmp_path / f"file.{extension}")
    expected = table.assign(rater=["1", None, "300000001"])
    pd.testing.assert_frame_equal(rs.read(file).reset_index(drop=True), expected, check_dtype=False)
    file.write_bytes(file.read_bytes()[:150])
    with pytest.raises(rs.DataError, match="Cannot read"):
        rs.read(file)


def test_values_that_spss_declares_missing_are_blank(tmp_path):
    table = pd.DataFrame({"person": ["a", "b"], "score": [3, 99]})
    pyreadstat.write_sav(table, tmp_path / "file.sav", missing_ranges={"score": [99]})
    assert rs.read(tmp_path / "file.sav")["score"].isna().tolist() == [False, True]


def test_one_of_several_sheets_must_be_named(tmp_path):
    rs.export_tables({"Spring": EXPECTED, "Autumn": EXPECTED[:1]}, tmp_path / "book.xlsx")
    with pytest.raises(rs.DataError, match="Spring, Autumn"):
        rs.read(tmp_path / "book.xlsx")
    assert rs.read(tmp_path / "book.xlsx", sheet="autumn").index.tolist() == [2]


def test_decimal_commas_in_a_wide_file_are_not_separators(tmp_path):
    table = read_content("person;Kim;Lee\na;5,5;4,5\nb;3,5;2,5\n", tmp_path)
    assert table["Lee"].tolist() == ["4,5", "2,5"]


@pytest.mark.parametrize("number", ["1,234", "1.234"])
def test_ambiguous_thousands_separator_is_rejected(number, tmp_path):
    with pytest.raises(rs.DataError, match="decimals or thousands"):
        read_content(f"person;score\na;987\nb;{number}\nc;876\n", tmp_path)
    assert read_content(f"person;score\na;2\nb;{number}\n", tmp_path)["score"].tolist() == [
        2,
        1.234,
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('person,score,comment\na,1,"good\nb,2,\nc,3,so "fine"\nd,4,\n', "row 2: a quotation mark"),
        ("person,rater,score\na,Kim,5\nb,Kim,5,5\nc,Kim,4\n", "row 3 has more cells"),
    ],
)
def test_unclosed_quote_and_unquoted_decimal_comma_are_rejected(content, cause, tmp_path):
    with pytest.raises(rs.DataError, match=cause):
        read_content(content, tmp_path)


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("facet,element\nrater,Kim\nitem,i1\n", ["facet", "element"]),
        (",A,B\ni1,1,0\ni2,0,1\n", ["", "A", "B"]),
        (
            "Class 3,Spring,2026\nperson,Kim,Lee,Ash\na,1,2,\nb,,2,3\n",
            ["person", "Kim", "Lee", "Ash"],
        ),
        ('person,comment\na,"two\nlines"\nb,\n', ["person", "comment"]),
    ],
)
def test_header_row_is_detected(content, header, tmp_path):
    table = read_content(content, tmp_path)
    assert (list(table), len(table)) == (header, 2)


def test_parquet_file_with_a_list_column_is_read(tmp_path):
    EXPECTED.assign(tags=[[1, 2], [], None]).to_parquet(tmp_path / "file.parquet")
    assert list(rs.read(tmp_path / "file.parquet")["item"]) == list(EXPECTED["item"])
