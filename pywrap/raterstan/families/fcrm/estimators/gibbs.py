"""Gibbs updates that move persons between the modes of their conditional posteriors.

A person far from all of a trait's statements may be on either side of them. Hamiltonian
trajectories rarely cross the low-density region between, and one such person can prevent
convergence.
"""

import numpy as np

from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.likelihood import compute_log_odds, get_trait_sd
from raterstan.utils.arrays import (
    FloatArray,
    IntArray,
    ParameterValues,
    build_indicator_matrix,
    compute_flanking_peaks,
    draw_categories,
)

GRID_STEP = 1 / 3
GRID = GRID_STEP * np.arange(-12, 13)  # in trait SDs
MAX_MODE_GAP = 8.0  # in log density below a person's highest mode
MIN_ANTIMODE_DEPTH = 1.0  # in log density below the lower of two modes
MAX_TABLE_SIZE = 2**19  # entries times grid points that are evaluated at once


class TraitGibbsSampler:
    """Resamples the traits that `is_selected`, a (person, trait) mask, marks.

    A trait is a grid point plus a remainder. Given the remainder, its conditional distribution is
    discrete, so the update is exact for any grid spacing.
    """

    def __init__(self, data: FCRMData, is_selected: IntArray) -> None:
        self.conditionals = [
            _TraitConditional(data, trait, person_mask)
            for trait, person_mask in enumerate(is_selected.T)
            if person_mask.any()
        ]

    def resample_traits(
        self, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[ParameterValues, IntArray]:
        """Update each trait in turn. Return the new point and a (person, trait) bimodality mask."""
        theta = point["trait"].copy()
        point, is_bimodal = point | {"trait": theta}, np.zeros(theta.shape, bool)
        for conditional in self.conditionals:
            cells = conditional.persons, conditional.trait
            sd = get_trait_sd(point)[conditional.trait]
            current = theta[cells] / sd
            grid_point = GRID_STEP * np.round(current / GRID_STEP)
            candidates = sd * ((current - grid_point)[:, None] + GRID)
            log_density = conditional.compute_log_density(point, candidates)
            log_density -= log_density.max(axis=1, keepdims=True)
            is_bimodal[cells] = _detect_bimodality(log_density)
            draws = candidates[np.arange(len(current)), draw_categories(np.exp(log_density), rng)]
            # A move from outside the grid is not reversible, so those persons are not updated.
            is_on_grid = np.abs(grid_point) < GRID[-1] + GRID_STEP / 2
            theta[cells] = np.where(is_on_grid, draws, theta[cells])
        return point, is_bimodal


class _TraitConditional:
    """The full conditional of one trait, for the persons in `person_mask`."""

    def __init__(self, data: FCRMData, trait: int, person_mask: IntArray) -> None:
        self.trait, self.persons, rankings = trait, np.flatnonzero(person_mask), data.rankings
        is_on_trait = data.statements.trait[rankings.entry_item] == trait
        has_trait = np.bincount(rankings.entry_ranking, is_on_trait) > 0
        self.rankings, entry_mask = rankings.select_rankings(
            person_mask[rankings.keys["person"]] & has_trait
        )
        self.indices = data.indices.select_entries(entry_mask) if entry_mask.any() else None
        person_index = np.searchsorted(self.persons, self.rankings.keys["person"])
        self.person_indicator = build_indicator_matrix(person_index, len(self.persons))

    def compute_log_density(self, point: ParameterValues, candidates: FloatArray) -> FloatArray:
        """Return the log density, up to a constant per person, at (person, candidate) values."""
        sd = get_trait_sd(point)
        precision = np.linalg.inv(point["correlation"] * np.outer(sd, sd))[self.trait]
        theta = point["trait"][self.persons]
        mean = theta[:, self.trait] - theta @ precision / precision[self.trait]
        log_density = -precision[self.trait] / 2 * (candidates - mean[:, None]) ** 2
        if self.indices is None:
            return log_density
        values = {name: x[..., None].astype(np.float32) for name, x in point.items()}
        column_count = max(MAX_TABLE_SIZE // len(self.indices.entry_distance), 1)
        for start in range(0, len(GRID), column_count):
            columns = slice(start, start + column_count)
            traits = values["trait"].repeat(len(GRID[columns]), axis=-1)
            traits[self.persons, self.trait] = candidates[:, columns]
            log_odds = compute_log_odds(self.indices, values | {"trait": traits})
            log_likelihood = self.rankings.compute_log_probabilities(log_odds)
            log_density[:, columns] += self.person_indicator @ log_likelihood
        return log_density


def _detect_bimodality(log_density: FloatArray) -> IntArray:
    lower_mode = compute_flanking_peaks(log_density)
    is_antimode = lower_mode - log_density > MIN_ANTIMODE_DEPTH
    return ((lower_mode > -MAX_MODE_GAP) & is_antimode).any(axis=1)
