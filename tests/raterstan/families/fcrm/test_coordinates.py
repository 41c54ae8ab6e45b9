"""The reparameterized programs have the posterior of plain.stan, a direct implementation.

The sample is small, because the Jacobians then have their largest effect.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanModel

import raterstan as rs
from raterstan.backend.compiler import compile_program
from raterstan.backend.toolchain import get_toolchain
from raterstan.families.fcrm.estimators import initialization

PRIORS = {"location": "normal(0, 1)", "loading": "normal(0, 1)", "correlation": "lkj(4)"}
DRAW_COUNT = 2500


def compute_invariants(get_draws, model):
    """Return statistics that are invariant to reflections, as (chain, draw, statistic)."""
    trait = get_draws("trait")
    parts = [
        np.log(trait.std(axis=2)),
        np.abs(trait.mean(axis=2)),
        np.abs(trait[:, :, 0]),
        np.abs(get_draws("correlation")[..., 0, 1:]),
    ]
    if model.is_dominance:
        intercepts = get_draws("intercept").reshape(*trait.shape[:2], 3, 2)
        parts += [np.abs(get_draws("loading")), *np.moveaxis(np.diff(intercepts, axis=2), 3, 0)]
    else:
        scale = get_draws("discrimination" if model.discrimination else "trait_sd")
        parts += [np.abs(get_draws("location")), np.log(scale), np.log(get_draws("latitude"))]
        parts.append(get_draws("leniency"))
    return np.concatenate(parts, axis=-1).astype(float)


@cache
def sample_reference_program(name):
    """Return the model, its simulated rankings, and the invariants under plain.stan."""
    priors = {key: prior for key, prior in PRIORS.items() if key in rs.model(name).priors}
    model = rs.model(name, priors=priors)
    table = model.simulate(persons=10, raters=2, blocks=2, seed=1).data
    rows = table.sort_values(["person", "rater", "block", "rank"])
    codes = {role: rows[role].factorize(sort=True)[0] + 1 for role in rows}
    stan_data = {
        **{"N": 10, "D": 3, "I": 6, "K": 2, "R": 40, "slopes": int(bool(model.discrimination))},
        "dominance": int(model.is_dominance),
        "item_trait": [1, 1, 2, 2, 3, 3],
        "person": codes["person"][::3],
        "rater": codes["rater"][::3],
        "item": codes["item"].reshape(-1, 3),
    }
    code = Path(__file__).with_name("plain.stan").read_text()
    executable = compile_program(code, "the reference program", get_toolchain())
    result = CmdStanModel(exe_file=executable).sample(
        stan_data, seed=1, inits=0.5, iter_warmup=500, iter_sampling=DRAW_COUNT, show_progress=False
    )

    def get_draws(parameter):
        draws = result.stan_variable(parameter)
        return draws.reshape(4, DRAW_COUNT, *draws.shape[1:])

    return model, table, compute_invariants(get_draws, model)


@pytest.mark.parametrize(
    "name, is_static",
    [("2P-FCRM-L", False), ("1P-FCRM-L", False), ("2P-FCRM-L", True), ("2PL-RANK", True)],
)
def test_posterior_matches_reference_program(name, is_static, monkeypatch):
    if is_static:
        monkeypatch.setattr(initialization, "MIN_STATIC_DIMENSION", 0)
    model, table, expected = sample_reference_program(name)
    fit = model.fit(table, seed=1, draws=DRAW_COUNT, progress=False)
    assert ("tree_depth" not in fit.to_arviz(log_likelihood=False)["sample_stats"]) == is_static
    actual = compute_invariants(fit.draws, model)
    mcse = np.hypot(*(array_stats.mcse(x, chain_axis=0, draw_axis=1) for x in [actual, expected]))
    assert (mcse < 0.05 * expected.std(axis=(0, 1))).all()  # the power to detect a wrong Jacobian
    assert (np.abs(actual.mean(axis=(0, 1)) - expected.mean(axis=(0, 1))) < 4 * mcse).all()
    np.testing.assert_allclose(actual.std(axis=(0, 1)), expected.std(axis=(0, 1)), rtol=0.1)
