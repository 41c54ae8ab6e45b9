from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from raterstan.core.results import add_wald_intervals
from raterstan.families.common.summaries import describe_extremes, describe_reliability


def describe_raters(estimates, sd, *arguments):
    index = pd.Index(["a", "b", "c"], name="rater")
    table = add_wald_intervals(pd.DataFrame({"estimate": estimates, "sd": sd}, index))
    state = SimpleNamespace(summarize_parameter=lambda name: table)
    return describe_extremes(state, "mean_severity", "most severe", "most lenient", *arguments)


def test_extremes_are_named_and_intervals_are_counted():
    assert describe_raters([-1.234, 0.05, 0.5678], 0.1) == (
        "The most severe rater is c (mean severity = 0.57), and the most lenient is a (-1.23). "
        "The 95% interval excludes 0 for 2 of 3 raters."
    )


@pytest.mark.parametrize(
    ("estimates", "sd", "maximum", "minimum"),
    [
        ([-0.001, 0, 1234.5], 10, "1234.50", "0.00"),
        ([0.01234, 0.02, 0.03456], 0.0008, "0.0346", "0.0123"),
        ([0.001234, 0.002, 0.003456], np.nan, "0.0035", "0.0012"),
    ],
)
def test_decimals_follow_precision_of_estimates(estimates, sd, maximum, minimum):
    sentence = describe_raters(estimates, sd, None)
    assert sentence.endswith(f"= {maximum}), and the most lenient is a ({minimum}).")


@pytest.mark.parametrize(
    ("values", "phrase"),
    [
        ([0.801, 0.804], "scores is 0.80."),
        ([0.696, 0.9], "ranges from 0.70 to 0.90."),
        ([0.6, 0.9], "for x; individual scores on this trait should be interpreted with caution."),
        (
            [0.6, 0.5],
            "for x, y; individual scores on these traits should be interpreted with caution.",
        ),
    ],
)
def test_reliability_sentence_gives_range_and_low_traits(values, phrase):
    assert describe_reliability(pd.Series(values, ["x", "y"])).endswith(phrase)
