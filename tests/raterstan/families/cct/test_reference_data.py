"""Agreement with independent programs on reference data sets."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_estimates, get_reference_directory

DATASET_NAMES = [
    "cctpack_continuousdata",
    "cctpack_raterdata",
    "irr_anxiety",
    "mammograms",
    "sirt2_totals",
    "skating",
]
REFERENCE_KEYS = {"consensus": "answer", "competence": "competence", "shift": "bias"}


@cache
def read_reference(name):
    """Return a data set, and other programs' results for it."""
    directory = get_reference_directory(f"consensus_{name}")
    results = json.loads((directory / "reference.json").read_text())["references"]
    return rs.read(directory / "consensus.csv"), results


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
@pytest.mark.parametrize("name", DATASET_NAMES)
@pytest.mark.parametrize(("bias", "key"), [(None, "basic"), ("additive", "additive_bias")])
def test_ml_matches_reference_estimates_and_convergence(name, bias, key):
    data, results = read_reference(name)
    fit, reference = rs.CCT(bias=bias).fit(data, method="ml", bound=1e9), results[f"cct_{key}_own"]
    assert fit.converged == (reference["status"] == "converged")
    if fit.converged:
        assert fit.aic().log_likelihood == pytest.approx(reference["loglik"], abs=1e-5)
        for parameter, actual in get_estimates(fit).items():
            expected = pd.Series(reference[REFERENCE_KEYS[parameter]])[actual.index]
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", DATASET_NAMES)
def test_iota_matches_irr_package(name):
    data, results = read_reference(name)
    data = data.dropna()
    is_complete = data.groupby("person")["score"].transform("size") == data["rater"].nunique()
    iota = rs.CCT().fit(data[is_complete]).agreement()["iota"]
    assert iota == pytest.approx(results["iota_irr"]["iota"], abs=1e-7)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cctpack_continuousdata", False), ("cctpack_raterdata", True), ("skating", True)],
)
def test_one_culture_check_gives_expected_outcome(name, expected):
    fit = rs.CCT().fit(read_reference(name)[0])
    assert fit.one_culture is expected
    assert ("FAIL the one-culture check" in str(fit)) is not expected
