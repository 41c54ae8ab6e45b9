"""Text files are decoded correctly in any encoding."""

import pandas as pd
import pytest

import raterstan as rs
from factories import simulate_ratings
from raterstan.data.columns import SOURCE_NOTES

RATINGS = simulate_ratings()
RATER_NAMES = {
    "shift_jis": ["渡辺さん", "渡部さん", "小林先生", "中村先生"],
    "gb18030": ["王老师", "李老师", "张老师", "刘老师"],
    "euc_kr": ["김선생님", "이선생님", "박선생님", "최선생님"],
    "cp1251": ["Смирнова", "Кузнецов", "Соколова", "Лебедев"],
    "cp874": ["ครูสมชาย", "ครูสมหญิง", "ครูวิชัย", "ครูมาลี"],
    "cp1252": ["Hélène", "Lefèvre", "François", "Benoît"],
}


def write_ratings(path, names, encoding):
    data = RATINGS.replace({"rater": dict(zip(["r1", "r2", "r3", "r4"], names, strict=True))})
    data.to_csv(path, index=False, encoding=encoding)
    return path


@pytest.mark.parametrize("encoding", RATER_NAMES)
def test_legacy_encoding_gives_the_unicode_table_and_a_note(encoding, tmp_path):
    legacy, unicode = (
        rs.read(write_ratings(tmp_path / f"{name}.csv", RATER_NAMES[encoding], name))
        for name in [encoding, "utf-8"]
    )
    pd.testing.assert_frame_equal(legacy, unicode)
    [note] = legacy.attrs[SOURCE_NOTES]
    assert note.startswith(f"{encoding}.csv: The text was read as")
    assert RATER_NAMES[encoding][0][:3] in note
    assert SOURCE_NOTES not in unicode.attrs


def test_fit_reports_a_legacy_encoding(tmp_path):
    data = rs.read(write_ratings(tmp_path / "ratings.csv", RATER_NAMES["cp1251"], "cp1251"))
    assert "ratings.csv: The text was read as" in str(rs.MFRM().fit(data))


@pytest.mark.parametrize("encoding", RATER_NAMES)
def test_names_only_in_a_wide_header_are_decoded(encoding, tmp_path):
    wide = pd.DataFrame(3, range(200), RATER_NAMES[encoding]).rename_axis("person")
    wide.to_csv(tmp_path / "wide.csv", encoding=encoding)
    assert list(rs.read(tmp_path / "wide.csv"))[1:] == RATER_NAMES[encoding]


def test_encoding_option_overrides_detection(run, tmp_path):
    names = ["é", "è", "ê", "ë"]
    path = write_ratings(tmp_path / "ratings.csv", names, "mac_roman")
    assert set(rs.read(path, encoding="mac_roman")["rater"]) == set(names)
    assert run("fit", "RS-MFR", path, "--encoding", "mac_roman", "--out", "results")[0] == 0
    assert set(rs.load("results/fit.nc").table("raters").index) == set(names)


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-8", "line 2 is not utf-8 text"), ("latin-99", "is unknown")]
)
def test_decoding_is_strict(encoding, cause, tmp_path):
    path = write_ratings(tmp_path / "ratings.csv", RATER_NAMES["cp1252"], "cp1252")
    with pytest.raises(rs.DataError, match=cause):
        rs.read(path, encoding=encoding)


def test_late_non_ascii_label_is_decoded(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("person,score\n" + "p,1\n" * 100_000 + "Müller,2\n", "utf-8")
    assert rs.read(path)["person"].iloc[-1] == "Müller"
