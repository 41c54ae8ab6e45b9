"""Does the default fit reach the same mode as chains initialized at the generating values?

    python benchmarks/fcrm_modes.py --first-seed 7000

It simulates 20 data sets of 500 persons over the four designs of the paper's Simulation 1. Two fits
share a mode if, up to reflections, no structural parameter's means differ by a posterior SD.
"""

from functools import partial
from itertools import cycle, product

import numpy as np

import raterstan as rs
from raterstan.core.stan_program import ChainInitialization
from raterstan.families.fcrm.estimators.coordinates import SamplerCoordinates
from raterstan.families.fcrm.estimators.mcmc import FCRMProgram, FCRMSampler
from raterstan.utils.progress import Progress
from replications import run_replications

MODEL = rs.FCRM()


def align_with_truth(orientation, truth, draws):
    return orientation.apply_reflection(draws, orientation.find_nearest_reflection(draws, truth))


def sample_from_truth(data, truth, seed):
    initial_values = SamplerCoordinates.from_identity(data).transform_point(truth)
    align_draws = partial(align_with_truth, data.orientation, truth)

    class Program(FCRMProgram):
        def initialize_chains(self, chain_count, rng, progress):
            return ChainInitialization([initial_values] * chain_count, align_draws)

    class Sampler(FCRMSampler):
        program_class = Program

    sampler = Sampler(draws=100, max_draws=100, cores=1)
    return sampler.estimate_parameters(data, seed, Progress(is_enabled=False))


def run_replication(seed, design):
    block_count, rater_count = design
    simulation = MODEL.simulate(blocks=block_count, raters_per_person=rater_count, seed=seed)
    fit = MODEL.fit(simulation.data, seed=seed, cores=1, progress=False)
    data, posterior = fit.state.data, fit.state.posterior
    truth = data.build_point(simulation.truth)
    draws = align_with_truth(data.orientation, truth, posterior.draws)
    means = {name: values.mean(axis=(0, 1)) for name, values in draws.items()}
    expected = sample_from_truth(data, truth, seed).compute_means()
    max_difference = max(
        (abs(means[name] - expected[name]) / (draws[name].std(axis=(0, 1)) + 1e-9)).max()
        for name in MODEL.priors
    )
    lower, upper = np.quantile(draws["trait"], [0.025, 0.975], axis=(0, 1))
    row = {
        "blocks": block_count,
        "raters": rater_count,
        "same_mode": bool(max_difference < 1),
        "converged": fit.converged,
        "max_difference_in_sds": max_difference,
        "draws": posterior.convergence.draw_count,
        "trait_coverage": np.mean((lower < truth["trait"]) & (truth["trait"] < upper)),
    }
    for name in ["trait", "location", "discrimination", "latitude", "leniency"]:
        row[f"{name}_rmse"] = np.sqrt(np.mean((means[name] - truth[name]) ** 2))
    print(seed, *(f"{name}={value:.3g}" for name, value in row.items()), *fit.doubts, flush=True)
    return row


if __name__ == "__main__":
    rows = run_replications(run_replication, __doc__, cycle(product([5, 10], [2, 5])))
    print(rows.groupby(["blocks", "raters"]).mean().round(3).to_string())
    print(f"Same mode: {rows['same_mode'].sum()} of {len(rows)}")
    print(f"Converged: {rows['converged'].sum()} of {len(rows)}")
    print(f"Converged in a different mode: {(rows['converged'] & ~rows['same_mode']).sum()}")
