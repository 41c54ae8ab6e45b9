import shutil

import pandas as pd
import pytest

import raterstan as rs
from factories import fit_small_dataset, make_small_dataset
from raterstan.cli import command_group

WIDE_INPUT = ["in.xlsx#Spring", "--across=item", "--drop=total"]


@pytest.fixture(scope="module")
def fits_directory(tmp_path_factory):
    """A wide workbook, and the results of fitting two models to it."""
    directory, data = tmp_path_factory.mktemp("fits"), make_small_dataset("mfrm-jml")[1]
    wide = data.pivot(index=["person", "rater"], columns="item", values="score")
    wide = wide.rename_axis(["Pupil", "rater"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        sheets = {"Notes": wide[:1], "Spring": wide.assign(Total=wide.sum(axis=1))}
        rs.export_tables(sheets, "in.xlsx")
        for name in ["RS-MFR", "PC-MFR"]:
            options = ["--column=person=pupil", "--method=jml", "--out", name]
            assert command_group(["fit", name, *WIDE_INPUT, *options], standalone_mode=False) == 0
    return directory


@pytest.fixture(autouse=True)
def copy_fits(fits_directory, tmp_path):
    shutil.copytree(fits_directory, tmp_path, dirs_exist_ok=True)


def test_score_reads_a_wide_file_with_the_saved_column_names(run):
    assert run("score", "PC-MFR", *WIDE_INPUT, "--out=scores.csv")[0] == 0
    expected = fit_small_dataset("mfrm-jml").estimates("ability")["estimate"].to_numpy()
    assert pd.read_csv("scores.csv")["estimate"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_compare_accepts_directories_and_files(run):
    status, output = run("compare", "RS-MFR", "PC-MFR/fit.nc", "--out=both")
    assert status == 0 and "lowest AIC" in output
    assert len(pd.read_csv("both/comparison.csv")) == 2


def test_report_replaces_the_tables_and_keeps_the_fit(run, tmp_path):
    assert run("report", "PC-MFR", "--out=PC-MFR", "--tables=xlsx", "--overwrite")[0] == 0
    names = {file.name for file in (tmp_path / "PC-MFR").glob("[!.]*")}
    assert names == {"fit.nc", "report.html", "summary.txt", "tables.xlsx"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "RS-MFR", "--out=PC-MFR", "--overwrite"], "another fit"),
        (["compare", "RS-MFR", "PC-MFR", "--out=PC-MFR", "--overwrite"], "a fit's results"),
        (["score", "PC-MFR", *WIDE_INPUT, "--out=RS-MFR/raters.csv"], "--overwrite"),
        (["score", "PC-MFR", *WIDE_INPUT, "--out=in.xlsx", "--overwrite"], "inputs"),
    ],
)
def test_output_that_would_replace_other_files_is_rejected(arguments, message, run):
    status, output = run(*arguments)
    assert status == 2 and message in output
