"""The pages in vignettes/reproduced/ agree with the published figures and with fresh results."""

import io
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from committed_output import find_differences
from factories import ROOT
from raterstan.experiments.results import INDEX_NAMES
from raterstan.reproduce import REPRODUCTIONS, reproduce
from raterstan.reproduce.reproduction import read_published_figures

STUDY_NAMES = [
    name for name, x in REPRODUCTIONS.items() if x.conditions and not x.build_study_tables
]
# The other two pages without a simulation study, cdm-essays and rim-table2, take minutes of MCMC.
DETERMINISTIC_NAMES = ["mfrm-table1", "cct-tables"]
REPLICATION_COUNT = 10
MAX_STANDARD_ERRORS = 4


def read_page(name):
    return (ROOT / "vignettes" / "reproduced" / f"{name}.md").read_text(encoding="utf-8")


def read_comparison(name):
    """Return the page's first table, with `paper` as text, and its number of replications."""
    page = read_page(name)
    text = re.sub(r" *\| *", "|", re.search(r"(?m)(^\|.*\n)+", page)[0])
    table = pd.read_csv(io.StringIO(text), sep="|", skiprows=[1], dtype={"paper": str})
    return table.set_index(INDEX_NAMES), int(re.search(r"--replications (\d+)", page)[1])


@pytest.fixture(scope="module")
def rebuilt_pages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    return {name: reproduce(name, out=directory)[0] for name in DETERMINISTIC_NAMES}


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    """Tables that have the same conditions share the replications saved here."""
    return tmp_path_factory.mktemp("replications")


@pytest.mark.parametrize("name", REPRODUCTIONS)
def test_page_gives_its_command_and_declares_substitute_data(name):
    page = " ".join(read_page(name).split())
    assert f"raterstan reproduce {name}" in page
    assert ("are not public" in page) == REPRODUCTIONS[name].title.endswith("in form")


@pytest.mark.parametrize("name", STUDY_NAMES)
def test_study_page_has_each_published_figure_in_its_row(name):
    actual = read_comparison(name)[0]["paper"]
    assert list(actual.fillna("").items()) == list(read_published_figures(name).fillna("").items())


@pytest.mark.parametrize("name", DETERMINISTIC_NAMES)
def test_last_table_of_page_has_the_published_figures(name):
    last_section = read_page(name).rpartition("\n## ")[2]
    cells = Counter(cell.strip() for cell in last_section.split("|"))
    assert not Counter(read_published_figures(name).dropna()) - cells


@pytest.mark.parametrize("name", STUDY_NAMES)
def test_committed_z_follows_from_the_other_columns(name):
    """This checks `ours` and `mcse` on pages whose replications are too slow to repeat."""
    table, replication_count = read_comparison(name)
    table = table.dropna(subset="paper")
    rounding_variance = 100.0 ** -table["paper"].str.partition(".")[2].str.len() / 12
    variance_factor = 1 + replication_count / REPRODUCTIONS[name].replications
    difference = table["ours"] - table["paper"].astype(float)
    # `ours` and `mcse` are printed with three decimals, and z with one.
    extremes = [
        (difference + ours_error)
        / np.sqrt((table["mcse"] + mcse_error).clip(0) ** 2 * variance_factor + rounding_variance)
        for ours_error in [-0.0005, 0.0005]
        for mcse_error in [-0.0005, 0.0005]
    ]
    lower, upper = np.min(extremes, axis=0) - 0.05, np.max(extremes, axis=0) + 0.05
    assert table.index[~table["z"].between(lower, upper)].tolist() == []


@pytest.mark.parametrize("name", DETERMINISTIC_NAMES)
def test_rebuilt_page_matches_the_committed_page(name, rebuilt_pages):
    if differences := find_differences(read_page(name), rebuilt_pages[name].to_markdown()):
        command = f"raterstan reproduce {name} --out vignettes/reproduced"
        summary = f"{name}.md is stale. If the changes are intended, run: {command}"
        pytest.fail("\n".join([summary, *differences]), pytrace=False)


def test_consensus_tables_have_the_published_parameter_counts_and_bound(rebuilt_pages):
    """As in the paper, the easiness of the unanimously scored essay reaches the bound."""
    actual = next(iter(rebuilt_pages["cct-tables"].tables.values()))
    expected = read_published_figures("cct-tables").xs(("sum", "parameters"), level=INDEX_NAMES[1:])
    assert actual.loc["CCT-IEMultip", "max_easiness"] == pytest.approx(5)
    assert actual["parameters_paper"].to_dict() == expected.astype(int).to_dict()


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("mfrm-table2", "complete, 15 raters"),
        ("mfrm-table2", "incomplete, 15 raters"),
        ("mfrm-table3", "complete, 15 raters, 10% weak"),
        ("mfrm-table3", "incomplete, 15 raters, 10% weak"),
        ("mfrm-table4", "complete, 15 raters, 10% weak"),
        ("mfrm-table4", "incomplete, 15 raters, 10% weak"),
    ],
)
def test_fresh_replications_agree_with_the_committed_means(name, condition, study_directory):
    conditions = {condition: REPRODUCTIONS[name].conditions[condition]}
    # The pages use seed 0, so these replications are independent of theirs.
    options = {"out": study_directory, "seed": 1, "workers": 1, "progress": False}
    result = rs.run_study(conditions, REPLICATION_COUNT, **options)
    table, committed_count = read_comparison(name)
    table = table.loc[[condition]].join(result.table()["value"])
    standard_error = table["mcse"] * np.sqrt(1 + committed_count / REPLICATION_COUNT)
    z = (table["value"] - table["ours"]) / standard_error
    assert len(z) == 4
    assert (z.abs() < MAX_STANDARD_ERRORS).all(), table[["ours", "value"]].assign(z=z)
