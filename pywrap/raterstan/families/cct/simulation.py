"""Simulated ratings, by default in the design of France and Batchelder's (2015) essay data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.core.simulation import (
    Simulation,
    SimulationDesign,
    assign_raters,
    label_parameters,
    make_numbered_labels,
    parse_generating_value,
    validate_simulation_size,
)
from raterstan.families.cct.data.model_data import build_parameters
from raterstan.families.cct.data.panel import ContinuousRatings, Panel
from raterstan.families.cct.likelihood import compute_expected_scores, compute_precisions
from raterstan.families.cct.spec import CCTSpec
from raterstan.utils.arrays import ParameterValues
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice, validate_number

MAX_RATING_COUNT = 20_000_000
CONSENSUS_MEAN, CONSENSUS_SD = 21, 6
MEDIAN_COMPETENCE = 0.1  # an error SD of about 3 points, on a total of 6 to 36
MIN_ATTRIBUTE_SCORE, MAX_ATTRIBUTE_SCORE = 1, 6


@dataclass(frozen=True, kw_only=True)
class CCTSimulationDesign(SimulationDesign[CCTSpec]):
    """The generating design of a consensus model.

    Parameters
    ----------
    persons : int, default 50
        The number of persons, or other objects that are rated.
    raters : int, default 14
        The number of raters.
    raters_per_person : int, optional
        The number of raters who score each person; by default all.
    assignment : {"random", "ring"}, default "random"
        Whether each person's raters are drawn at random, or are neighbors in a ring.
    competence_sd : float, default 0.5
        The SD of log competence.
    easiness_sd : float, default 0.5
        The SD of log easiness, if the model has it.
    attributes : int, optional
        Split each score among this many rubric attributes, each scored 1 to 6. With 6, the sums
        are on the generating scale.
    values : dict, optional
        Generating values by parameter, each one number or one per element. Drawn biases satisfy
        the constraints of a fit; these are used unchanged.
    """

    persons: int = 50
    raters: int = 14
    raters_per_person: int | None = None
    assignment: str = "random"
    competence_sd: float = 0.5
    easiness_sd: float = 0.5
    attributes: int | None = None

    def __post_init__(self) -> None:
        self.validate_counts(persons=2, raters=2, raters_per_person=1, attributes=1)
        for name in ["competence_sd", "easiness_sd"]:
            validate_number(name, getattr(self, name), 0, 5)
        validate_choice("assignment", self.assignment, ["random", "ring"])
        if self._ratings_per_person > self.raters:
            raise DataError(
                f"raters_per_person cannot exceed raters={self.raters}; got "
                f"{self.raters_per_person}."
            )
        row_count = self.persons * self._ratings_per_person * (self.attributes or 1)
        validate_simulation_size(row_count, MAX_RATING_COUNT, "ratings")

    @property
    def _ratings_per_person(self) -> int:
        return self.raters_per_person or self.raters

    def simulate(self, spec: CCTSpec, rng: np.random.Generator) -> Simulation:
        panel = self._draw_panel(rng)
        parameters = build_parameters(spec, panel)
        truth = self._draw_parameters(spec, parameters, rng)
        log_precision = np.log(compute_precisions(panel, truth, spec.easiness))
        score = rng.normal(compute_expected_scores(panel, truth), np.exp(-log_precision / 2))
        labels, codes = panel.ratings.labels, panel.ratings.codes
        data = pd.DataFrame({facet: labels[facet][codes[facet]] for facet in labels})
        data["score"] = score
        if self.attributes:
            data = _split_scores(data, self.attributes, rng)
        return Simulation(data, label_parameters(truth, parameters))

    def _draw_panel(self, rng: np.random.Generator) -> Panel:
        """Assign raters to persons. All scores are 0, and raters without persons are omitted."""
        count = self._ratings_per_person
        assigned = np.sort(assign_raters(self.persons, self.raters, count, self.assignment, rng))
        used_raters, rater = np.unique(assigned.ravel(), return_inverse=True)
        labels = {
            "person": pd.Index(make_numbered_labels("p", np.arange(self.persons)), name="person"),
            "rater": pd.Index(make_numbered_labels("r", used_raters), name="rater"),
        }
        codes = {"person": np.arange(self.persons).repeat(count), "rater": rater}
        zeros, row_position = np.zeros(len(rater), int), np.arange(len(rater))
        return Panel(ContinuousRatings(labels, codes, zeros, zeros, row_position, None, {}))

    def _draw_parameters(
        self, spec: CCTSpec, parameters: Mapping[str, Parameter], rng: np.random.Generator
    ) -> ParameterValues:
        (rater_count,) = parameters["competence"].shape
        deviations = [rng.normal(0, sd, rater_count) for sd in (0.12, 2)]
        scale_deviation, shift = (x - x.mean() for x in deviations)
        if "scale" in parameters:  # so that the scale leaves the mean score unchanged
            shift -= CONSENSUS_MEAN * scale_deviation
        competence, easiness = MEDIAN_COMPETENCE, 1.0
        if spec.easiness == "additive":
            competence = easiness = MEDIAN_COMPETENCE / 2
        values = {
            "consensus": rng.normal(CONSENSUS_MEAN, CONSENSUS_SD, self.persons),
            "competence": competence * rng.lognormal(0, self.competence_sd, rater_count),
            "shift": shift,
            "scale": 1 + scale_deviation,
            "easiness": easiness * rng.lognormal(0, self.easiness_sd, self.persons),
        }
        for name, value in self.values.items():
            validate_choice("A generating value", name, parameters)
            minimum = 1e-100 if name in spec.precision_names else -np.inf
            values[name] = parse_generating_value(name, value, parameters[name], minimum)
        return {name: values[name] for name in parameters}


def _split_scores(
    data: pd.DataFrame, attribute_count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Replace each row of `data` by one per attribute, with an integer score."""
    noise = rng.normal(0, 0.4, (len(data), attribute_count))
    mean = data["score"].to_numpy()[:, None] / MAX_ATTRIBUTE_SCORE
    scores = (mean + noise - noise.mean(axis=1, keepdims=True)).round()
    rows = data.loc[data.index.repeat(attribute_count), ["person", "rater"]]
    return rows.reset_index(drop=True).assign(
        item=make_numbered_labels("a", np.tile(np.arange(attribute_count), len(data))),
        score=scores.clip(MIN_ATTRIBUTE_SCORE, MAX_ATTRIBUTE_SCORE).astype(int).ravel(),
    )
