"""The Rasch ipsative model with the paper's priors: by default 500 persons, 3 traits, 108 pairs."""

from functools import cache

import numpy as np
import pandas as pd

import raterstan as rs
from peers import r
from peers.programs import compile_model
from peers.samplers import SamplerComparison, get_last_draw, time_mcmc_fit
from timing import time_call

TAM_DESIGN = """
A <- array(0, c(ncol(y), 2, ncol(a))); A[, 2, ] <- as.matrix(a)
B <- array(0, c(ncol(y), 2, ncol(b))); B[, 2, ] <- as.matrix(b)
"""


def define_numpyro_model(data):
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist

    free_count = data["D"] - 1
    mean = numpyro.sample("free_mean", dist.Normal().expand([free_count]))
    precision = numpyro.sample("precision", dist.Wishart(free_count, jnp.eye(free_count)))
    covariance = jnp.linalg.inv(precision)
    numpyro.deterministic("covariance", data["extend"] @ covariance @ data["extend"].T)
    persons = dist.MultivariateNormal(mean, covariance).expand([data["N"]])
    trait = numpyro.sample("free_trait", persons) @ data["extend"].T
    prior = dist.ZeroSumNormal(1.0, (data["S"] // data["D"],)).expand([data["D"]])
    utility = numpyro.deterministic("utility", numpyro.sample("by_trait", prior).ravel())

    first, second = (
        trait[data["person"] - 1, data["statement_trait"][side] - 1] + utility[side]
        for side in [data["first"] - 1, data["second"] - 1]
    )
    numpyro.sample("choices", dist.Bernoulli(logits=first - second), obs=data["first_chosen"])


def _build_peer_data(rows, model_data):
    labels, (person_count, trait_count) = (
        model_data.statement_labels,
        model_data.parameters["trait"].shape,
    )
    data = {side: labels.get_indexer(rows[side]) + 1 for side in ["first", "second"]}
    data |= {"N": person_count, "D": trait_count, "S": len(labels), "Y": len(rows)}
    return data | {
        "person": pd.factorize(rows["person"], sort=True)[0] + 1,
        "statement_trait": model_data.statements.trait + 1,
        "first_chosen": (rows["chosen"] == rows["first"]).to_numpy(int),
        "extend": np.vstack([np.eye(trait_count - 1), -np.ones(trait_count - 1)]),  # adds trait D
    }


@cache
def build_comparison(seed, **design):
    model = rs.RIM(priors="paper")
    simulation = model.simulate(seed=seed, **design)
    fit, cpu = time_mcmc_fit(model, simulation, seed)
    data = _build_peer_data(simulation.data, fit.state.data)
    trait, draw = fit.state.data.statements.trait, get_last_draw(fit)
    person_count, trait_count = draw["trait"].shape
    precision = np.linalg.inv(draw["covariance"][:-1, :-1])
    by_trait = draw["utility"].reshape(trait_count, -1)
    shared = {"free_mean": draw["trait_mean"][:-1], "precision": (precision + precision.T) / 2}
    initial_values = shared | {
        "free_trait": draw["trait"][:, :-1],
        "by_trait": by_trait - by_trait.mean(axis=1, keepdims=True),
    }
    theta = np.column_stack([initial_values["free_trait"], np.full(person_count, "NA")])
    jags = {
        "averaging": (trait == np.arange(trait_count)[:, None]) / by_trait.shape[1],
        "identity": np.eye(trait_count - 1),
        "start": shared | {"theta": theta, "free_utility": draw["utility"]},
    }
    compared_names = ["utility", "covariance"]
    return SamplerComparison(
        fit, cpu, data, initial_values, jags, compared_names, define_numpyro_model
    )


def compare_with_tam(seed):
    """Time raterstan and TAM. TAM uses 35 nodes, as its default 21 do not reach the maximum."""
    compile_model(model := rs.RIM())
    simulation = model.simulate(seed=seed)
    fit, seconds = time_call(
        model.fit, simulation.data, seed=seed, progress=False, **simulation.options
    )
    data = _build_peer_data(simulation.data, fit.state.data)
    rows = pd.DataFrame(
        {name: data[name] for name in ["person", "first", "second", "first_chosen"]}
    )
    wide = rows.pivot(index="person", columns=["first", "second"], values="first_chosen")
    first, second = (wide.columns.get_level_values(side) - 1 for side in [0, 1])
    loading, value = data["extend"][data["statement_trait"] - 1], np.eye(data["S"])[:, :-1]
    tables = {
        "y": wide.to_numpy(),
        "a": value[first] - value[second],
        "b": loading[first] - loading[second],
    }
    control = "list(nodes = seq(-5, 5, len = 35), maxiter = 500)"
    call = f"tam.mml(y, A = A, B = B, verbose = FALSE, control = {control})"
    frames = {name: pd.DataFrame(table) for name, table in tables.items()}
    tam_seconds = r.time_r_call("TAM", call, TAM_DESIGN, **frames)
    task = "RIM posterior, 500 persons"
    return [
        {
            "task": task,
            "peer": "TAM, marginal ML",
            "raterstan_seconds": seconds,
            "peer_seconds": tam_seconds,
        }
    ]
