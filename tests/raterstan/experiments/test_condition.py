"""The seeds of a condition's data, and the key under which its replications are saved."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import raterstan as rs
from raterstan.experiments import condition as condition_module
from stanmodels import VARIANTS

PLAN = {"persons": 30, "raters": 3, "values": {"severity": np.zeros(3), "difficulty": [0.0]}}
CONDITION = rs.Condition(rs.MFRM(), PLAN)
CUSTOM_PRIORS = rs.MFRM(priors={"severity": "normal(0, 9)"})


@dataclass(frozen=True, init=False)
class ExtendedMFRM(rs.MFRM):
    """A later release of the model, with one more option."""

    new_option: int = 0


def test_seed_is_stable_across_releases():
    assert rs.Condition(rs.CCT(), {"raters": 4, "persons": 20}).derive_seed(0, 1) == 3639717597


@pytest.mark.parametrize(
    "changes",
    [
        {"model": CUSTOM_PRIORS},
        {"model": ExtendedMFRM()},
        {"fitted": rs.MFRM("partial_credit")},
        {"options": {"method": "jml"}},
        {"measures": lambda fit, simulation: {}},
        {"recover": None},
    ],
)
def test_settings_that_the_simulator_ignores_change_the_key_but_not_the_seed(changes):
    changed = replace(CONDITION, **changes)
    assert changed.derive_seed(0, 1) == CONDITION.derive_seed(0, 1)
    assert changed.compute_key(0) != CONDITION.compute_key(0)


def test_dictionary_order_changes_neither_seed_nor_key():
    plan = {"values": dict(reversed(PLAN["values"].items())), "raters": 3, "persons": 30}
    reordered = replace(CONDITION, plan=plan)
    assert reordered.derive_seed(0, 1) == CONDITION.derive_seed(0, 1)
    assert reordered.compute_key(0) == CONDITION.compute_key(0)


def test_settings_that_the_simulator_reads_change_seed_and_key():
    models = [
        *map(rs.model, VARIANTS),
        rs.MFRM(facets=["day"]),
        rs.MFRM("partial_credit", thresholds_by="rater"),
        rs.FCRM(discrimination="trait"),
    ]
    plans = [PLAN | {"persons": 31}, PLAN | {"values": PLAN["values"] | {"severity": np.ones(3)}}]
    conditions = [rs.Condition(model, PLAN) for model in models]
    conditions += [replace(CONDITION, plan=plan) for plan in plans]
    assert len({condition.derive_seed(0, 1) for condition in conditions}) == len(conditions)
    assert len({condition.compute_key(0) for condition in conditions}) == len(conditions)


def test_key_differs_from_that_of_replications_seeded_by_the_model_repr(monkeypatch):
    monkeypatch.setattr(condition_module, "__version__", "0.1.0")
    condition = rs.Condition(rs.CCT(), {"raters": 4, "persons": 20}, recover=None)
    assert condition.compute_key(0) != "5f83a80ce760ce15"  # its key under that rule


def test_another_seeding_rule_changes_the_key(monkeypatch):
    key = CONDITION.compute_key(0)
    monkeypatch.setattr(rs.Condition, "derive_seed", lambda self, study_seed, replication: 1)
    assert CONDITION.compute_key(0) != key


def test_editing_the_stan_program_changes_the_key(tmp_path):
    path = tmp_path / "edited.stan"
    condition, keys = rs.Condition(rs.CCT(), options={"program": path}), set()
    for code in ["model { }", "model { target += 1; }"]:
        path.write_text(code)
        keys.add(condition.compute_key(0))
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "RS-MFR"}, "model must be a model"),
        ({"fitted": "PC-MFR"}, "fitted must be a model"),
        ({"plan": {"seed": 1}}, "sets seed"),
        ({"options": {"cores": 2}}, "sets cores"),
    ],
)
def test_invalid_arguments_are_rejected(changes, message):
    with pytest.raises(rs.DataError, match=message):
        replace(CONDITION, **changes)
