"""Data sets and fits that several test modules use."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from stanmodels import VARIANTS

ROOT = Path(__file__).parent.parent
REFERENCE_DATA = ROOT.parent / "shared" / "data"


def list_model_names(family):
    return [name for name, variant in VARIANTS.items() if variant.family == family]


def get_reference_directory(name):
    """Return the directory of a data set that is kept outside the project, or skip the test."""
    if not (REFERENCE_DATA / name).is_dir():
        pytest.skip(f"the reference data set {name} is not beside the project")
    return REFERENCE_DATA / name


def read_reference_ratings(name):
    """Return a data set, and other programs' results for it."""
    directory = get_reference_directory(name)
    results = json.loads((directory / "reference.json").read_text())["references"]
    return rs.read(directory / "ratings.csv"), results


def read_reference_truth(name):
    truth = json.loads((get_reference_directory(name) / "truth.json").read_text())
    trait = pd.DataFrame.from_dict(truth.pop("trait"), orient="index").stack()
    return {"trait": trait} | {parameter: pd.Series(x) for parameter, x in truth.items()}


def simulate_unbalanced_rankings(model, seed=0, persons=10):
    """Simulate blocks of 2 to 6 that reuse statements, with rankings missing or partial."""
    data, truth = model.simulate(
        seed=seed,
        persons=persons,
        raters=3,
        raters_per_person=2,
        tasks=2 if model.tasks else None,
        blocks=5,
        block_size=[2, 3, 4, 5, 6],
        statements_per_trait=4,
    )
    rng = np.random.default_rng(seed)
    ranking = data.groupby([key for key in ["person", "rater", "task", "block"] if key in data])
    number, size = ranking.ngroup().to_numpy(), ranking["rank"].transform("size")
    ends = np.array([(6, 0), (1, 0), (1, 1), (2, 0), (0, 1), (2, 1), (1, 2)])
    top, bottom = ends[rng.integers(len(ends), size=ranking.ngroups)][number].T
    data["rank"] = data["rank"].where((data["rank"] <= top) | (data["rank"] > size - bottom))
    return data[rng.random(ranking.ngroups)[number] > 0.1], truth


def get_error_message(data, model=None, **options):
    """Return the message of the DataError that fitting `data` raises."""
    with pytest.raises(rs.DataError) as caught:
        (model or rs.FCRM()).fit(data, **options)
    return str(caught.value)


def fit_by_jml(model, data, **options):
    return model.fit(data, method="jml", **options)


def get_estimates(fit):
    """Return every parameter's estimates, in the form of a simulation's truth."""
    return {name: fit.estimates(name, mixing=False)["estimate"] for name in fit.parameters()}


def simulate_ratings(model=None, seed=0, **design):
    """Simulate a small data set. Its measures are close together, so extreme scores are rare."""
    design = {"persons": 30, "raters": 4, "items": 3, "categories": 4} | design
    sizes = {"ability": "persons", "severity": "raters", "difficulty": "items"}
    rng = np.random.default_rng(seed)
    values = {name: rng.uniform(-0.5, 0.5, design[size]) for name, size in sizes.items()}
    values |= design.pop("values", {})
    return (model or rs.MFRM()).simulate(seed=seed, values=values, **design).data


# For every family and method: the model, the method and a small simulation design
CASES = {
    "fcrm": ("2P-FCRM-L", "mcmc", {"persons": 60, "raters": 2, "blocks": 6, "keyed": True}),
    "dominance": ("2PL-RANK", "mcmc", {"persons": 60, "blocks": 12, "keyed": True}),
    "cdm": ("facets-DINA", "mcmc", {"persons": 60, "raters": 3}),
    "rim": ("RIM", "mcmc", {"persons": 60, "statements_per_trait": 3}),
    "mfrm-mml": ("PC-MFR", "mml", {"persons": 60, "raters": 3, "items": 3, "raters_per_person": 2}),
    "mfrm-jml": ("PC-MFR", "jml", {"persons": 60, "raters": 3, "items": 3}),
    "mfrm-mcmc": ("GRS-MFR", "mcmc", {"persons": 60, "raters": 3, "items": 3}),
    "cct-regularized": ("CCT-IEMultip+x", "regularized", {"persons": 60, "raters": 8}),
    "cct-ml": ("CCT-Basic+", "ml", {"persons": 60, "raters": 8}),
    "cct-mcmc": ("CCT-IEAdditive+", "mcmc", {"persons": 60, "raters": 8}),
}
AMBIGUOUS_LABELS = {
    "p01": "007",
    "p02": "7",
    "p03": "NA",
    "p04": "Müller",
    "p05": "=1+1",
    "p06": "<b>",
}


@cache
def make_small_dataset(case):
    """Return the model, its simulated data with ambiguous labels, and the options of its fit."""
    name, method, design = CASES[case]
    simulated = rs.model(name).simulate(seed=1, **design)
    labels = AMBIGUOUS_LABELS | {"r1": "<i>$x_1$", "r2": "{=2+2}"}
    return rs.model(name), simulated.data.replace(labels), simulated.options | {"method": method}


@cache
def fit_small_dataset(case):
    model, data, options = make_small_dataset(case)
    with warnings.catch_warnings(action="ignore", category=rs.ConvergenceWarning):
        return model.fit(data.assign(email="private"), seed=1, progress=False, **options)


def get_person_parameter(fit):
    names = ["trait", "mastery", "ability", "consensus"]
    return next(name for name in names if name in get_estimates(fit))
