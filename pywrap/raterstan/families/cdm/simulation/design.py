"""The options of a simulation, its rating design and its generating values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from raterstan.core.simulation import (
    Simulation,
    SimulationDesign,
    assign_ring_raters,
    label_parameters,
    make_numbered_labels,
    parse_generating_value,
    validate_simulation_size,
)
from raterstan.families.cdm.data.model_data import CDMData, index_data
from raterstan.families.cdm.data.q_matrix import encode_profiles
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood
from raterstan.families.cdm.simulation import published
from raterstan.families.cdm.simulation.item_parameters import (
    compute_guess_and_slip,
    generate_item_parameters,
)
from raterstan.families.cdm.spec import CDMSpec
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, draw_categories
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice

MAX_RATING_COUNT = 10_000_000
DESIGNS = ["complete", "balanced", "unbalanced", "random"]
LINKING_PERSON_COUNT = 20  # scored by every rater in the random design


@dataclass(frozen=True, kw_only=True)
class CDMSimulationDesign(SimulationDesign[CDMSpec]):
    """The paper's Study I or II by default. The simulation's `options` hold the Q-matrix.

    Parameters
    ----------
    persons : int, default 500
        The number of persons.
    values : dict, optional
        Generating values by parameter: one number, or one per element.
    raters : int, optional
        The number of raters; by default 10 under facets, 3 under the HRM, and otherwise none.
    design : {"complete", "balanced", "unbalanced", "random"}, default "complete"
        The paper's assignment of raters to persons. In "random", all raters score 20 persons.
    raters_per_person : int or sequence of int, default 3
        The raters of each person, unless `design` is "complete". A sequence is cycled over persons.
    q : {"simulation", "essays"} or DataFrame, default "simulation"
        The Q-matrix: the paper's Table 1, its Table 4, or a table with an `item` column.
    categories : int, default 2
        The number of score categories.
    correlation : float, default 0.5
        The correlation between the normal abilities that are dichotomized into attributes.
    levels : int, default 3
        The number of levels of each further facet, which is crossed with the other facets.
    """

    raters: int | None = None
    design: str = "complete"
    raters_per_person: int | Sequence[int] = 3
    q: str | pd.DataFrame = "simulation"
    categories: int = 2
    correlation: float = 0.5
    levels: int = 3

    def __post_init__(self) -> None:
        self.validate_counts(persons=1, categories=2, levels=1, raters=1)
        self.validate_count_list("raters_per_person", 1)
        validate_choice("design", self.design, DESIGNS)
        if not isinstance(self.q, pd.DataFrame):
            validate_choice("q, unless a DataFrame,", self.q, published.Q_MATRICES)
        elif "item" not in self.q:
            raise DataError("The Q-matrix q requires a column 'item'.")
        if not (isinstance(self.correlation, int | float) and 0 <= self.correlation < 1):
            raise DataError(f"correlation must be in [0, 1); got {self.correlation!r}.")

    def simulate(self, spec: CDMSpec, rng: np.random.Generator) -> Simulation:
        q = self.q if isinstance(self.q, pd.DataFrame) else published.build_q_matrix(self.q)
        table = self._build_rows(spec, q["item"], rng).assign(score=0)
        data = index_data(spec, table, q, scores=(0, self.categories - 1))
        truth, model = self._generate_parameters(data, rng), CDMLikelihood(data).response_model
        profile = encode_profiles(truth["mastery"])
        probabilities = model.draw_probabilities(truth, profile, rng, is_prior=True)
        score = np.empty(len(table), int)
        score[data.ratings.row_position] = draw_categories(probabilities.T, rng)
        return Simulation(table.assign(score=score), label_parameters(truth, data.parameters), q=q)

    def _build_rows(
        self, spec: CDMSpec, items: pd.Series, rng: np.random.Generator
    ) -> pd.DataFrame:
        rater_count = self.raters or {None: 1, "hrm": 3}.get(spec.raters, 10)
        is_complete = self.design == "complete"
        panel_size = np.resize(rater_count if is_complete else self.raters_per_person, self.persons)
        if panel_size.max() > rater_count:
            raise DataError(
                f"raters_per_person must not exceed raters={rater_count}; got {panel_size.max()}."
            )
        if self.design == "random":
            panel_size[:LINKING_PERSON_COUNT] = rater_count
        rating_count = float(panel_size.sum()) * len(items) * self.levels ** len(spec.facets)
        validate_simulation_size(rating_count, MAX_RATING_COUNT, "ratings")
        person, offset = np.nonzero(np.arange(panel_size.max()) < panel_size[:, np.newaxis])
        if self.design == "random":
            rater = np.concatenate([rng.choice(rater_count, n, replace=False) for n in panel_size])
        elif self.design == "unbalanced":
            ends = np.resize(published.UNBALANCED_PERSON_COUNTS, rater_count).cumsum()
            first_rater = np.searchsorted(ends * self.persons, person * ends[-1], "right")
            rater = (first_rater + offset) % rater_count
        else:
            rater = assign_ring_raters(person, offset, rater_count)
        rows = pd.DataFrame({"person": make_numbered_labels("p", person)})
        if spec.raters or self.raters:
            rows["rater"] = make_numbered_labels("r", rater)
        levels = {name: make_numbered_labels(name, np.arange(self.levels)) for name in spec.facets}
        for name, labels in ({"item": items.to_numpy()} | levels).items():
            rows = rows.merge(pd.DataFrame({name: labels}), how="cross")
        return rows

    def _generate_parameters(self, data: CDMData, rng: np.random.Generator) -> ParameterValues:
        is_published = isinstance(self.q, str) and self.q == "simulation"
        intercept, effects = generate_item_parameters(data.items, is_published, rng)

        def draw_centered_normal(count: int) -> FloatArray:
            return (values := rng.standard_normal(count)) - values.mean()

        def generate_severity(count: int) -> FloatArray:
            if data.spec.raters == "hrm":
                return np.zeros(count)
            return np.array(published.SEVERITIES) if count == 10 else draw_centered_normal(count)

        truth: ParameterValues = {}
        generators: dict[str, Callable[..., Any]] = {  # each takes its parameter's shape
            "mastery": lambda _, count: self._draw_mastery(count, rng),
            "intercept": lambda _: intercept,
            "effects": lambda _: effects,
            "severity": generate_severity,
            "variability": lambda count: np.full(count, 0.5),
            "severity_sd": lambda count: rng.uniform(0.3, 1, count),
            "pair_severity": lambda _: rng.normal(
                truth["severity"][data.pairs.rater], truth["severity_sd"][data.pairs.rater]
            ),
            **dict.fromkeys(data.spec.facets, draw_centered_normal),
        }
        parameters = {name: data.parameters[name] for name in generators if name in data.parameters}
        for name in self.values:
            validate_choice("A generating value", name, parameters)
        for name, parameter in parameters.items():
            # Always draw, so that fixing one parameter leaves the others' random values unchanged.
            truth[name] = generators[name](*parameter.shape)
            if name in self.values:
                minimum = {"variability": 1e-6, "severity_sd": 0}.get(name, -np.inf)
                truth[name] = parse_generating_value(name, self.values[name], parameter, minimum)
        if not np.isin(truth["mastery"], [0, 1]).all():
            raise DataError("Every generating value of mastery must be 0 or 1.")
        prevalence = truth["mastery"].mean(axis=0)
        return truth | compute_guess_and_slip(data.items, truth) | {"prevalence": prevalence}

    def _draw_mastery(self, attribute_count: int, rng: np.random.Generator) -> IntArray:
        """Attribute k of K is mastered above the k / (K + 1) quantile of its ability."""
        common = rng.standard_normal((self.persons, 1))
        specific = rng.standard_normal((self.persons, attribute_count))
        ability = self.correlation**0.5 * common + (1 - self.correlation) ** 0.5 * specific
        cutoff = ndtri(np.arange(1, attribute_count + 1) / (attribute_count + 1))
        return (ability > cutoff).astype(int)
