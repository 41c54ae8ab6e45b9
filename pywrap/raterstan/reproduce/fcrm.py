"""The simulation studies and the model comparison of Hung and Huang (2022)."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from raterstan.api.fit import Fit
from raterstan.core.simulation import Simulation, create_rng
from raterstan.core.table_notes import attach_notes
from raterstan.experiments import Condition, StudyResult
from raterstan.experiments.condition import build_recovery_tables
from raterstan.families.fcrm.estimators.marginal_posterior import MarginalPosterior
from raterstan.families.fcrm.estimators.pick_counts import PickCounts
from raterstan.families.fcrm.fit import FCRMFit
from raterstan.families.registry import model
from raterstan.reproduce.reproduction import SUBSTITUTE_DATA_NOTE, Reproduction, Tables

PAPER = "Hung and Huang (2022)"
NOTES = [
    "The paper does not report its generating values, so each replication draws them from the "
    "paper's distributions. The paper's results are conditional on one such draw, and z omits the "
    "variance between draws.",
    "The paper reports means over statements, raters or traits; its SDs over those are not shown. "
    "Our RMSE pools their squared errors, so it is at least as large as the mean of their RMSEs.",
    "Fits use the default priors. The signs of the locations set only each trait's direction, "
    "whereas the paper's priors constrain every sign.",
]
FLOOR_NOTE = (
    "The floor is the RMSE of the same persons' posterior means given the generating parameters, "
    "which minimize the expected squared error. It depends on the generating statement parameters, "
    "so it does not bound the paper's results."
)


def tabulate_recovery_by_trait(fit: Fit[Any], simulation: Simulation) -> Tables:
    """Split the recovery tables by trait, and report variances of leniency, as the paper does."""
    tables = build_recovery_tables(fit, simulation)
    item_trait = fit.table("items")["trait"]
    for name in ["discrimination", "location", "trait"]:
        table = tables.pop(name)
        row_trait = table.index.get_level_values("trait") if name == "trait" else item_trait
        for dimension, (_, rows) in enumerate(table.groupby(row_trait), 1):
            tables[f"{name}, dimension {dimension}"] = rows
    if "leniency_sd" in tables:
        variance = np.square(fit.draws("leniency_sd")).mean(axis=(0, 1))
        tables["leniency variance"] = (tables.pop("leniency_sd") ** 2).assign(estimate=variance)
    return tables


def compute_rmse_floors(fit: FCRMFit, simulation: Simulation) -> dict[str, float]:
    """Return the RMSE of the persons' posterior means, given the generating parameters."""
    data = fit.state.data
    rankings, truth = data.rankings, data.build_point(simulation.truth)
    picks = PickCounts(rankings, *map(rankings.get_entry_codes, ["rater", "task"]))
    point = truth | {"trait_factor": np.linalg.cholesky(truth["correlation"])}
    means = MarginalPosterior(data, picks, 2**14, create_rng(0)).compute_trait_means(point)
    errors = np.sqrt(np.square(means - truth["trait"]).mean(axis=0))
    return {f"floor, dimension {dimension}": rmse for dimension, rmse in enumerate(errors, 1)}


def compute_fit_indices(fit: FCRMFit, simulation: Simulation) -> dict[str, float]:
    dic, ppp = fit.dic(), fit.ppp()
    return {"dic": dic.value, "pd": dic.pd, "dic_winbugs": dic.value_parameters, "ppp": ppp.value}


def _build_condition(name: str, fitted_name: str | None = None, **design: int) -> Condition:
    fitted = model(fitted_name) if fitted_name else None
    return Condition(
        model(name), {**design, "keyed": True}, fitted, recover=tabulate_recovery_by_trait
    )


def _build_simulation_1(raters: int) -> dict[str, Condition]:
    return {
        f"{persons} persons, {raters} raters, {blocks} blocks": replace(
            _build_condition("2P-FCRM-L", persons=persons, raters_per_person=raters, blocks=blocks),
            measures=compute_rmse_floors,
        )
        for persons, blocks in product([500, 1000], [5, 10])
    }


def _tabulate_model_comparison(result: StudyResult) -> Tables:
    table = pd.DataFrame(result.table()["value"].droplevel("statistic").unstack(sort=False))
    note = (
        "The data are simulated from 2P-FCRM-RL, with the leniencies and variances that the paper "
        "estimates; the paper reports the lowest DIC for that model on its empirical data. "
        "dic_winbugs plugs in the parameters' posterior means, as the paper's DIC does."
    )
    if "dic" in table:
        note += f" In this run, {table['dic'].idxmin()} has the lowest dic."
    return {"Six models": attach_notes(table.rename_axis("model"), [note])}


_INCOMPLETE, _COMPLETE = _build_simulation_1(2), _build_simulation_1(5)
_SIMULATIONS_2_AND_3 = {
    "three tasks": _build_condition("2P-MF-FCRM-L", blocks=5),
    "random leniency": _build_condition("2P-FCRM-RL", blocks=5),
    "random leniency, ignored": _build_condition("2P-FCRM-RL", "2P-FCRM", blocks=5),
}
_EMPIRICAL_DESIGN = {
    "persons": 384,
    "raters": 3,
    "blocks": 24,
    "statements_per_trait": [2, 3, 4],
    "keyed": True,
    "values": {"leniency": [-0.13, 0, 0.13], "leniency_sd": np.sqrt([0.15, 0.27, 0.36]).tolist()},
}
_MODEL_COMPARISON = {
    name: Condition(
        model("2P-FCRM-RL", discrimination="trait"),
        _EMPIRICAL_DESIGN,
        model(name, discrimination="trait") if name.startswith("2P") else model(name),
        measures=compute_fit_indices,
        recover=None,
    )
    for name in (
        f"{prefix}-FCRM{suffix}" for suffix in ["", "-L", "-RL"] for prefix in ["1P", "2P"]
    )
}

REPRODUCTIONS = [
    Reproduction("fcrm-table2", f"{PAPER}, Table 2: two raters a person", NOTES, _INCOMPLETE, 30),
    Reproduction("fcrm-table3", f"{PAPER}, Table 3: five raters a person", NOTES, _COMPLETE, 30),
    Reproduction(
        "fcrm-table4",
        f"{PAPER}, Table 4: persons",
        [*NOTES, FLOOR_NOTE],
        _INCOMPLETE | _COMPLETE,
        30,
    ),
    Reproduction(
        "fcrm-table5",
        f"{PAPER}, Table 5: tasks and random leniency",
        NOTES,
        _SIMULATIONS_2_AND_3,
        30,
    ),
    Reproduction(
        "fcrm-dic",
        f"{PAPER}: the six-model comparison, in form",
        [SUBSTITUTE_DATA_NOTE],
        _MODEL_COMPARISON,
        build_study_tables=_tabulate_model_comparison,
    ),
]
