import numpy as np
import pytest
from scipy import stats

import raterstan as rs
from raterstan.core.priors import Prior


def test_paper_preset_gives_the_published_priors():
    priors = rs.model("2P-MF-FCRM-RL", priors="paper").priors
    assert {name: str(prior) for name, prior in priors.items()} == {
        "location": "normal(0, 2)",
        "discrimination": "lognormal(0, 1)",
        "latitude": "lognormal(0, 1)",
        "leniency": "normal(0, 1)",
        "leniency_sd": "precision_gamma(0.01, 0.01)",
        "task_difficulty": "normal(0, 2)",
        "correlation": "lkj(1)",
    }


def test_override_changes_one_prior_and_not_the_program():
    default, wide = rs.FCRM(), rs.FCRM(priors={"location": " Normal(0,3.5) "})
    assert dict(wide.priors) == dict(default.priors) | {"location": Prior("normal", (0, 3.5))}
    assert wide.stan_code() == default.stan_code()


@pytest.mark.parametrize(
    "priors, cause",
    [
        ("flat", "'default', 'paper'"),
        ({"leniency_sd": "half_normal(1)"}, "'location', .* got 'leniency_sd'"),
        ({"location": "normal(1, 2)"}, "must have mean 0"),
        ({"location": "normal(0, 0)"}, "sd cannot be 0"),
        ({"location": "normal(0, inf)"}, "sd cannot be inf"),
        ({"location": "normal(2)"}, r"normal\(mean, sd\)"),
        ({"location": "normal(0, 1); target += 1"}, "Cannot read"),
        ({"latitude": "normal(0, 1)"}, "latitude must be one of 'lognormal'"),
    ],
)
def test_invalid_prior_is_rejected_with_its_cause(priors, cause):
    with pytest.raises(rs.DataError, match=cause):
        rs.FCRM(priors=priors)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("normal(0, 2)", stats.norm(0, 2).cdf),
        ("lognormal(1, 2)", stats.lognorm(2, scale=np.e).cdf),
        ("half_normal(2)", stats.halfnorm(scale=2).cdf),
        ("gamma(2, 3)", stats.gamma(2, scale=1 / 3).cdf),
        ("precision_gamma(2, 3)", lambda x: stats.invgamma(2, scale=3).cdf(x**2)),
        ("lkj(1)", stats.uniform(-1, 2).cdf),
    ],
)
def test_cdf_matches_scipy(text, expected):
    values = np.array([0.2, 0.9])
    np.testing.assert_allclose(Prior.parse(text).cdf(values, size=2), expected(values))
