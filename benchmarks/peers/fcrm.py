"""2P-FCRM-L with the paper's priors: 500 persons, 5 raters and 10 triplets."""

from functools import cache

import numpy as np
import pandas as pd

import raterstan as rs
from peers.samplers import SamplerComparison, get_last_draw, time_mcmc_fit


def define_numpyro_model(data):
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist

    trait_count, item_count = data["D"], data["I"]
    factor = numpyro.sample("correlation_factor", dist.LKJCholesky(trait_count))
    numpyro.deterministic("correlation", factor @ factor.T)
    population = dist.MultivariateNormal(jnp.zeros(trait_count), scale_tril=factor)
    trait = numpyro.sample("trait", population.expand([data["N"]]))
    location = numpyro.sample("location", dist.Normal(0, 2).expand([item_count]))
    discrimination = numpyro.sample("discrimination", dist.LogNormal().expand([item_count]))
    latitude = numpyro.sample("latitude", dist.LogNormal().expand([trait_count]))
    leniency = numpyro.sample("leniency", dist.ZeroSumNormal(1.0, (data["K"],)))

    item, person, rater = data["item"] - 1, data["person"][:, None] - 1, data["rater"][:, None] - 1
    dimension, alpha = data["item_trait"][item] - 1, discrimination[item]
    accept = 2 * jnp.cosh(alpha * latitude[dimension] * jnp.exp(leniency[rater])) - 1
    odds = accept / (2 * jnp.cosh(alpha * (trait[person, dimension] - location[item])) - 1)
    picks = odds[:, 0] / odds.sum(axis=1) * odds[:, 1] / odds[:, 1:].sum(axis=1)
    numpyro.factor("rankings", jnp.log(picks).sum())


@cache
def build_comparison(seed):
    model = rs.FCRM(priors="paper")
    simulation = model.simulate(seed=seed)
    fit, cpu_seconds = time_mcmc_fit(model, simulation, seed)
    rows = simulation.data.sort_values(["person", "rater", "block", "rank"])
    codes = {
        name: pd.factorize(rows[name], sort=True)[0] + 1 for name in ["person", "rater", "item"]
    }
    data = dict(zip("NKI", (int(x.max()) for x in codes.values()), strict=True)) | {
        "D": 3,
        "R": len(rows) // 3,
        "item_trait": fit.state.data.statements.trait + 1,
        "person": codes["person"][::3],
        "rater": codes["rater"][::3],
        "item": codes["item"].reshape(-1, 3),
    }
    draw = get_last_draw(fit)
    shared = {name: draw[name] for name in ["trait", "location", "discrimination", "latitude"]}
    start = shared | {
        "leniency": draw["leniency"] - draw["leniency"].mean(),
        "correlation_factor": (factor := np.linalg.cholesky(draw["correlation"])),
    }
    partial_correlation = factor[2, 1] / np.sqrt(1 - factor[2, 0] ** 2)
    jags_start = {
        "u12": (factor[1, 0] + 1) / 2,
        "u13": (factor[2, 0] + 1) / 2,
        "p23": partial_correlation,
    }
    jags_start["free_leniency"] = draw["leniency"][:-1]
    jags_inputs = {"one": np.ones(data["R"], int), "start": shared | jags_start}
    structural_names = ["location", "discrimination", "latitude", "leniency", "correlation"]
    return SamplerComparison(
        fit, cpu_seconds, data, start, jags_inputs, structural_names, define_numpyro_model
    )
