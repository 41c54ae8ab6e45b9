"""The definitions of the reproduced tables, and the command that runs them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from raterstan.experiments import StudyResult
from raterstan.experiments.replication import run_replication
from raterstan.reproduce import REPRODUCTIONS
from raterstan.reproduce.reproduction import read_published_figures
from textbook import fcrm as textbook

STUDY_NAMES = [
    name for name, x in REPRODUCTIONS.items() if x.conditions and not x.build_study_tables
]


@pytest.mark.parametrize("name", STUDY_NAMES)
def test_conditions_are_those_of_the_published_table(name):
    assert list(read_published_figures(name).index.unique("condition")) == list(
        REPRODUCTIONS[name].conditions
    )


def test_z_combines_the_errors_of_both_studies_and_of_rounding():
    condition, quantity, _ = read_published_figures("mfrm-table2").index[0]
    values = np.linspace(0.05, 0.15, 25)
    record = {"status": "converged", "problem": "", "seconds": 1}
    records = {
        (condition, number): record | {"figures": {quantity: {"mean": value}}}
        for number, value in enumerate(values, 1)
    }
    tables = REPRODUCTIONS["mfrm-table2"].compare_with_published(StudyResult(records))
    row = tables["Beside the paper"].iloc[0]
    standard_error = np.sqrt(values.var(ddof=1) * (1 / 25 + 1 / 50) + 0.01**2 / 12)
    assert (row["paper"], row["z"]) == ("0.05", f"{0.05 / standard_error:.1f}")


def test_command_lists_the_tables_and_rejects_other_names(run):
    lines = run("reproduce", "--list")[1].splitlines()
    assert {line.split()[1] for line in lines} == set(REPRODUCTIONS)
    assert run("reproduce", "table9")[0] == 2


def test_command_fills_the_cells_of_each_condition_and_writes_the_page(run, tmp_path, monkeypatch):
    table = REPRODUCTIONS["mfrm-table2"]
    conditions = {name: x for name, x in table.conditions.items() if x.plan["raters"] == 15}
    monkeypatch.setitem(REPRODUCTIONS, table.name, replace(table, conditions=conditions))
    status, output = run("reproduce", table.name, "--replications=2", "--workers=1", "--out=o")
    assert status == 0 and " of 8 cells" in " ".join(output.split())
    assert (tmp_path / "o" / "mfrm-table2.md").read_text() in output


def test_floor_is_the_rmse_of_posterior_means_computed_on_a_grid():
    condition = next(iter(REPRODUCTIONS["fcrm-table4"].conditions.values()))
    simulation = condition.model.simulate(seed=1, persons=10, traits=1, blocks=2, raters=2)
    data, truth = simulation

    def compute_posterior_density(theta):
        terms = textbook.compute_log_likelihoods(
            data, truth | {"trait": truth["trait"] * 0 + theta}
        )
        return np.exp(terms.groupby(level=0).sum() - theta**2 / 2)

    grid = np.linspace(-5, 5, 41)
    weights = np.array([compute_posterior_density(theta) for theta in grid])
    errors = grid @ weights / weights.sum(axis=0) - truth["trait"].to_numpy()
    fit_stub = SimpleNamespace(state=SimpleNamespace(data=condition.model.prepare(data)))
    expected = {"floor, dimension 1": np.sqrt(np.mean(errors**2))}
    assert condition.measures(fit_stub, simulation) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in STUDY_NAMES if not x.startswith("mfrm")])
def test_small_replication_computes_every_published_quantity(name):
    """The many-facet tables are checked at full size, in test_committed_pages.py."""
    condition_name, condition = next(iter(REPRODUCTIONS[name].conditions.items()))
    plan, options = {**condition.plan, "persons": 60}, {"draws": 50, "max_draws": 50}
    record = run_replication(replace(condition, plan=plan, options=options), seed=1)
    expected = read_published_figures(name).loc[condition_name].index.unique("quantity")
    assert set(expected) <= set(record["figures"]), record["problem"]


def test_misfitting_raters_are_not_always_adjacent_in_the_ring_design():
    condition = REPRODUCTIONS["mfrm-table4"].conditions["incomplete, 30 raters, 10% strong"]
    data_sets = [condition.model.simulate(seed=seed, **condition.plan).data for seed in range(5)]
    rater_pairs = [set(data.groupby("person")["rater"].agg(frozenset)) for data in data_sets]
    assert all(len(pairs) == 30 for pairs in rater_pairs)  # the 30 edges of a ring
    assert not all({"r01", "r02"} in pairs for pairs in rater_pairs)
