"""The tables of Guo and Wind (2021)."""

import math
from itertools import product

from raterstan.core.simulation import Simulation
from raterstan.core.table_notes import attach_notes
from raterstan.experiments import Condition
from raterstan.families.mfrm import MFRM
from raterstan.families.mfrm.fit import MFRMFit
from raterstan.reproduce.reproduction import Reproduction, Tables, read_published_figures

PAPER = "Guo and Wind (2021)"
DESIGNS = {"complete": None, "incomplete": 2}  # raters per person
NOTES = [
    "Each data set has ten persons per rater, four items and five categories. The limits are "
    "interpolated quantiles of 200 replicates, as in the paper. 5% and 10% of the raters are "
    "rounded up. A rater who is removed in step 1 counts as flagged on the statistics that were "
    "over their limits.",
    "The paper does not say which raters misfit; here their positions on the incomplete design's "
    "ring are random. Severities and difficulties are centered after they are drawn.",
]


def compute_flag_rates(fit: MFRMFit, simulation: Simulation) -> dict[str, float]:
    """Return the flag rates of one fit. The traditional procedure is the iterative one's step 1."""
    table, rates = fit.rater_fit(interpolate=True, progress=False), {}
    slope = simulation.truth.get("slope")
    is_misfitting = table.index.isin([] if slope is None else slope.index[slope != 1])
    for name in ["infit", "outfit"]:
        first, lower, upper = (
            table[f"step1_{name}{suffix}"] for suffix in ["", "_lower", "_upper"]
        )
        flags = {
            "iterative": table[f"{name}_flagged"],
            "traditional": (first < lower) | (first > upper),
        }
        for (method, flagged), (kind, mask) in product(
            flags.items(), [("false", ~is_misfitting), ("true", is_misfitting)]
        ):
            if mask.any():
                rates[f"{kind} positives, {method} {name}"] = flagged[mask].mean()
    return rates


def _build_condition(design: str, rater_count: int, **misfit: object) -> Condition:
    plan = {
        "raters": rater_count,
        "persons": 10 * rater_count,
        "raters_per_person": DESIGNS[design],
        **misfit,
    }
    if misfit and DESIGNS[design]:  # otherwise the misfitting raters would be adjacent
        plan["assignment"] = "shuffled_ring"
    return Condition(
        MFRM(), plan, options={"method": "jml"}, measures=compute_flag_rates, recover=None
    )


_NULL_CONDITIONS = {
    f"{design}, {n} raters": _build_condition(design, n)
    for design, n in product(DESIGNS, [15, 30, 60])
}
_MISFIT_CONDITIONS = {
    f"{design}, {n} raters, {percentage}% {misfit}": _build_condition(
        design, n, misfitting=math.ceil(n * percentage / 100), misfit=misfit
    )
    for design, misfit, n, percentage in product(DESIGNS, ["weak", "strong"], [15, 30, 60], [5, 10])
}


def reproduce_two_steps(seed: int) -> Tables:
    measures = [-0.5, -0.25, 0.25, 0.5]
    values = {"slope": [0.2] + [1] * 14, "difficulty": measures, "threshold": measures}
    data, _ = MFRM().simulate(seed=seed, values=values)
    fit = MFRM().fit(data, method="jml", seed=seed)
    assert isinstance(fit, MFRMFit)
    actual = fit.rater_fit(interpolate=True).filter(regex="step._infit")
    expected = (
        read_published_figures("mfrm-table1").droplevel("statistic").unstack(sort=False).fillna("")
    )
    is_overfitting = (actual["step1_infit"] < actual["step1_infit_lower"]).iloc[1:]
    note = (
        f"In step 1, infit is below its lower limit for {is_overfitting.sum()} of the "
        f"{len(is_overfitting)} raters who fit. Each table is from a different simulated data set."
    )
    return {"Ours": attach_notes(actual, [note]), "The paper's": expected.rename_axis("rater")}


REPRODUCTIONS = [
    Reproduction(
        "mfrm-table1",
        f"{PAPER}, Table 1: the two steps, with one misfitting rater",
        ["The first rater has a slope of 0.2."],
        build_extra_tables=reproduce_two_steps,
    ),
    Reproduction(
        "mfrm-table2",
        f"{PAPER}, Table 2: false positives when all fit",
        NOTES,
        _NULL_CONDITIONS,
        50,
    ),
    Reproduction(
        "mfrm-table3", f"{PAPER}, Table 3: false positives", NOTES, _MISFIT_CONDITIONS, 50
    ),
    Reproduction("mfrm-table4", f"{PAPER}, Table 4: true positives", NOTES, _MISFIT_CONDITIONS, 50),
]
