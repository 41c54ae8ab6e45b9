"""The constraints that fix the origin of the measures: anchors, centering and random assignment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from raterstan.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class OriginConstraints:
    """The arrays have one entry per parameter of a point."""

    value: FloatArray  # the anchor, or 0
    is_fixed: IntArray  # whether the parameter is fixed at `value`
    group: IntArray  # a group's mean is fixed at that of its `value`; -1 for none
    anchored_group_count: int  # these groups come first; each other one centers a facet or a scale
    equal_mean_subsets: tuple[IntArray, ...] = ()  # each a partition of the persons

    @property
    def group_count(self) -> int:
        return int(self.group.max()) + 1

    def build_equations(self, is_active: IntArray) -> csr_array[Any]:
        """Return the means, and differences of means, over the active parameters."""
        rows = [_build_mean_matrix(self.group, self.group_count, is_active)]
        if not self.equal_mean_subsets:
            return rows[0]
        for subset in self.equal_mean_subsets:
            padded = np.pad(subset, (0, len(is_active) - len(subset)), constant_values=-1)
            means = _build_mean_matrix(padded, int(subset.max()) + 1, is_active)
            rows.append(csr_array(means[1:] - means[:-1]))
        return csr_array(sparse.vstack(rows))

    def compute_targets(self, is_active: IntArray) -> FloatArray:
        """Return the right-hand sides of the equations."""
        targets: FloatArray = self.build_equations(is_active) @ self.value
        targets[self.group_count :] = 0
        return targets

    def project(self, point: FloatArray, is_active: IntArray, targets: FloatArray) -> FloatArray:
        """Return the point nearest to `point` at which the equations equal `targets`."""
        point = np.where(self.is_fixed, self.value, point)
        equations = self.build_equations(is_active)
        if not (residual := targets - equations @ point).any():
            return point
        return point + lsqr(equations * ~self.is_fixed, residual, atol=1e-14, btol=1e-14)[0]


def _build_mean_matrix(group: IntArray, group_count: int, is_active: IntArray) -> csr_array[Any]:
    member = np.flatnonzero(is_active & (group >= 0))
    weight = 1 / np.bincount(group[member])[group[member]]
    return csr_array((weight, (group[member], member)), (group_count, len(group)))
