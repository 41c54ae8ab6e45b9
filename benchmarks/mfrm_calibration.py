"""Measure the calibration of the default many-facet fit on simulated exams.

    python benchmarks/mfrm_calibration.py --sets 100

Each design has 1,500 persons and 30 raters unless its name says otherwise. "2 x 4" means two
raters per person and four items.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import raterstan as rs
from exam_designs import Exam

TENTH_DOUBLE_MARKED = Exam(double_marked_share=0.1)
TWO_RATERS = Exam(rater_count=2)
# By name, the exam and the options of its fit
DESIGNS = {
    **{
        f"{raters} x {items}, {assignment}": (
            Exam(panel_size=raters, item_count=items, centers=assignment == "centers"),
            {},
        )
        for raters, items in [(2, 1), (2, 4), (3, 3)]
        for assignment in ["random", "centers"]
    },
    "a tenth double-marked": (TENTH_DOUBLE_MARKED, {}),
    "the same, random_assignment": (TENTH_DOUBLE_MARKED, {"random_assignment": True}),
    "2 raters in all, ability SD 2": (
        replace(TWO_RATERS, ability_sd=2, thresholds=(-2.5, 0, 2.5)),
        {},
    ),
    "2 raters in all, ability SD 3": (replace(TWO_RATERS, ability_sd=3, thresholds=(-4, 0, 4)), {}),
    "the same, 200 persons": (
        replace(TWO_RATERS, person_count=200, ability_sd=3, thresholds=(-4, 0, 4)),
        {},
    ),
    "2 x 1, skewed abilities": (Exam(is_skewed=True), {}),
    "2 x 1, 300 persons": (Exam(person_count=300), {}),
    "4 x 1, 200 persons and raters": (Exam(person_count=200, rater_count=200, panel_size=4), {}),
}


def fit_exam(exam, seed, **options):
    data, truth = exam.simulate(seed)
    return rs.MFRM().fit(data, seed=seed, **options), truth


def measure_recovery(fit, truth):
    """The mean of `slope_numerator` over that of `slope_denominator` is the slope on the truth."""
    statistics = {"converged": fit.converged}
    for name, values in truth.items():
        table = fit.estimates(name).join(values.rename("truth"), how="inner").query("sd > 0")
        is_covered = table["truth"].between(table["lower"], table["upper"])
        statistics[f"{name} coverage"] = is_covered.mean()
        if name != "ability":
            statistics[f"{name} slope_numerator"] = (table["estimate"] * table["truth"]).mean()
            statistics[f"{name} slope_denominator"] = (table["truth"] ** 2).mean()
        if name == "severity":
            statistics["severity rmse"] = ((table["estimate"] - table["truth"]) ** 2).mean() ** 0.5
    raters, agreement = fit.rater_fit(progress=False), fit.table("agreement")["share"]
    mean_squares = fit.table("raters")
    return statistics | {
        "reliability": fit.table("facets").loc["person", "reliability"],
        "true reliability": fit.estimates("ability")["estimate"].corr(truth["ability"]) ** 2,
        "infit": mean_squares["infit"].mean(),
        "|infit_z| > 1.96": (mean_squares["infit_z"].abs() > 1.96).mean(),
        "agreement error": agreement["expected"] - agreement["observed"],
        "infit flags": raters["infit_flagged"].mean(),
        "outfit flags": raters["outfit_flagged"].mean(),
        "any p_adjusted": (raters["p_adjusted"] <= 0.05).any(),
    }


def run_design(name, seed):
    exam, options = DESIGNS[name]
    fit, truth = fit_exam(exam, seed, **options)
    null_fit, _ = fit_exam(replace(exam, severity_sd=0), seed, **options)
    bias = fit.bias("rater", "group")
    return measure_recovery(fit, truth) | {
        "identical raters rejected": null_fit.table("facets").loc["rater", "p"] <= 0.05,
        "bias terms rejected": (bias["p"] <= 0.05).mean(),
        "bias chi-square rejected": bias.attrs["p"] <= 0.05,
    }


def run_second_year(seed):
    """Anchor a more able cohort on the first year. In a second data set, one rater has drifted."""
    first, truth = fit_exam(exam := Exam(item_count=4), 2 * seed)
    severity, anchors = truth["severity"].to_numpy(), first.table("anchors")
    exam = replace(exam, ability_mean=0.5, severity=severity)
    drifted_exam = replace(exam, severity=severity + 1.5 * (np.arange(len(severity)) == 0))
    drifted_fit, _ = fit_exam(drifted_exam, 2 * seed + 1, anchors=anchors)
    fit, truth = fit_exam(exam, 2 * seed + 1, anchors=anchors)
    displacement = drifted_fit.table("raters")["displacement"].iloc[0]
    return measure_recovery(fit, {"ability": truth["ability"]}) | {"displacement": displacement}


def run_group_contrast(item_count, seed):
    """The groups also differ in ability, which must not be read as bias."""
    fit, _ = fit_exam(Exam(item_count=item_count, group_gap=1, first_rater_bias=0.8), seed)
    table = fit.bias("rater", "group", pairwise=True)
    return {
        "contrast": -table["contrast"].iloc[0],
        "contrast detected": table["p"].iloc[0] <= 0.05,
        "other contrasts rejected": (table["p"].iloc[1:] <= 0.05).mean(),
    }


SIMULATIONS = {name: partial(run_design, name) for name in DESIGNS} | {
    "2 x 4, anchored second year": run_second_year,
    "2 x 1, contrast of 0.8": partial(run_group_contrast, 1),
    "2 x 4, contrast of 0.8": partial(run_group_contrast, 4),
}


def run_replication(name, seed):
    """In single marking, a rater can lack any link, which raises DataError."""
    try:
        return SIMULATIONS[name](seed) | {"rejected data": False}
    except rs.DataError:
        return {"rejected data": True}


def summarize_replications(rows):
    means = pd.DataFrame(rows, dtype=float).mean()
    for name in ["severity", "threshold"]:
        if f"{name} slope_numerator" in means:
            numerator = means.pop(f"{name} slope_numerator")
            means[f"{name} slope"] = numerator / means.pop(f"{name} slope_denominator")
    return means


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Run the designs whose name contains this.")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.sets)
    with ProcessPoolExecutor() as pool:
        for name in (name for name in SIMULATIONS if arguments.only in name):
            means = summarize_replications(list(pool.map(partial(run_replication, name), seeds)))
            print(f"{name}\n{means.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
