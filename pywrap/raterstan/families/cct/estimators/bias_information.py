"""Newton's method for the shifts and scales, with the consensus eliminated.

Alternating regressions of each rater on the consensus reach the same solution, but need thousands
of iterations if the raters are linked only through chains.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg

from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.utils.arrays import FloatArray, ParameterValues, factorize_codes

MAX_DENSE_SIZE = 2000  # the number of shifts and scales, up to which the matrix is factorized
MAX_SCALE_STEP = 0.5
RIDGE = 1e-10  # for directions that the ratings do not identify


class BiasInformation:
    """The information matrix of the bias parameters `names`, at one point.

    A step preserves each parameter's mean, or else the linear combinations whose weights
    `constraints` lists for that parameter.
    """

    def __init__(
        self,
        consensus: ConditionalConsensus,
        names: Sequence[str],
        constraints: Mapping[str, Sequence[FloatArray]] | None = None,
        scale_prior_precision: float = 0,
    ) -> None:
        self._names, self._consensus, self._panel = names, consensus, consensus.panel
        panel, rater_count = self._panel, len(self._panel.raters)
        self._regressors = [consensus.compute_regressor(name) for name in names]
        self._size = rater_count * len(names)
        self.is_exact = self._size <= MAX_DENSE_SIZE
        prior = np.diag([scale_prior_precision if name == "scale" else 0 for name in names])
        self._rater_blocks = self._sum_blocks(consensus.precision) + prior
        self._rater_blocks *= 1 + RIDGE * np.eye(len(names))
        # In this basis each rater's block is the identity, in any units of the scores.
        inverse_roots = np.linalg.inv(np.linalg.cholesky(self._rater_blocks))
        self._basis = self._assemble_blocks(inverse_roots.swapaxes(1, 2))
        sd = np.sqrt(consensus.variance)
        parts: Any = [
            panel.build_matrix(consensus.score_weight * panel.persons.broadcast(regressor * sd))
            for regressor in self._regressors
        ]
        root: Any = sparse.hstack(parts, "csr") if sparse.issparse(parts[0]) else np.hstack(parts)
        self._schur_term: Any  # the information that is lost by eliminating the consensus
        if self.is_exact or _has_few_rater_pairs(panel):
            self._schur_term = self._basis.T @ (root.T @ root) @ self._basis
        else:
            whitened_root = aslinearoperator(root @ self._basis)
            self._schur_term = whitened_root.T @ whitened_root
        weights = ((constraints or {}).get(name, [np.ones(rater_count)]) for name in names)
        rows = (np.reshape(x, (-1, rater_count)) for x in weights)
        self._constraint_basis = np.linalg.qr(self._basis.T @ linalg.block_diag(*rows).T)[0]

    def solve_newton_step(self, gradient: ParameterValues) -> ParameterValues:
        """Return the change in each bias parameter."""
        stacked_gradient = np.concatenate([gradient[name] for name in self._names])
        right_side = self._project(self._basis.T @ stacked_gradient)
        if self.is_exact:
            step = linalg.cho_solve(self._cholesky_factor, right_side, check_finite=False)
        else:
            operator = LinearOperator(
                (self._size, self._size),
                lambda x: (1 + RIDGE) * x - self._project(self._schur_term @ x),
                dtype=float,
            )
            step = cg(operator, right_side, rtol=1e-6)[0]
        return self._split_by_name(self._basis @ self._project(step))

    def update_biases(self, point: ParameterValues, gradient: ParameterValues) -> ParameterValues:
        """Return the biases after a Newton step that changes no scale by over `MAX_SCALE_STEP`."""
        step = self.solve_newton_step(gradient)
        damping = max(1, np.abs(step.get("scale", 0)).max() / MAX_SCALE_STEP)
        return {name: point[name] + change / damping for name, change in step.items()}

    def compute_standard_errors(self) -> ParameterValues:
        return self._split_by_name(np.sqrt(self._covariance.diagonal().clip(min=0)))

    def compute_consensus_variance(self) -> FloatArray:
        """Return the variance that the biases' errors add to each person's consensus."""
        rater_count, total = len(self._panel.raters), np.zeros(len(self._panel.persons))
        for (i, left), (j, right) in product(enumerate(self._regressors), repeat=2):
            block = self._covariance[i * rater_count :, j * rater_count :]
            total += left * right * self._compute_quadratic_forms(block[:rater_count, :rater_count])
        return total / self._consensus.information**2

    def _sum_blocks(self, terms: FloatArray) -> FloatArray:
        """Sum `terms` times each product of regressors by rater, as (rater, bias, bias)."""
        matrix = self._panel.build_matrix(terms)
        return np.transpose([[x * y @ matrix for x in self._regressors] for y in self._regressors])

    def _assemble_blocks(self, blocks: FloatArray) -> Any:
        """Return the sparse matrix that has each rater's block, and zeros between raters."""
        indices = np.arange(self._size).reshape(len(self._names), -1).T
        rows, columns = np.broadcast_arrays(indices[..., None], indices[:, None])
        return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())))

    def _project(self, vectors: FloatArray) -> FloatArray:
        """Project `vectors` on the null space of the constraints."""
        return vectors - self._constraint_basis @ (self._constraint_basis.T @ vectors)

    def _split_by_name(self, vector: FloatArray) -> ParameterValues:
        return dict(zip(self._names, np.split(vector, len(self._names)), strict=True))

    @cached_property
    def _cholesky_factor(self) -> Any:
        schur_term = self._schur_term
        schur_term = schur_term if isinstance(schur_term, np.ndarray) else schur_term.toarray()
        matrix = -self._project(self._project(schur_term).T)
        matrix[np.diag_indices(self._size)] += 1 + RIDGE
        return linalg.cho_factor(matrix, overwrite_a=True, check_finite=False)

    @cached_property
    def _covariance(self) -> Any:
        """Above `MAX_DENSE_SIZE`, each rater's block treats the other raters' biases as known."""
        if not self.is_exact:
            variance = self._panel.persons.broadcast(self._consensus.variance)
            schur_blocks = self._sum_blocks(self._consensus.score_weight**2 * variance)
            inverses = np.linalg.pinv(self._rater_blocks - schur_blocks, hermitian=True)
            return self._assemble_blocks(inverses)
        projector = self._project(np.eye(self._size))
        inverse = linalg.cho_solve(self._cholesky_factor, projector, check_finite=False)
        return self._basis @ (self._basis @ inverse).T

    def _compute_quadratic_forms(self, matrix: Any) -> FloatArray:
        """Return w' `matrix` w for each person's vector w of score weights by rater."""
        panel, weight = self._panel, self._consensus.score_weight
        weight_matrix = panel.build_matrix(weight)
        if sparse.issparse(matrix) or not sparse.issparse(weight_matrix):
            return (weight_matrix @ matrix * weight_matrix).sum(axis=1)
        # The product would be dense, so visit only the pairs of raters that share a person.
        matrix, person, rater = (matrix + matrix.T) / 2, panel.persons.codes, panel.raters.codes
        terms, index = weight**2 * matrix.diagonal()[rater], np.arange(len(panel))
        for lag in range(1, panel.persons.rating_counts.max()):
            index = index[index + lag < len(panel)]
            index = index[person[index] == person[index + lag]]
            entries = matrix[rater[index], rater[index + lag]]
            terms[index] += 2 * weight[index] * weight[index + lag] * entries
        return panel.persons.sum_terms(terms)


def _has_few_rater_pairs(panel: Panel) -> bool:
    """Whether the same pairs of raters recur. Otherwise their information matrix has more entries
    than there are ratings, and is faster to apply than to form."""
    rater, offsets = panel.raters.codes, panel.persons.offsets
    distinct_pairs = factorize_codes(rater[offsets[:-1]], rater[offsets[1:] - 1])[0]
    return 2 * len(distinct_pairs[0]) < len(panel.persons)
