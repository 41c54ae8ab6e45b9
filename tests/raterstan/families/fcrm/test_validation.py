"""Data and designs that do not identify a forced-choice ranking model."""

import numpy as np
import pytest

import raterstan as rs
from factories import get_error_message


@pytest.fixture(scope="module")
def table():
    return rs.FCRM().simulate(persons=12, raters=4, blocks=2, seed=0).data


def test_self_reports_require_model_without_leniency(table):
    self_reports = table[table["rater"] == "r1"].drop(columns="rater")
    assert "needs a 'rater' column" in get_error_message(self_reports)
    assert rs.FCRM(leniency=None).prepare(self_reports).sizes["rankings"] == 24


def test_unlinked_raters_require_random_assignment(table):
    unlinked = table[(table["person"] <= "p06") == (table["rater"] <= "r2")]
    assert "[r1, r2], [r3, r4]" in get_error_message(unlinked)
    assert "random assignment" in rs.FCRM().prepare(unlinked, random_assignment=True).notes[0]
    assert "subsets" not in " ".join(rs.FCRM(leniency=None).prepare(unlinked).notes)


def test_unlinked_tasks_and_forms_are_rejected(table):
    is_first_half, is_first_block = table["person"] <= "p06", table["block"] == "b1"
    task_by_person = table.assign(task=np.where(is_first_half, "essay", "poem"))
    assert "[essay], [poem]" in get_error_message(task_by_person, rs.FCRM(tasks=True))
    task_by_block = table.assign(task=np.where(is_first_block, "essay", "poem"))
    assert "share no statement" in get_error_message(task_by_block, rs.FCRM(tasks=True))
    assert "statements of trait1" in get_error_message(table[is_first_half == is_first_block])


def test_too_few_persons_raters_or_tasks_are_rejected(table):
    message = get_error_message(table, columns={"person": "rater", "rater": "person"})
    assert "4 persons; the model requires at least 10" in message
    assert "with 1 rater" in get_error_message(table[table["rater"] == "r1"])
    assert "with 1 task" in get_error_message(table.assign(task="essay"), rs.FCRM(tasks=True))


def test_dominance_pairs_on_two_traits_require_reused_statements():
    model = rs.model("2PL-RANK")
    design = {"persons": 20, "traits": 2, "block_size": 2, "blocks": 12, "seed": 1}
    message = get_error_message(model.simulate(**design).data, model)
    assert "cannot separate trait2 from trait1" in message
    linked = model.simulate(statements_per_trait=4, **design).data
    assert model.prepare(linked).sizes["statements"] == 8


@pytest.mark.parametrize(
    "option, phrase",
    [
        ({"chains": 2}, "chains must"),
        ({"seed": -1}, "seed must"),
        ({"method": "jml"}, "got 'jml'"),
        ({"draws": 0.5}, "draws must"),
        ({"chain": 4}, "got 'chain'"),
    ],
)
def test_invalid_sampler_option_is_named_in_error(table, option, phrase):
    assert phrase in get_error_message(table, **option)
