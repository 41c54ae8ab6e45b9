"""RS-MFR at the sizes of Guo and Wind (2021)."""

from functools import cache
from statistics import median

import pandas as pd

import raterstan as rs
from exam_designs import Exam
from peers import r
from peers.programs import compile_model
from peers.samplers import SamplerComparison, get_last_draw, time_mcmc_fit
from timing import time_call

MODEL = rs.MFRM()


@cache
def build_comparison(seed):
    """15 raters, 150 persons and 4 items"""
    simulation = MODEL.simulate(seed=seed)
    fit, cpu = time_mcmc_fit(MODEL, simulation, seed)
    rows, draw = simulation.data, get_last_draw(fit)
    data = {
        name: pd.factorize(rows[name], sort=True)[0] + 1 for name in ["person", "rater", "item"]
    }
    data |= dict(zip("NRI", map(max, data.values()), strict=True))
    data |= {"Y": len(rows), "M": 4, "score": rows["score"] + 1}
    measures = ["severity", "difficulty", "threshold"]
    initial_values = {f"free_{name}": draw[name] for name in measures} | {
        "free_mean": draw["ability_mean"]
    }
    initial_values |= {name: draw[name] for name in ["ability", "ability_sd"]}
    return SamplerComparison(
        fit, cpu, data, {}, {"start": initial_values}, [*measures, "ability_mean", "ability_sd"]
    )


def compare_with_raschpy(seed):
    """Return the medians of 15 repetitions. RaschPy's time excludes reshaping the data."""
    import raschpy

    def fit_raschpy():
        model = raschpy.MFRM(wide, max_score=4)
        model.calibrate(model="global")
        model.person_estimates(model="global")

    data = MODEL.simulate(seed=seed, persons=600, raters=60, misfitting=6).data
    wide, timings = data.pivot(index=["rater", "person"], columns="item", values="score"), []
    for _ in range(15):
        fit, seconds = time_call(MODEL.fit, data, method="jml")
        timings.append(
            [time_call(fit_raschpy)[1], seconds, time_call(fit.rater_fit, progress=False)[1]]
        )
    peer_seconds, fit_seconds, bootstrap_seconds = map(median, zip(*timings, strict=True))
    tasks = {
        "RS-MFR by JML, 60 raters by 600": fit_seconds,
        "Its bootstrap, 400 refits": bootstrap_seconds,
    }
    peer = "RaschPy, one pairwise fit"
    return [
        {"task": task, "peer": peer, "raterstan_seconds": x, "peer_seconds": peer_seconds}
        for task, x in tasks.items()
    ]


def time_tam(data):
    data = data.assign(score=data["score"] - data["score"].min())
    wide = data.pivot(index=["rater", "person"], columns="item", values="score").reset_index()
    formula = "formulaA = ~ item + rater + step"
    call = f"tam.mml.mfr(x[-(1:2)], facets = x[1], pid = x$person, {formula}, verbose = FALSE)"
    return {"peer": "TAM, marginal ML", "peer_seconds": r.time_r_call("TAM", call, x=wide)}


def compare_with_tam(seed):
    data = MODEL.simulate(seed=seed).data
    row = time_tam(data)
    compile_model(MODEL)
    return [
        {
            "task": task,
            "raterstan_seconds": time_call(MODEL.fit, data, method=method, progress=False)[1],
        }
        | row
        for method, task in {
            "jml": "RS-MFR by JML, 15 raters by 150",
            "mcmc": "RS-MFR posterior, 15 raters by 150",
        }.items()
    ]


def compare_double_marking_with_tam(seed):
    """Return the median time of 5 fits, with standard errors and persons' measures."""
    data, _ = Exam(person_count=2000, rater_count=40, item_count=4).simulate(seed)
    seconds = median(time_call(MODEL.fit, data)[1] for _ in range(5))
    return [
        {"task": "RS-MFR by MML, 2 of 40 raters by 2,000", "raterstan_seconds": seconds}
        | time_tam(data)
    ]
