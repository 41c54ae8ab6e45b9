import pandas as pd
import pytest

import raterstan as rs
from factories import make_small_dataset

MODEL = rs.model("CCT-Basic")
DATA = MODEL.simulate(persons=30, raters=6, seed=1).data


@pytest.fixture
def ratings_file(tmp_path):
    DATA.rename(columns={"person": "student"}).to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


def test_demo_prints_its_tables_and_writes_a_report(run, tmp_path):
    status, output = run("demo")
    assert status == 0
    assert all(word in output for word in ["Simulated", "Raters", "reliability", "Converged."])
    assert "<h1>2P-FCRM-L" in (tmp_path / "raterstan-demo" / "report.html").read_text()


def test_seeded_mcmc_fit_matches_the_library(run, ratings_file, tmp_path):
    options = ["--column", "person=student", "--method", "mcmc", "--seed", 1, "--out", "out"]
    assert run("fit", MODEL.name, ratings_file, *options)[0] == 0
    fit = MODEL.fit(DATA, method="mcmc", seed=1, progress=False)
    actual = pd.read_csv("out/raters.csv", index_col="rater")["competence"]
    pd.testing.assert_series_equal(actual, fit.table("raters")["competence"], rtol=1e-5)
    assert {f"{name}.csv" for name in fit.tables()} < {x.name for x in (tmp_path / "out").iterdir()}


def test_nonconverged_fit_is_written_with_its_options_and_status_3(run):
    assert run("simulate", "2P-FCRM", "--set", "persons=40", "--seed", 1, "--out", "in")[0] == 0
    options = "--draws 50 --max-draws 50 --seed 1 --discrimination trait --out out"
    options += " --priors paper --prior location=normal(0,3)"
    status, output = run("fit", "2P-FCRM", "in/data.csv", *options.split())
    assert status == 3 and "NOT CONVERGED" in output
    priors = pd.read_csv("out/priors.csv", index_col="parameter")["prior"]
    assert priors[["location", "latitude"]].tolist() == ["normal(0, 3)", "lognormal(0, 1)"]
    assert "discrimination" in pd.read_csv("out/traits.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("CCT-Basic in.csv --out o", "--column person=NAME"),
        ("CCT-Basic absent.csv --out o", "absent.csv"),
        ("FCRM in.csv --out o", "Unknown model"),
        ("CCT-Basic in.csv --out o --column student", "NAME=VALUE"),
        ("CCT-Basic in.csv --out o --scores 1:2 --scores 1:3", "ITEM=LOW:HIGH"),
        ("CCT-Basic in.csv --out o --keep class", "requires --across"),
        ("CCT-Basic in.csv --out o --program-data in.csv", "a JSON object"),
        ("CCT-all in.csv --out o --prior a=b", "a single model"),
        ("RS-MFR in.csv --out o --discrimination item", "'discrimination'"),
        ("CCT-Basic in.csv --out .", "--overwrite"),
        ("CCT-Basic in.csv --out in.csv/o", "not a directory"),
        ("CCT-Basic in.csv", "Missing option '--out'"),
    ],
)
def test_invalid_input_has_status_2_and_writes_nothing(arguments, message, run, ratings_file):
    status, output = run("fit", *arguments.split())
    assert status == 2 and message in output
    assert list(ratings_file.parent.iterdir()) == [ratings_file]


def test_many_facet_options_reach_the_model(run, tmp_path):
    facet = "--facet=../task"  # whose table must not be written outside --out
    assert run("simulate", "PC-MFR", facet, "--set=persons=40", "--seed=1", "--out=in")[0] == 0
    data = pd.read_csv("in/data.csv").rename(columns={"rater": "judge"})
    data.loc[5, "score"] = -9
    data.to_csv("in.csv", sep=";", index=False)
    (tmp_path / "anchors.csv").write_text("Facet;Element;Measure\nrater;r01;0,5\n")
    command = ["fit", "PC-MFR", "in.csv", "--column=rater=judge", facet, "--out=out"]
    status, output = run(*command)
    assert status == 2 and "Row 7 " in output and "--missing=-9" in output
    options = ["--missing=-9", "--scores=0:4", "--anchors=anchors.csv", "--rater-fit=method=slope"]
    status, output = run(*command, *options)
    assert status == 0 and "false positives" in output
    assert pd.read_csv("out/raters.csv")["measure"][0] == 0.5
    assert "z_upper" in pd.read_csv("out/rater_fit.csv")
    assert not (tmp_path / "task.csv").exists()


def test_cognitive_diagnosis_requires_and_reads_a_q_matrix(run):
    design = ["--set=persons=100", "--set=raters=3", "--seed=1"]
    assert run("simulate", "facets-DINA", *design, "--out=in")[0] == 0
    command = ["fit", "facets-DINA", "in/data.csv", "--seed=1", "--out=out"]
    assert "--q FILE" in run(*command)[1]
    assert run(*command, "--q=in/q.csv")[0] == 0
    assert list(pd.read_csv("out/profiles.csv"))[:3] == ["person", "a1", "a2"]


def test_overwrite_preserves_the_input_and_unrelated_files(run, tmp_path):
    make_small_dataset("cct-ml")[1].to_csv(file := tmp_path / "raters.csv", index=False)
    (tmp_path / "notes.txt").write_text("notes")
    expected, arguments = file.read_text(), ["raters.csv", "--out=.", "--overwrite"]
    assert run("fit", "CCT-Basic+", *arguments, "--precision=1")[0] == 0
    assert (tmp_path / "more_raters.csv").exists()
    status, _ = run("fit", "CCT-all", *arguments, "--method=ml", "--bound=50")
    comparison = pd.read_csv("comparison.csv")
    assert (len(comparison), status) == (12, 0 if comparison["converged"].all() else 3)
    assert (file.read_text(), (tmp_path / "notes.txt").read_text()) == (expected, "notes")
    assert not (tmp_path / "more_raters.csv").exists()
