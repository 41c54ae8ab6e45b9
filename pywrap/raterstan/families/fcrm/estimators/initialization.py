"""The chains' initial values and the sampler's settings, from the result of the mode search."""

import math
from functools import partial

import numpy as np
import pandas as pd

from raterstan.core.results import EstimationReport
from raterstan.core.stan_program import ChainInitialization
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators.coordinates import SamplerCoordinates
from raterstan.families.fcrm.estimators.gibbs import TraitGibbsSampler
from raterstan.families.fcrm.estimators.marginal_posterior import LocalMode, get_trait_factor
from raterstan.families.fcrm.estimators.mode_search import MAX_LOG_DENSITY_GAP, MultistartSearch
from raterstan.families.fcrm.estimators.remote_locations import has_remote_locations
from raterstan.families.fcrm.estimators.whitening import fit_coordinates
from raterstan.utils.arrays import FloatArray, ParameterValues, draw_categories
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.progress import Progress

# With fewer person parameters, NUTS is fast, and the posterior is far from normal.
MIN_STATIC_DIMENSION = 600
# With more entries, a fit that mixes poorly because of remote locations would run for an hour.
MIN_EARLY_STOP_ENTRY_COUNT = 50_000


# One thread fixes the order of summation, so a seed gives one result for any core count.
@limit_blas_threads()
def initialize_at_modes(
    data: FCRMData, chain_count: int, rng: np.random.Generator, progress: Progress
) -> ChainInitialization:
    search = MultistartSearch(data, rng)
    modes = search.find_modes(progress)
    best = modes[0]
    # Chains also start at each competing mode, so that R-hat detects any failure to mix.
    competing_modes = [x for x in modes if best.log_density - x.log_density < MAX_LOG_DENSITY_GAP]
    points = [
        _draw_full_point(search, competing_modes[chain % len(competing_modes)].point, rng)
        for chain in range(chain_count)
    ]
    reference = best.point | {"trait": search.fine_posterior.compute_trait_means(best.point)}
    # With many traits the nodes are sparse, so the persons are resampled one trait at a time.
    is_bimodal = np.zeros(data.parameters["trait"].shape, bool)
    full_sampler = TraitGibbsSampler(data, ~is_bimodal)
    for chain in range(chain_count):
        points[chain], is_bimodal_in_chain = full_sampler.resample_traits(points[chain], rng)
        is_bimodal |= is_bimodal_in_chain
    trait_sd = np.linalg.norm(get_trait_factor(best.point), axis=1)
    reliability = (reference["trait"].var(axis=0) / trait_sd**2).clip(max=1)
    coordinates = fit_coordinates(data, points, reliability)
    gibbs_step = partial(_apply_gibbs_step, coordinates, TraitGibbsSampler(data, is_bimodal))
    is_large = len(data.rankings.entry_item) >= MIN_EARLY_STOP_ENTRY_COUNT
    return ChainInitialization(
        initial_values=[coordinates.transform_point(point) for point in points],
        data_overrides=coordinates.build_stan_data(),
        align_draws=partial(data.orientation.align_draws, reference=reference),
        transition=gibbs_step if is_bimodal.any() else None,
        needs_frequent_transitions=bool(is_bimodal.any(axis=1).mean() > 0.1),
        integration_time=_choose_integration_time(data, reliability),
        stops_early=is_large and has_remote_locations(data, best.point | {"trait_sd": trait_sd}),
        report=_build_report(modes, competing_modes),
    )


def _draw_full_point(
    search: MultistartSearch, point: ParameterValues, rng: np.random.Generator
) -> ParameterValues:
    """Complete a marginal mode with persons drawn from their posteriors over the nodes."""
    data = search.data
    theta, weights = search.fine_posterior.compute_node_weights(point)
    trait = theta[draw_categories(weights, rng)]
    correlation = np.atleast_2d(np.corrcoef(theta.T))
    values = point | {
        "trait": trait + rng.normal(0, 0.1, trait.shape),
        "trait_sd": np.linalg.norm(get_trait_factor(point), axis=1),
        "correlation": 0.98 * correlation + 0.02 * np.eye(len(correlation)),  # positive definite
    }
    if data.spec.leniency:
        values.setdefault("leniency", np.zeros(data.sizes["raters"]))
        values["leniency_sd"] = np.full(data.sizes["raters"], 0.5)
        values["pair_leniency"] = values["leniency"][data.pairs.rater]
    return {name: values[name] for name in data.parameters}


def _choose_integration_time(data: FCRMData, reliability: FloatArray) -> float | None:
    """Return the integration time of static HMC, or None where NUTS is more efficient.

    The persons dominate the U-turn criterion of NUTS, whatever length the statements need. The
    slowest direction moves persons and statements jointly, and its SD in the metric is about
    1 / `reliability`. Random leniency has a funnel, which no fixed trajectory length suits.
    """
    dimension = math.prod(data.parameters["trait"].shape)
    if dimension < MIN_STATIC_DIMENSION or data.spec.leniency == "random":
        return None
    return 1.8 / float(reliability.min().clip(0.45, 0.9))


def _apply_gibbs_step(
    coordinates: SamplerCoordinates,
    sampler: TraitGibbsSampler,
    state: ParameterValues,
    rng: np.random.Generator,
) -> ParameterValues:
    point = {name: state[name] for name in coordinates.data.parameters}
    return coordinates.transform_point(sampler.resample_traits(point, rng)[0], state)


def _build_report(modes: list[LocalMode], competing_modes: list[LocalMode]) -> EstimationReport:
    search_counts = [mode.search_count for mode in modes]
    gaps, total = [modes[0].log_density - mode.log_density for mode in modes], sum(search_counts)
    index = pd.RangeIndex(1, len(modes) + 1, name="mode")
    table = pd.DataFrame({"searches": search_counts, "log_density_behind": gaps}, index)
    if len(modes) == 1:
        note = f"All {total} independent searches reached the same mode."
    else:
        suffix = ", so chains were initialized at both" if len(competing_modes) > 1 else ""
        note = (
            f"{search_counts[0]} of {total} independent searches reached the highest mode; the log "
            f"density of the second-highest was {gaps[1]:,.1f} lower{suffix}."
        )
    is_replicated = sum(mode.search_count for mode in competing_modes) > 1
    issue = f"Only 1 of {total} searches reached the highest mode, so it may be a local maximum."
    return EstimationReport([note], [] if is_replicated else [issue], {"modes": table})
