"""Simulated ratings, with the generating distributions of Guo and Wind (2021)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterstan.core.simulation import (
    Simulation,
    SimulationDesign,
    assign_raters,
    label_parameters,
    make_numbered_labels,
    parse_generating_value,
    validate_simulation_size,
)
from raterstan.data.ratings.table import index_ratings
from raterstan.families.mfrm.data.anchors import Anchors, ThresholdAnchor
from raterstan.families.mfrm.data.parameters import build_parameters
from raterstan.families.mfrm.data.preparation import assign_scales
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.data.scales import MAX_CATEGORY_COUNT
from raterstan.families.mfrm.data.structure import ModelStructure
from raterstan.families.mfrm.likelihood.pointwise import compute_category_logits
from raterstan.families.mfrm.spec import MFRMSpec
from raterstan.utils.arrays import FloatArray, draw_categories, softmax
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice

MAX_SIMULATED_RATING_COUNT = 10_000_000
MISFIT_SLOPE_RANGES = {"weak": (0.4, 0.8), "strong": (0.0, 0.4)}


@dataclass(frozen=True, kw_only=True)
class MFRMSimulationDesign(SimulationDesign[MFRMSpec]):
    """By default, the paper's complete design with 15 raters.

    Parameters
    ----------
    persons : int, default 150
        The number of persons.
    raters : int, default 15
        The number of raters.
    items : int, default 4
        The number of items.
    categories : int, default 5
        The number of score categories. Scores start at 0.
    raters_per_person : int, optional
        By default all raters. 2 on a ring is the paper's incomplete design.
    assignment : {"ring", "shuffled_ring", "random"}, default "ring"
        Whether a person's raters are adjacent on a ring, adjacent on a ring in random order, or
        drawn at random.
    levels : int, default 3
        The number of elements of each further facet, which is crossed with the others.
    misfitting : int, default 0
        The number of raters, from the first, whose slopes are below 1.
    misfit : {"strong", "weak"}, default "strong"
        Whether those slopes are drawn from U(0, 0.4) or from U(0.4, 0.8).
    values : dict, optional
        Generating values to fix, by parameter, such as ``{"severity": [-1, 0, 1]}``.
    """

    persons: int = 150
    raters: int = 15
    items: int = 4
    categories: int = 5
    raters_per_person: int | None = None
    assignment: str = "ring"
    levels: int = 3
    misfitting: int = 0
    misfit: str = "strong"

    def __post_init__(self) -> None:
        self.validate_counts(
            persons=2, raters=1, items=1, categories=2, levels=1, misfitting=0, raters_per_person=1
        )
        validate_choice("assignment", self.assignment, ["ring", "shuffled_ring", "random"])
        validate_choice("misfit", self.misfit, MISFIT_SLOPE_RANGES)
        maximums = dict.fromkeys(["raters_per_person", "misfitting"], self.raters)
        for name, maximum in (maximums | {"categories": MAX_CATEGORY_COUNT}).items():
            if (getattr(self, name) or 0) > maximum:
                raise DataError(f"{name} must be at most {maximum}; got {getattr(self, name)}.")

    def simulate(self, spec: MFRMSpec, rng: np.random.Generator) -> Simulation:
        table = self._build_table(spec, rng)
        ratings = index_ratings(table.assign(score=0), list(table.columns), (), (0, 1))
        labels, element_scale = assign_scales(spec, ratings)
        scales, steps = range(len(labels)), range(1, self.categories)
        # Anchoring every threshold gives each scale all its categories.
        anchors = Anchors(thresholds=[ThresholdAnchor(x, k, 0.0) for x in scales for k in steps])
        structure = ModelStructure(labels, spec.thresholds_by, element_scale, anchors)
        problem = EstimationProblem.from_ratings(ratings, structure)
        has_slopes = spec.slopes or self.misfitting > 0 or "slope" in self.values
        parameters, truth = build_parameters(problem, has_slopes), {}
        for name in self.values:
            validate_choice("A generating value", name, parameters)
        for name, parameter in parameters.items():
            if name == "threshold":
                truth[name] = np.concatenate([_draw_thresholds(len(steps), rng) for _ in scales])
            elif name == "slope":
                truth[name] = self._draw_slopes(spec, parameter.shape[0], rng)
            else:
                measures = rng.standard_normal(parameter.shape)
                truth[name] = measures if name == "ability" else measures - measures.mean()
            if name in self.values:
                minimum = 0 if name == "slope" else -np.inf
                truth[name] = parse_generating_value(name, self.values[name], parameter, minimum)
        probabilities = softmax(compute_category_logits(problem, truth))
        score = np.empty(len(table), int)
        score[ratings.row_position] = draw_categories(probabilities.T, rng)
        return Simulation(table.assign(score=score), label_parameters(truth, parameters))

    def _build_table(self, spec: MFRMSpec, rng: np.random.Generator) -> pd.DataFrame:
        """Return the facets' columns, with one row per rating."""
        panel_size = self.raters_per_person or self.raters
        shape = (self.persons, panel_size, self.items, *[self.levels] * len(spec.facets))
        validate_simulation_size(np.prod(shape, dtype=float), MAX_SIMULATED_RATING_COUNT, "ratings")
        person, position, item, *further_codes = np.indices(shape).reshape(len(shape), -1)
        panels = assign_raters(self.persons, self.raters, panel_size, self.assignment, rng)
        codes = {"person": person, "rater": panels[person, position], "item": item}
        columns = {facet: make_numbered_labels(facet[0], code) for facet, code in codes.items()}
        for facet, code in zip(spec.facets, further_codes, strict=True):
            columns[facet] = make_numbered_labels(facet, code)
        return pd.DataFrame(columns)

    def _draw_slopes(self, spec: MFRMSpec, count: int, rng: np.random.Generator) -> FloatArray:
        if spec.slopes and not self.misfitting:
            log_slopes = rng.normal(0, 0.3, count)
            return np.exp(log_slopes - log_slopes.mean())
        slopes = rng.uniform(*MISFIT_SLOPE_RANGES[self.misfit], count)
        return np.where(np.arange(count) < self.misfitting, slopes, 1)


def _draw_thresholds(count: int, rng: np.random.Generator) -> FloatArray:
    """Draw the paper's four thresholds, or another number with similar spacing."""
    if count == 4:
        thresholds = rng.uniform([-0.5, -0.19, 0.2], [-0.2, 0.19, 0.5])
        return np.sort(np.append(thresholds, -thresholds.sum()))
    thresholds = np.sort(rng.uniform(-0.15, 0.15, count) * count)
    return thresholds - thresholds.mean()
