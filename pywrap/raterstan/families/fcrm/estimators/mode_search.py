"""A multistart search for the posterior's highest mode, since chains do not move between modes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators.marginal_posterior import LocalMode, MarginalPosterior
from raterstan.families.fcrm.estimators.pick_counts import PickCounts
from raterstan.utils.arrays import FloatArray, ParameterValues
from raterstan.utils.concurrency import get_thread_count, map_in_threads
from raterstan.utils.progress import Progress

MIN_SEARCH_COUNT, MAX_SEARCH_COUNT = 6, 24
MIN_REPLICATION_COUNT = 3  # searches that must reach the highest mode before the search stops
MAX_LOG_DENSITY_GAP = 4.0  # a mode within this of the highest competes with it
MAX_REFINEMENT_GAP = 30.0  # the coarse nodes cannot order modes whose log densities are closer
MAX_REFINED_MODE_COUNT = 4
MAX_UNPOOLED_SIZE = 2**22  # choice sets times nodes; above it, refinement also pools the raters
INITIAL_VALUES = {"latitude": 1.0, "discrimination": 1.0, "intercept": 0.0, "task_difficulty": 0.0}


class MultistartSearch:
    """Optimizes many starts on few nodes with the raters pooled, then the best on more nodes."""

    def __init__(self, data: FCRMData, rng: np.random.Generator) -> None:
        self.data, self.rng, self.orientation = data, rng, data.orientation
        rankings = data.rankings
        rater, task = map(rankings.get_entry_codes, ["rater", "task"])
        task = task if data.spec.tasks else np.zeros_like(task)
        picks = PickCounts(rankings, np.zeros_like(rater), task)
        node_count = min(1024, 32 * 2 ** data.sizes["traits"])
        self.coarse_posterior = MarginalPosterior(data, picks, node_count, rng)
        node_count, set_count = min(8 * node_count, 4096), picks.set_membership.shape[0]
        if data.spec.leniency and set_count * data.sizes["raters"] * node_count < MAX_UNPOOLED_SIZE:
            picks = PickCounts(rankings, rater, task)
        self.fine_posterior = MarginalPosterior(data, picks, node_count, rng)

    def find_modes(self, progress: Progress) -> list[LocalMode]:
        """Return the distinct modes that independent searches reach, the highest first."""
        modes: list[LocalMode] = []
        with progress.create_bar("Searching for modes", MIN_SEARCH_COUNT) as bar:
            for count, mode in enumerate(self._generate_modes(), 1):
                modes = self._merge_modes([*modes, mode])
                if count >= MIN_SEARCH_COUNT and modes[0].search_count >= MIN_REPLICATION_COUNT:
                    break
                bar.total = max(MIN_SEARCH_COUNT, count + 1)
                bar.update()
            best = modes[0]
            candidates = [x for x in modes if best.log_density - x.log_density < MAX_REFINEMENT_GAP]
            refined = [self._refine_mode(x, best) for x in candidates[:MAX_REFINED_MODE_COUNT]]
        # The remaining modes keep their gap from the last candidate, on the refined scale.
        shift = min(mode.log_density for mode in refined) - modes[len(refined) - 1].log_density
        remaining = [replace(x, log_density=x.log_density + shift) for x in modes[len(refined) :]]
        return self._merge_modes(refined + remaining)

    def _generate_modes(self) -> Iterator[LocalMode]:
        """Run the first MIN_SEARCH_COUNT searches in parallel, and the others on demand."""
        points = (self._draw_initial_point(index % 2 == 0) for index in range(MAX_SEARCH_COUNT))
        first_points = list(islice(points, MIN_SEARCH_COUNT))
        yield from map_in_threads(self._run_search, first_points, get_thread_count())
        yield from map(self._run_search, points)

    def _draw_initial_point(self, uses_principal_components: bool) -> ParameterValues:
        data = self.data
        values = self.rng.normal(0, 0.3, data.sizes["statements"])
        if uses_principal_components:
            values += _compute_principal_components(data)
        point = {data.signed_parameter: values, "trait_factor": np.eye(data.sizes["traits"])}
        for name, value in INITIAL_VALUES.items():
            if name in data.parameters:
                point[name] = np.full(data.parameters[name].shape, value)
        return point

    def _run_search(self, initial_point: ParameterValues) -> LocalMode:
        """Alternate optimization with reflections of single statements or traits."""
        # A loading changes sign continuously, so only locations need to be reflected.
        items = range(len(initial_point.get("location", [])))
        moves = [partial(_reflect_item, item=item) for item in items]
        if self.orientation.is_tied:
            traits = range(self.data.sizes["traits"])
            moves += [partial(self._reflect_trait, trait=trait) for trait in traits]
        mode = self.coarse_posterior.find_local_mode(initial_point)
        for _ in range(10):
            point, threshold = mode.point, mode.log_density + 0.1
            for move in moves:
                proposal = move(point)
                if (log_density := self.coarse_posterior.compute_log_density(proposal)) > threshold:
                    point, threshold = proposal, log_density
            if point is mode.point:
                break
            mode = self.coarse_posterior.find_local_mode(point)
        return mode

    def _refine_mode(self, mode: LocalMode, reference: LocalMode) -> LocalMode:
        """Optimize on the fine nodes, and orient each trait by the convention where possible."""
        orientation, posterior = self.orientation, self.fine_posterior
        name = self.data.signed_parameter
        # Modes with one orientation share their integration error, and so are comparable.
        signs = orientation.find_matching_reflection(mode.point[name], reference.point[name])
        point = orientation.apply_reflection(mode.point, signs)
        factor = point["trait_factor"]
        point["trait_factor"] = factor * np.where(np.diag(factor) < 0, -1, 1)
        if (rater_count := int(posterior.picks.option_rater.max()) + 1) > 1:
            point["leniency"] = np.zeros(rater_count)
        refined = posterior.find_local_mode(point)
        signs = orientation.find_conventional_reflection(refined.point[name])
        point = orientation.apply_reflection(refined.point, signs)
        # Tasks tie the traits' directions only to the extent that their difficulties differ.
        agreement = orientation.compute_agreement(point[name], orientation.expected_signs)
        for trait in np.flatnonzero(agreement < 0):
            reflected = posterior.find_local_mode(self._reflect_trait(point, int(trait)))
            if reflected.log_density > refined.log_density - MAX_LOG_DENSITY_GAP:
                point = reflected.point
        return LocalMode(point, refined.log_density, mode.search_count)

    def _reflect_trait(self, point: ParameterValues, trait: int) -> ParameterValues:
        signs = np.where(np.arange(len(point["trait_factor"])) == trait, -1.0, 1.0)
        return self.orientation.apply_reflection(point, signs)

    def _merge_modes(self, modes: list[LocalMode]) -> list[LocalMode]:
        """Sort by descending log density, and add the search counts of duplicates."""
        merged: list[LocalMode] = []
        for mode in sorted(modes, key=lambda mode: -mode.log_density):
            for index, higher in enumerate(merged):
                if self._is_same_mode(mode, higher):
                    total = higher.search_count + mode.search_count
                    merged[index] = replace(higher, search_count=total)
                    break
            else:
                merged.append(mode)
        return merged

    def _is_same_mode(self, mode: LocalMode, other: LocalMode) -> bool:
        """Return whether all locations or loadings are similar, up to reflections of traits."""
        values, other_values = (x.point[self.data.signed_parameter] for x in [mode, other])
        orientation = replace(self.orientation, is_tied=False)
        signs = orientation.find_matching_reflection(values, other_values)
        # tanh discounts extreme locations, which are poorly determined.
        difference = np.tanh(values * signs[orientation.item_trait]) - np.tanh(other_values)
        return bool(np.abs(difference).max() < 0.6)


def _reflect_item(point: ParameterValues, item: int) -> ParameterValues:
    location = point["location"].copy()
    location[item] *= -1
    return point | {"location": location}


def _compute_principal_components(data: FCRMData) -> FloatArray:
    """Return, for each trait, the leading eigenvector of its statements' mean-rank correlations.

    Statements on one side of a trait correlate positively, so its signs separate the two sides.
    """
    rankings, item_trait, relative_ranks = data.rankings, data.statements.trait, []
    for form, count in rankings.formats.items():
        ranks = np.linspace(0, 1, form.size).repeat(count).reshape(form.size, count)
        unranked = ranks[form.bottom_count : form.bottom_count + form.unranked_count]
        unranked[:] = unranked.sum(axis=0) / max(form.unranked_count, 1)
        relative_ranks.append(ranks.ravel())
    keys = [rankings.get_entry_codes("person"), rankings.entry_item]
    means = pd.Series(np.concatenate(relative_ranks)).groupby(keys).mean()
    centered = means - means.groupby(level=1).transform("mean")
    person, item = (centered.index.get_level_values(level).to_numpy() for level in (0, 1))
    scores = sparse.csc_array((centered.to_numpy(), (person, item)))
    components = np.zeros(len(item_trait))
    for trait in np.unique(item_trait):
        items = np.flatnonzero(item_trait == trait)
        covariance = (scores[:, items].T @ scores[:, items]).toarray()
        sd = np.sqrt(np.diag(covariance)) + 1e-9
        eigenvector = np.linalg.eigh(covariance / np.outer(sd, sd))[1][:, -1]
        components[items] = eigenvector * np.sqrt(len(items))
    return components
