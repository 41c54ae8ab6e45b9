"""The posterior density with the persons integrated out, fast enough to maximize many times.

All persons share one set of quasi-random nodes. A ranking is a series of picks, so a person's log
likelihood at every node is one matrix product: their `PickCounts` times a table of the log odds of
the statements and choice sets. Leniency is treated as fixed.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads optimize and stats on first use; they take half a second
from scipy import special

from raterstan.core.priors import Prior
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators.marginal_terms import DominanceTerms, IdealPointTerms
from raterstan.families.fcrm.estimators.pick_counts import PickCounts
from raterstan.utils.arrays import FloatArray, ParameterValues

POSITIVE_PARAMETERS = {"discrimination", "latitude"}  # optimized on the log scale
CENTERED_PARAMETERS = {"leniency", "task_difficulty"}
MAX_TABLE_SIZE = 2**24  # nodes times (persons + choice sets), which bounds the memory


@dataclass(frozen=True)
class LocalMode:
    """A local maximum. In `point`, theta = trait_factor @ node replaces the correlations."""

    point: ParameterValues
    log_density: float
    search_count: int = 1  # the searches that reached it


class MarginalPosterior:
    def __init__(
        self, data: FCRMData, picks: PickCounts, max_node_count: int, rng: np.random.Generator
    ) -> None:
        self.indices, self.picks, priors = data.indices, picks, data.spec.priors
        # A factor row's norm is the trait's SD. Where that is fixed at 1, its prior is arbitrary.
        self.priors = {**priors, "trait_factor": priors.get("trait_sd", Prior("lognormal", (0, 1)))}
        self.distance_trait = data.statements.trait[picks.distance_item]
        node_count = min(max_node_count, max(64, MAX_TABLE_SIZE / sum(picks.person_counts.shape)))
        sobol = scipy.stats.qmc.Sobol(data.sizes["traits"], rng=rng)
        uniform = sobol.random_base2(int(np.log2(node_count)))
        self.nodes = special.ndtri(uniform.clip(1e-6, 1 - 1e-6)).T

    def find_local_mode(self, point: ParameterValues) -> LocalMode:
        """Run L-BFGS from `point`."""
        offsets = np.cumsum([value.size for value in point.values()])[:-1]

        def unpack_vector(vector: FloatArray) -> ParameterValues:
            parts = zip(point, np.split(vector, offsets), strict=True)
            return {
                name: _constrain_values(name, x).reshape(point[name].shape) for name, x in parts
            }

        def compute_objective(vector: FloatArray) -> tuple[float, FloatArray]:
            log_density, gradient = self.compute_log_density_and_gradient(unpack_vector(vector))
            return -log_density, -np.concatenate([gradient[name].ravel() for name in point])

        tolerance = 0.01 / abs(self.compute_log_density(point))
        result = scipy.optimize.minimize(
            compute_objective,
            np.concatenate([value.ravel() for value in _unconstrain_point(point).values()]),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 300, "maxcor": 20, "ftol": tolerance},
        )
        return LocalMode(unpack_vector(result.x), -float(result.fun))

    def compute_log_density(self, point: ParameterValues) -> float:
        return _ForwardPass(self, point).log_likelihood + self.compute_log_prior(point)[0]

    def compute_log_density_and_gradient(
        self, point: ParameterValues
    ) -> tuple[float, ParameterValues]:
        """The gradient is with respect to the logs of the positive parameters."""
        forward_pass = _ForwardPass(self, point)
        log_prior, gradient = self.compute_log_prior(point)
        for name, term in forward_pass.compute_gradient().items():
            if name in gradient:
                gradient[name] += term - term.mean() if name in CENTERED_PARAMETERS else term
        return forward_pass.log_likelihood + log_prior, gradient

    def compute_node_weights(self, point: ParameterValues) -> tuple[FloatArray, FloatArray]:
        """Return theta by (node, trait), and the posterior weights by (person, node)."""
        forward_pass = _ForwardPass(self, point)
        return forward_pass.theta.T, forward_pass.weights

    def compute_trait_means(self, point: ParameterValues) -> FloatArray:
        theta, weights = self.compute_node_weights(point)
        return weights @ theta

    def compute_log_prior(self, point: ParameterValues) -> tuple[float, ParameterValues]:
        """Return the log prior density, up to a constant, and its gradient."""
        factor = point["trait_factor"]
        row_norm = np.linalg.norm(factor, axis=1)
        unconstrained = _unconstrain_point(point) | {"trait_factor": np.log(row_norm)}
        log_prior, gradient = 0.0, {}
        for name, value in unconstrained.items():
            mean, sd = self.priors[name].arguments
            log_prior -= 0.5 * float(np.sum(((value - mean) / sd) ** 2))
            gradient[name] = (mean - value) / sd**2
        gradient["trait_factor"] = (gradient["trait_factor"] / row_norm**2)[:, None] * factor
        return log_prior, gradient


def get_trait_factor(point: ParameterValues) -> FloatArray:
    """Return the factor of theta's covariance. With free slopes, every trait has SD 1."""
    row_norm: FloatArray = np.linalg.norm(point["trait_factor"], axis=1, keepdims=True)
    return point["trait_factor"] / (row_norm if _has_slopes(point) else 1)


def _has_slopes(point: ParameterValues) -> bool:
    return "discrimination" in point or "loading" in point


def _unconstrain_point(point: ParameterValues) -> ParameterValues:
    return {name: np.log(x) if name in POSITIVE_PARAMETERS else x for name, x in point.items()}


def _constrain_values(name: str, values: FloatArray) -> FloatArray:
    if name in POSITIVE_PARAMETERS:
        return np.exp(values.clip(-10, 10))
    return values - values.mean() if name in CENTERED_PARAMETERS else values


class _ForwardPass:
    """The log likelihood at one point, with the intermediate arrays of its gradient. These are
    single precision, with one column per node."""

    def __init__(self, posterior: MarginalPosterior, point: ParameterValues) -> None:
        self.posterior, self.point, picks = posterior, point, posterior.picks
        self.theta = get_trait_factor(point) @ posterior.nodes
        difficulty = point.get("task_difficulty", np.zeros(1))[picks.distance_task, None]
        adjusted_theta = self.theta[posterior.distance_trait] - difficulty
        self.terms = (
            DominanceTerms(picks, point, adjusted_theta)
            if "loading" in point
            else IdealPointTerms(posterior.indices, picks, point, adjusted_theta)
        )
        option_term, distance_term = self.terms.option_term, self.terms.distance_term
        log_odds = option_term[:, None].astype(np.float32) + distance_term[picks.option_distance]
        self.odds = np.exp(log_odds)
        self.set_odds = picks.set_membership @ self.odds
        log_weights = picks.person_counts @ np.vstack([distance_term, -np.log(self.set_odds)])
        maximum = log_weights.max(axis=1, keepdims=True)
        log_weights -= maximum
        # The lower bound prevents subnormal numbers, which are very slow.
        self.weights = np.exp(np.maximum(log_weights, -40, out=log_weights), out=log_weights)
        weight_sums = self.weights.sum(axis=1, keepdims=True)
        self.weights /= weight_sums
        person_terms = maximum.astype(float) + np.log(weight_sums / self.weights.shape[1])
        self.log_likelihood = float(person_terms.sum() + picks.option_counts @ option_term)

    def compute_gradient(self) -> ParameterValues:
        posterior, picks, factor = self.posterior, self.posterior.picks, self.point["trait_factor"]
        counts = picks.person_counts.T @ self.weights
        distance_counts, set_counts = np.split(counts, [len(picks.distance_item)])
        expected_counts = self.odds * (picks.set_membership.T @ (set_counts / self.set_odds))
        gradient, theta_gradient = self.terms.backpropagate(
            picks.option_counts - expected_counts.sum(axis=1),
            distance_counts - picks.distance_membership @ expected_counts,
        )
        factor_gradient = np.zeros_like(factor)
        np.add.at(factor_gradient, posterior.distance_trait, theta_gradient @ posterior.nodes.T)
        if _has_slopes(self.point):
            unit_rows = get_trait_factor(self.point)
            factor_gradient -= unit_rows * (factor_gradient * unit_rows).sum(axis=1, keepdims=True)
            factor_gradient /= np.linalg.norm(factor, axis=1, keepdims=True)
        return gradient | {
            "task_difficulty": -np.bincount(picks.distance_task, theta_gradient.sum(axis=1)),
            # The integral is invariant to a rotation of the nodes, so the factor stays triangular.
            "trait_factor": np.tril(factor_gradient),
        }
