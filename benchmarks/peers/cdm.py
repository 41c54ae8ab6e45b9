"""facets-LCDM with the default priors: 500 persons, 10 raters, 10 items and 5 attributes."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

import raterstan as rs
from peers import r
from peers.programs import compile_model
from peers.samplers import SamplerComparison, get_last_draw, time_mcmc_fit
from raterstan.families.cdm.analysis import compute_profile_probabilities
from timing import time_call


def define_numpyro_model(data):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist

    terms = numpyro.sample("terms", dist.Normal(0, data["term_sd"]))
    residual = numpyro.sample("residual", dist.Normal(0, 0.3).expand([data["C"]]))
    log_weight = data["design"] @ terms + residual
    numpyro.deterministic("prevalence", jax.nn.softmax(log_weight) @ data["profile_attributes"])
    intercept = numpyro.sample("intercept", dist.Normal(0, 2.5).expand([data["J"]]))
    severity = numpyro.sample("severity", dist.ZeroSumNormal(2.0, (data["R"],)))
    main = numpyro.sample("main", dist.HalfNormal(3).expand([data["M"]]))
    positive = dist.ImproperUniform(dist.constraints.positive, (), (data["T"],))
    interaction = numpyro.sample("excess", positive) - main[data["parents"] - 1].min(axis=1)
    numpyro.factor("interaction", dist.Normal(0, 3).log_prob(interaction).sum())
    effects = jnp.concatenate([main, interaction])[data["effect_position"] - 1]
    numpyro.deterministic("effects", effects)

    gain = (data["effect_design"] * effects) @ np.eye(data["J"])[data["effect_item"] - 1]
    ratings = dist.Bernoulli(logits=(intercept + gain)[:, None] - severity[:, None]).to_event(2)
    mixture = dist.MixtureSameFamily(dist.Categorical(logits=log_weight), ratings)
    with numpyro.plate("persons", data["N"]):
        numpyro.sample("score", mixture, obs=data["score"])


@cache
def build_comparison(seed):
    model = rs.CDM()
    simulation = model.simulate(seed=seed)
    fit, cpu_seconds = time_mcmc_fit(model, simulation, seed)
    items, profiles, draw = fit.state.data.items, fit.state.data.q.profiles, get_last_draw(fit)
    scores = simulation.data.sort_values(["person", "rater", "item"])["score"].to_numpy(int)
    terms = [term for item_terms in items.terms for term in item_terms]
    interaction_index = np.flatnonzero(items.effect_order == 2)
    # Each effect's position in the vector of all main effects followed by all interactions
    position = np.argsort(items.effect_order, kind="stable").argsort()
    parents = position[np.column_stack([interaction_index - 2, interaction_index - 1])]
    centered = list(profiles.T - 0.5)
    design = np.column_stack([*centered, *(a * b for a, b in combinations(centered, 2))])
    data = dict(zip("NRJCK", [500, 10, 10, *profiles.shape], strict=True)) | {
        "M": len(terms) - len(interaction_index),
        "T": len(interaction_index),
        "B": design.shape[1],
        "score": scores.reshape(500, 10, 10),
        "profile_attributes": profiles,
        "design": design,
        "term_sd": np.where(np.arange(design.shape[1]) < len(centered), 2.0, 1.0),
        "effect_design": np.column_stack([profiles[:, term].all(axis=1) for term in terms]).astype(
            float
        ),
        "effect_item": 1 + np.repeat(range(10), items.effect_count),
        "effect_position": position + 1,
        "parents": parents + 1,
    }
    main, log_weight = draw["effects"][items.effect_order == 1], np.log(draw["share"])
    coefficients = np.linalg.lstsq(design, log_weight)[0]
    initial_values = {
        "terms": coefficients,
        "residual": log_weight - log_weight.mean() - design @ coefficients,
        "intercept": draw["intercept"],
        "severity": draw["severity"] - draw["severity"].mean(),
        "main": main,
        "excess": draw["effects"][interaction_index] + main[parents].min(axis=1),
    }
    names, jags = ["intercept", "effects", "severity", "prevalence"], _build_jags_inputs(fit, draw)
    # The scales differ so much that a shorter warm-up leaves the peers with a poor metric.
    return SamplerComparison(
        fit, cpu_seconds, data, initial_values, jags, names, define_numpyro_model, warmup_count=400
    )


def _build_jags_inputs(fit, draw):
    q, effect_count = fit.state.data.q, fit.state.data.items.effect_count
    initial_values = {
        "profile": 1 + compute_profile_probabilities(fit.state).argmax(axis=1),
        "free_intercept": draw["intercept"],
        "free_severity": draw["severity"],
        "effects": draw["effects"],
    }
    return {
        "concentration": np.ones(len(q.profiles)),
        "item_attribute": [1 + np.flatnonzero(row)[[0, -1]] for row in q.entries],
        "first_effect": 1 + effect_count.cumsum() - effect_count,
        "one_attribute_items": 1 + np.flatnonzero(q.entries.sum(axis=1) == 1),
        "two_attribute_items": 1 + np.flatnonzero(q.entries.sum(axis=1) == 2),
        "start": initial_values,
    }


def compare_with_cdm_package(seed):
    """Time the LCDM against R's CDM package, which has no rater effects."""
    model = rs.CDM(raters=None)
    simulation = model.simulate(seed=seed, persons=3000)
    q = simulation.options["q"]
    compile_model(model)
    seconds = time_call(model.fit, simulation.data, q=q, seed=seed, progress=False)[1]
    responses = pd.DataFrame(simulation.data["score"].to_numpy().reshape(3000, -1))
    call = 'gdina(x, q, linkfct = "logit", reduced.skillspace = FALSE, progress = FALSE)'
    peer_seconds = r.time_r_call("CDM", call, x=responses, q=q.drop(columns="item"))
    task = "LCDM posterior, 3,000 persons"
    return [
        {
            "task": task,
            "peer": "CDM, marginal ML",
            "raterstan_seconds": seconds,
            "peer_seconds": peer_seconds,
        }
    ]
