"""A calibration: estimates of all parameters, with their expectations for each rating."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.data.ratings.table import Ratings
from raterstan.families.mfrm.data.design import (
    RatingDesign,
    StepMoments,
    compute_log_probabilities,
    compute_moments,
)
from raterstan.families.mfrm.data.model_data import Grouping
from raterstan.families.mfrm.data.parameters import build_parameters
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, factorize_codes, softmax

MAX_OFFSET_STEP = 2.0  # logits
UNBOUNDED_KEY = "unsettled"  # in `PointEstimate.details`, as saved fits store it


class TermEstimates(NamedTuple):
    """A shift in logits for each combination of labels, with all measures held fixed."""

    keys: list[IntArray]  # for each grouping, each term's code
    term: IntArray  # of each included rating
    size: FloatArray  # positive for higher scores than expected
    se: FloatArray
    contrast_se: FloatArray  # its contribution to the SE of a difference within its first label
    fitted: StepMoments  # of each included rating, with its term
    chi_square: float  # for all terms being 0
    df: float


@dataclass(frozen=True, eq=False)
class RaschCalibration:
    """Expectations treat the abilities as known, as in Facets. Arrays by rating cover only the
    ratings that `is_measured` marks."""

    problem: EstimationProblem
    point: FloatArray  # NaN for an element that cannot be measured
    se: FloatArray
    extreme_sign: IntArray  # by element: +1 for the maximum possible total, -1 for the minimum
    is_unbounded: IntArray  # marks the parameters that have no finite estimate
    rater_slope: FloatArray | None = None

    @cached_property
    def is_measured(self) -> IntArray:
        """Mark the problem's ratings whose elements all have measures."""
        return np.isnan(self.point)[self.problem.design.element].sum(axis=0) == 0

    @cached_property
    def design(self) -> RatingDesign:
        return self.problem.design.select_ratings(self.is_measured)

    @cached_property
    def ratings(self) -> Ratings:
        ratings = self.problem.ratings
        return ratings if self.is_measured.all() else ratings.select_rows(self.is_measured)

    @cached_property
    def rating_weight(self) -> FloatArray:
        return self.ratings.get_weights()

    @cached_property
    def is_used(self) -> IntArray:
        return self.problem.is_used[self.is_measured]

    @cached_property
    def has_residual(self) -> IntArray:
        """Mark the ratings that count in fit statistics."""
        return self.is_used

    @cached_property
    def is_testable(self) -> IntArray:
        """Mark the elements that have fit statistics."""
        return self.problem.is_testable

    def label_estimates(self) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """Return the estimates by parameter, and the names of those without a finite maximum."""
        estimates, unbounded, start = {}, [], 0
        for name, parameter in build_parameters(self.problem).items():
            labels = parameter.build_index()
            span = slice(start, start := start + len(labels))
            columns = {"estimate": self.point[span], "sd": self.se[span]}
            estimates[name] = pd.DataFrame(columns, labels)
            unbounded += [f"{name}[{label}]" for label in labels[self.is_unbounded[span]]]
        return estimates, unbounded

    def get_details(self) -> ParameterValues:
        """Return the arrays that restore this calibration. Saved fits store their keys."""
        is_used = self.problem.is_used
        return {"used": is_used, "extreme": self.extreme_sign, UNBOUNDED_KEY: self.is_unbounded}

    def find_extremes(self, facet: str) -> IntArray:
        """Mark the facet's elements that have an extreme score."""
        return self.extreme_sign[self.problem.spans[facet]] != 0

    def get_codes(self, facet: str) -> IntArray:
        return self.problem.ratings.get_codes(facet)[self.is_measured]

    @cached_property
    def slope(self) -> FloatArray:
        rater = self.get_codes("rater")
        return np.ones(len(rater)) if self.rater_slope is None else self.rater_slope[rater]

    @cached_property
    def logit(self) -> FloatArray:
        """Each rating's ability minus its other measures."""
        design = self.design
        signed = (design.sign * self.point[: design.element_count])[design.element]
        return (design.row_sign[:, np.newaxis] * signed).sum(axis=0)

    def compute_logits(self) -> FloatArray:
        return self.design.compute_logits(np.nan_to_num(self.point)) * self.slope

    @cached_property
    def probabilities(self) -> FloatArray:
        return softmax(self.compute_logits())

    @cached_property
    def moments(self) -> StepMoments:
        return compute_moments(self.probabilities)

    @cached_property
    def residual_variance(self) -> FloatArray:
        """The expected squared residuals, which are the denominators of the mean squares."""
        return self.moments.variance

    @cached_property
    def fourth_moment(self) -> FloatArray:
        squares = np.square(self.design.get_steps(2) - self.moments.mean)
        return (self.probabilities * np.square(squares)).sum(axis=0)

    def compute_log_likelihood(self) -> float:
        terms = compute_log_probabilities(self.compute_logits(), self.design.step)
        return float((terms * self.rating_weight)[self.is_used].sum())

    @cached_property
    def cumulative_thresholds(self) -> FloatArray:
        return self.design.compute_cumulative_thresholds(np.nan_to_num(self.point))

    @cached_property
    def residual(self) -> FloatArray:
        return self.design.step - self.moments.mean

    @cached_property
    def score(self) -> IntArray:
        return self.problem.ratings.score[self.is_measured]

    def compute_expected_scores(self, probabilities: FloatArray, scale: IntArray) -> FloatArray:
        """Return the expectations of (step, rating) `probabilities`, in the units of the scores."""
        scores = np.nan_to_num(self.problem.scales.build_score_matrix())
        return np.einsum("kn,kn->n", probabilities, scores[:, scale])

    def compute_variance_inflation(self, facet: str) -> FloatArray:
        """Return the factor by which correlations with the other residuals of its element raise
        each rating's contribution to the variance of a mean square."""
        return np.ones(len(self.is_used))

    def iterate_ability_nodes(self) -> Iterator[tuple[float, FloatArray]]:
        """Yield the weights and the (step, rating) probabilities of a quadrature over abilities."""
        yield 1.0, self.probabilities

    def estimate_terms(
        self, groupings: list[Grouping], is_included: IntArray, adjustment: float
    ) -> TermEstimates:
        """Estimate a term for each combination of labels. An extreme total is adjusted by
        `adjustment` score points."""
        keys, term = factorize_codes(*(grouping.code[is_included] for grouping in groupings))
        logits, slope = self.compute_logits()[:, is_included], self.slope[is_included]
        step, weight = self.design.step[is_included], self.rating_weight[is_included]
        size, information = solve_group_offsets(
            logits, step, term, adjustment, slope, rating_weight=weight
        )
        fitted = compute_moments(softmax(logits + self.design.get_steps(2) * (slope * size[term])))
        se, chi_square = information**-0.5, float(size**2 @ information)
        return TermEstimates(keys, term, size, se, se, fitted, chi_square, len(size))


def solve_group_offsets(
    logits: FloatArray,
    step: IntArray,
    group: IntArray,
    adjustment: FloatArray | float,
    slope: FloatArray | float = 1.0,
    coupling: FloatArray | float = 1.0,
    rating_weight: FloatArray | float = 1.0,
) -> tuple[FloatArray, FloatArray]:
    """Return the offset in logits that makes each group's expected total equal its observed total,
    and the information about that offset. An extreme total is first adjusted by `adjustment` score
    points. Each rating receives `coupling` times its group's offset, and counts `rating_weight`
    times."""
    steps = np.arange(len(logits))[:, np.newaxis]
    slope = np.broadcast_to(slope, len(step))
    weight = slope * (np.asarray(coupling) > 0) * rating_weight
    variance_weight = slope**2 * coupling * rating_weight
    is_possible = np.isfinite(logits)
    min_total = np.bincount(group, weight * is_possible.argmax(axis=0))
    max_total = np.bincount(group, weight * (steps * is_possible).max(axis=0))
    adjustment = adjustment * np.bincount(group, slope) / np.bincount(group)
    adjustment = np.minimum(adjustment, (max_total - min_total) / 2)
    total = np.bincount(group, weight * step).clip(min_total + adjustment, max_total - adjustment)
    offset, update = np.zeros((2, len(total)))
    max_update = np.full(len(max_total), MAX_OFFSET_STEP)
    for _ in range(200):
        probabilities = softmax(logits + steps * (slope * coupling * offset[group]))
        mean, variance = compute_moments(probabilities)
        information = np.maximum(np.bincount(group, variance_weight * variance), 1e-30)
        newton_step = (total - np.bincount(group, weight * mean)) / information
        max_update[newton_step * update < 0] /= 2
        update = newton_step.clip(-max_update, max_update)
        offset += update
        if np.abs(update).max() < 1e-7:
            break
    return offset, information
