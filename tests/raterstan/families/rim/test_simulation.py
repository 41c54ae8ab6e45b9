import numpy as np
import pytest
from scipy.special import expit, softmax

import raterstan as rs

UTILITY = [1.0, 0.0, -1.0]
DESIGN = {"persons": 4000, "traits": 1, "statements_per_trait": 3, "values": {"utility": UTILITY}}


def test_simulated_choices_have_bradley_terry_probabilities():
    data = rs.RIM().simulate(seed=1, **DESIGN).data
    actual = (data["chosen"] == data["first"]).groupby([data["first"], data["second"]]).mean()
    np.testing.assert_allclose(actual, expit([1, 2, 1]), atol=0.025)


def test_simulated_first_ranks_have_luce_probabilities():
    data = rs.RIM().simulate(block_size=3, seed=1, **DESIGN).data
    actual = (data["rank"] == 1).groupby(data["item"]).mean()
    np.testing.assert_allclose(actual, softmax(UTILITY), atol=0.025)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"traits": 0}, "traits must be"),
        ({"statements_per_trait": [2, 2]}, "one per trait"),
        ({"block_size": 3, "linking": "complete"}, "blocks of 3"),
        ({"block_size": 4, "linking": "none"}, "multiple of block_size"),
        ({"values": {"covariance": -1}}, "positive semidefinite"),
    ],
)
def test_invalid_design_raises_error_with_cause(options, phrase):
    with pytest.raises(rs.DataError, match=phrase):
        rs.RIM().simulate(persons=10, **options)
