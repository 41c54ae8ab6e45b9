import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from raterstan.core.diagnostics import assess_convergence, detect_bimodality
from raterstan.core.parameter import Parameter

PARAMETERS = {
    "severity": Parameter((pd.Index(["r1", "r2"], name="rater"),)),
    "ability": Parameter((pd.Index(["p1", "p2"], name="person"),), is_structural=False),
}


def describe_issues(modify=lambda draws: None, draw_count=1000, divergence_count=0):
    samples = np.random.default_rng(1).normal(size=(2, 4, draw_count, 2))
    draws = dict(zip(PARAMETERS, samples, strict=True))
    modify(draws)
    statistics = {"divergent": np.arange(4 * draw_count).reshape(4, -1) < divergence_count}
    return " ".join(assess_convergence(draws, statistics, PARAMETERS).get_issues())


def shift_first_chain(name, draws):
    draws[name][0, :, 1] += 1


def test_mixed_structural_parameters_give_no_issue():
    assert describe_issues() == describe_issues(divergence_count=2) == ""
    assert describe_issues(partial(shift_first_chain, "ability")) == ""


def test_issue_names_the_failed_diagnostic():
    shifted = describe_issues(partial(shift_first_chain, "severity"))
    assert re.search(r"R-hat is 1\.\d+ for severity\[r2\]", shifted)
    assert "bulk ESS" in describe_issues(draw_count=60)
    assert "40 of 4000 transitions diverged" in describe_issues(divergence_count=40)


def test_constant_chains_give_an_issue():
    def make_constant(draws):
        draws["severity"][:] = draws["severity"][:, :1]

    assert "The chains have not mixed" in describe_issues(make_constant)


@pytest.mark.parametrize(
    "separation, share, expected",
    [(0, 0.5, False), (2, 0.5, False), (4, 0.5, True), (8, 0.08, True)],
)
def test_only_separated_mixtures_are_bimodal(separation, share, expected):
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(4, 400, 200)) + separation * (rng.random((4, 400, 200)) < share)
    assert (detect_bimodality(draws) == expected).all()
