"""The Stan and NumPy densities against the paper's equations, on small unbalanced designs."""

import numpy as np
import pandas as pd
import pytest
from cmdstanpy import CmdStanModel
from scipy import stats

import raterstan as rs
from raterstan.backend.chains import AdaptationState, ChainRunner
from raterstan.backend.compiler import compile_program
from raterstan.families.rim.data.model_data import index_responses
from raterstan.families.rim.estimators.mcmc import RIMProgram
from raterstan.families.rim.likelihood import RIMLikelihood
from textbook import rim as textbook


def make_pairs(trait_count):
    """Return between-trait and within-trait pairs, in both orders, both dense and sparse."""
    rng = np.random.default_rng(trait_count)
    key = pd.Series({f"s{s}": f"d{s % trait_count}" for s in range(6)})
    dense = [(f"p{n}", f"s{s}", f"s{(s + 1) % 6}") for n in range(8) for s in range(6)]
    sparse = [("p0", "s0", "s3"), ("p1", "s4", "s2"), ("p2", "s1", "s0")]
    data = pd.DataFrame(dense + sparse, columns=["person", "first", "second"]).drop([4, 9, 10])
    return data.assign(chosen=data["first"].where(rng.random(len(data)) < 0.5, data["second"])), key


def make_blocks():
    """Return pairs, complete rankings, most-least responses and most-only responses."""
    rng, rows = np.random.default_rng(1), []
    key = pd.Series({f"s{s}": f"d{s % 3}" for s in range(6)})
    for person in range(4):
        for size, observed_ranks in [(2, [1, 2]), (3, [1, 2, 3]), (4, [1, 4]), (5, [1])]:
            for item, rank in zip(key.index[-size:], rng.permutation(size) + 1, strict=True):
                rows.append((f"p{person}", size, item, rank if rank in observed_ranks else np.nan))
    rows += [("p0", 9, "s0", 1), ("p0", 9, "s5", 2)]
    return pd.DataFrame(rows, columns=["person", "block", "item", "rank"]), key


def build_program(model, table, key):
    key_table = key.rename_axis("statement").reset_index(name="trait")
    return RIMProgram(index_responses(model, table, key_table))


CASES = {
    "pairs": (rs.RIM(), *make_pairs(3)),
    "two traits": (rs.RIM(), *make_pairs(2)),
    "one trait": (rs.RIM(), *make_pairs(1)),
    "paper priors": (rs.RIM("paper"), *make_pairs(3)),
    "blocks": (rs.RIM(), *make_blocks()),
}


class DensityCase:
    def __init__(self, model, table, key, toolchain, directory):
        self.model, self.table, self.key = model, table, key
        self.program = build_program(model, table, key)
        self.data, self.stan_data = self.program.data, self.program.build_stan_data()
        executable = compile_program(model.stan_code(), model.name, toolchain)
        self.stan_model = CmdStanModel(exe_file=executable)
        names = list(self.draw_point(0))
        self.runner = ChainRunner(executable, directory, names, self.data.parameters, 1)
        self.runner.write_data(self.stan_data)

    def draw_point(self, seed):
        rng = np.random.default_rng(seed)
        (point,) = self.program.initialize_chains(1, rng, None).initial_values
        point["factor_diagonal"] *= rng.lognormal(0, 0.5, len(point["factor_diagonal"]))
        return point | {"factor_below": rng.normal(0, 0.5, len(point["factor_below"]))}

    def transform_points(self, points):
        """Return the model's parameters at `points`, by a transition of negligible step size."""
        rng, adaptation = np.random.default_rng(0), AdaptationState(1e-14)
        return self.runner.sample_chains(
            points, adaptation, rng, lambda count: None, max_depth=1
        ).final_states

    def compute_log_likelihood(self, state):
        parameters = self.data.parameters
        values = {
            name: x.label_values(state[name]) for name, x in parameters.items() if name in state
        }
        if "first" in self.table:
            return textbook.compute_pair_log_likelihood(self.table, self.key, values)
        return textbook.compute_block_log_likelihood(self.table, self.key, values)

    def compute_log_prior(self, state):
        """Return the density over all traits but the last, as in the paper."""
        has_paper_priors = self.model == rs.RIM("paper")
        total = stats.norm.logpdf(state["utility"], 0, 1 if has_paper_priors else 2).sum()
        if "trait" not in state:
            return total
        mean, covariance = state["trait_mean"], state["covariance"]
        rank = len(mean) - 1
        total += stats.multivariate_normal.logpdf(
            state["trait"][:, :-1], mean[:-1], covariance[:-1, :-1]
        ).sum()
        if has_paper_priors:
            total += stats.invwishart.logpdf(covariance[:-1, :-1], rank, np.eye(rank))
            return total + stats.norm.logpdf(mean[:-1]).sum()
        # The density is uniform over the matrices with this `sd`; the last term is their volume.
        sd = np.sqrt(np.diag(covariance).mean())
        total += stats.lognorm.logpdf(sd, 1) - (rank * (rank + 1) - 1) * np.log(sd)
        return total + stats.norm.logpdf(mean, 0, 2).sum()

    def extract_free_parameters(self, state):
        last_statements = self.key.drop_duplicates(keep="last").index
        parts = [state["utility"][~self.data.statement_labels.isin(last_statements)]]
        if "trait" in state:
            lower = np.tril_indices(len(state["trait_mean"]) - 1)
            parts += [state["trait"][:, :-1], state["trait_mean"][:-1], state["covariance"][lower]]
        return np.concatenate([part.ravel() for part in parts])

    def compute_log_jacobian(self, point, step=1e-4):
        points = [
            point | {name: x + offset * unit.reshape(x.shape)}
            for name, x in point.items()
            for unit in np.eye(x.size)
            for offset in [step, -step]
        ]
        values = np.array([self.extract_free_parameters(x) for x in self.transform_points(points)])
        return np.linalg.slogdet((values[::2] - values[1::2]) / (2 * step))[1]


@pytest.mark.parametrize("name", CASES)
def test_stan_and_numpy_densities_match_paper(name, cmdstan_toolchain, tmp_path):
    case, differences = DensityCase(*CASES[name], cmdstan_toolchain, tmp_path), []
    for point in map(case.draw_point, range(3)):
        (state,) = case.transform_points([point])
        expected = case.compute_log_likelihood(state)
        actual = RIMLikelihood(case.data).compute_pointwise(state).sum()
        assert actual == pytest.approx(expected, abs=1e-8)
        nonempty = {name: x for name, x in point.items() if x.size}
        output = case.stan_model.log_prob(nonempty, case.stan_data, jacobian=False, sig_figs=17)
        expected += case.compute_log_prior(state) + case.compute_log_jacobian(point)
        differences.append(output["lp__"][0] - expected)
    assert np.ptp(differences) < 1e-5


def test_pairs_case_covers_dense_and_sparse_paths():
    stan_data = build_program(*CASES["pairs"]).build_stan_data()
    assert (stan_data["P"], stan_data["E"]) == (6, 4)
