"""The tables of Wang, Qiu, Chen, Ro and Jin (2017)."""

from itertools import product

import numpy as np

from raterstan.api.fit import Fit
from raterstan.core.simulation import Simulation, create_rng
from raterstan.core.table_notes import attach_notes
from raterstan.experiments.condition import Condition, build_recovery_tables
from raterstan.families.rim import RIM
from raterstan.reproduce.reproduction import SUBSTITUTE_DATA_NOTE, Reproduction, Tables

PAPER = "Wang, Qiu, Chen, Ro and Jin (2017)"
PERSON_COUNTS = [500, 1000]


def select_free_parameters(fit: Fit, simulation: Simulation) -> Tables:
    """Return the recovery tables without the last trait, as the paper parameterizes the model."""
    tables, trait_count = build_recovery_tables(fit, simulation), fit.state.data.sizes["traits"]
    row, column = np.tril_indices(trait_count - 1)
    return {
        "utility": tables["utility"],
        "trait_mean": tables["trait_mean"].iloc[:-1],
        "covariance": tables["covariance"].iloc[row * trait_count + column],
    }


def tabulate_work_styles(seed: int) -> Tables:
    """Simulate and fit data with the design of the paper's work style inventory."""
    counts = [8, 6, 6, 8, 8, 9, 6, 7, 9, 8, 6, 7]
    means = [0.162, -0.08, -0.025, -0.166, 0.013, -0.083, -0.122, 0.172, 0.016, 0.151, 0.232, -0.27]
    rng = create_rng(seed)
    utility = np.concatenate([x - x.mean() for x in (rng.normal(0, 0.46, n) for n in counts)])
    design = {"persons": 1594, "traits": 12, "statements_per_trait": counts, "linking": "minimum"}
    values = {"utility": utility, "trait_mean": means}
    simulation = RIM().simulate(seed=seed, values=values, **design)
    key = simulation.options["statements"]
    fit = RIM().fit(simulation.data, statements=key, seed=seed, progress=False)
    table = fit.table("traits")[["statements", "mean", "se", "reliability"]]
    note = "The generating means are the paper's estimates, and every trait has variance 0.3."
    notes = [note, *fit.overview.run_summary, *fit.doubts]
    return {"In the form of Table 2": attach_notes(table.assign(generating_mean=means), notes)}


_CONDITIONS = {
    f"{traits} traits, {persons} persons, {linking}": Condition(
        RIM(),
        {"traits": traits, "persons": persons, "linking": linking},
        recover=select_free_parameters,
    )
    for traits, persons, linking in product([2, 3, 5], PERSON_COUNTS, ["complete", "minimum"])
}
_NOTES = [
    "The paper used marginal maximum likelihood in ConQuest; these are posterior means under the "
    "default priors. Each replication draws new utilities. The paper averages the RMSE over "
    "parameters; here the squared errors are pooled.",
    "As a reference for the RMSE of the trait means, the standard error of the sample mean of a "
    "trait with variance 1 is "
    f"{' and '.join(f'{count**-0.5:.3f} for {count:,} persons' for count in PERSON_COUNTS)}.",
]

REPRODUCTIONS = [
    Reproduction("rim-table1", f"{PAPER}, Table 1: recovery", _NOTES, _CONDITIONS, 100),
    Reproduction(
        "rim-table2",
        f"{PAPER}, Table 2, in form",
        [SUBSTITUTE_DATA_NOTE],
        build_extra_tables=tabulate_work_styles,
    ),
]
