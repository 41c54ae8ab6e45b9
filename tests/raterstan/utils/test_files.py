import pandas as pd
import pytest

from raterstan.utils.files import write_csv, write_text


def test_failed_write_leaves_the_old_file_and_no_temporary_file(tmp_path):
    write_text(tmp_path / "file", "old")
    with pytest.raises(UnicodeEncodeError):
        write_text(tmp_path / "file", "new \ud800")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    table = pd.DataFrame({"label": ["=A1", "@x", "-2+3", "-7", "a=b"], "value": -1.5})
    write_csv(tmp_path / "table.csv", table)
    written = pd.read_csv(tmp_path / "table.csv")
    assert written["label"].tolist() == ["'=A1", "'@x", "'-2+3", "-7", "a=b"]
    assert written["value"].eq(-1.5).all()
