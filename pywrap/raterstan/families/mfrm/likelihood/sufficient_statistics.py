"""The Rasch likelihood as an exponential family in the structural parameters.

The structural parameters are a point without its persons: the other facets' measures, then the
thresholds. A rating with step x has the statistics (x, x >= 1, x >= 2, ...), one per category. Its
log odds decrease by the first for each logit of its elements' measures, and by the others for each
logit of the thresholds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.utils.arrays import FloatArray, build_count_matrix


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    design: RatingDesign

    @property
    def parameter_count(self) -> int:
        return self.design.size - self.design.person_count

    @cached_property
    def values(self) -> FloatArray:
        """The (statistic, step) matrix of each statistic's value."""
        steps = np.arange(len(self.design.has_category), dtype=float)
        return np.vstack([steps, steps >= steps[1:, np.newaxis]])

    @cached_property
    def coefficients(self) -> csr_array[Any]:
        """The (cell and statistic, parameter) matrix: 1 where the two are multiplied."""
        design = self.design
        step_count, cell_count = len(design.has_category), len(design.cell_scale)
        has_threshold = design.has_category[1:].T
        index = design.element_count + has_threshold.cumsum().reshape(has_threshold.shape) - 1
        cell, threshold = np.nonzero(has_threshold[design.cell_scale])
        rows = [np.arange(cell_count) * step_count] * len(design.cell_codes)
        rows.append(cell * step_count + threshold + 1)
        columns = [*design.cell_codes, index[design.cell_scale[cell], threshold]]
        shape = cell_count * step_count, self.parameter_count
        parameter = np.concatenate(columns) - design.person_count
        return build_count_matrix(np.concatenate(rows), parameter, 1, shape)

    def sum_by_parameter(self) -> FloatArray:
        """Return each parameter's observed sufficient statistic."""
        design = self.design
        shape = len(design.cell_scale), len(design.has_category)
        counts = np.bincount(design.cell * shape[1] + design.step, minlength=shape[0] * shape[1])
        return self.coefficients.T @ (counts.reshape(shape) @ self.values.T).ravel()

    def compute_cell_logits(self, parameters: FloatArray) -> FloatArray:
        """Return the (step, cell) log odds against step 0, at ability 0. `parameters` starts with
        the structural parameters."""
        point = np.append(np.zeros(self.design.person_count), parameters[: self.parameter_count])
        return self.design.compute_cell_logits(point)
