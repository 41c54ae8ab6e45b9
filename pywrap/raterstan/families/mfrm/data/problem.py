"""Ratings, scales and constraints, indexed together for estimation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from raterstan.core.diagnostics import flatten_labels
from raterstan.data.ratings.caseload import compute_shares
from raterstan.data.ratings.table import Ratings
from raterstan.families.mfrm.data.anchors import Category, find_anchored_categories
from raterstan.families.mfrm.data.constraints import OriginConstraints
from raterstan.families.mfrm.data.conventions import EXTREME_ADJUSTMENT
from raterstan.families.mfrm.data.design import RatingDesign
from raterstan.families.mfrm.data.scales import MAX_CATEGORY_COUNT, RatingScales
from raterstan.families.mfrm.data.structure import ModelStructure
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


@dataclass(frozen=True, eq=False)
class EstimationProblem:
    ratings: Ratings
    structure: ModelStructure
    is_used: IntArray  # marks the ratings in the likelihood, which determine the categories
    has_priors: bool

    @classmethod
    def from_ratings(
        cls, ratings: Ratings, structure: ModelStructure, has_priors: bool = False
    ) -> Self:
        return cls(ratings, structure, np.ones(len(ratings), bool), has_priors)

    def with_used_ratings(self, is_used: IntArray) -> Self:
        return replace(self, is_used=is_used)

    @cached_property
    def spans(self) -> Mapping[str, slice]:
        """The slice of a point that holds each facet's measures."""
        stops = np.cumsum([len(labels) for labels in self.ratings.labels.values()]).tolist()
        slices = map(slice, [0, *stops[:-1]], stops, strict=True)
        return dict(zip(self.ratings.labels, slices, strict=True))

    @cached_property
    def scale(self) -> IntArray:
        return self.structure.element_scale[self.ratings.get_codes(self.structure.scale_facet)]

    @cached_property
    def _observed_categories(self) -> set[Category]:
        """The scale and score of each category that occurs in the used ratings."""
        min_score, unit = self.ratings.score.min(), self.ratings.unit
        offset = ((self.ratings.score[self.is_used] - min_score) // unit).astype(int)
        (scale, offset), _ = factorize_codes(self.scale[self.is_used], offset)
        return set(zip(scale.tolist(), (offset * unit + min_score).tolist(), strict=True))

    @cached_property
    def _anchored_categories(self) -> set[Category]:
        thresholds, unit = self.structure.anchors.thresholds, self.ratings.unit
        return find_anchored_categories(thresholds, self._observed_categories, unit)

    @cached_property
    def scales(self) -> RatingScales:
        structure, labels, unit = self.structure, self.structure.scale_labels, self.ratings.unit
        categories = self._observed_categories | self._anchored_categories
        empty_scales = set(range(len(labels))) - {scale for scale, _ in categories}
        categories |= {(scale, self.ratings.score.min()) for scale in empty_scales}
        if self.has_priors:
            categories |= self._find_unobserved_categories(categories)
        scale, score = self._split_categories(categories)
        return RatingScales.from_scores(labels, scale, score, structure.keeps_gaps, unit)

    def _split_categories(self, categories: Iterable[Category]) -> tuple[IntArray, FloatArray]:
        scale, score = np.transpose(list(categories))
        return scale.astype(int), score.astype(self.ratings.score.dtype)

    def _find_unobserved_categories(self, categories: set[Category]) -> set[Category]:
        """Return the unobserved categories that priors make estimable: kept gaps, and the end
        categories that a scale shares with others."""
        structure, unobserved = self.structure, set[Category]()
        lowest, highest = dict(sorted(categories, reverse=True)), dict(sorted(categories))
        observed_scores = np.unique(self.ratings.score).tolist()
        shares_limits = structure.scale_facet != "item" or self.ratings.ranges is not None
        for scale, low in lowest.items():
            high = highest[scale]
            if shares_limits and structure.score_limits is not None:
                first, last = structure.score_limits[scale]
                candidates = [x for x in [first, *observed_scores, last] if first <= x <= last]
                unobserved |= {(scale, x) for x in candidates if not low <= x <= high}
                low, high = min(low, first), max(high, last)
            if structure.keeps_gaps:
                scores = np.arange(low, high, self.ratings.unit)[:MAX_CATEGORY_COUNT]
                unobserved |= {(scale, x) for x in scores.tolist()}
        return unobserved

    @cached_property
    def lacks_end_category(self) -> IntArray:
        """Mark the scales whose lowest or highest possible score is not among their categories."""
        scales, limits = self.scales, self.structure.score_limits
        if limits is None:
            return np.zeros(len(scales.labels), bool)
        scores = pd.Series(scales.score).groupby(scales.scale)
        return (scores.min().to_numpy() > limits[:, 0]) | (scores.max().to_numpy() < limits[:, 1])

    def describe_anchored_categories(self) -> list[str]:
        """Report the categories that only the anchors imply."""
        if not (added := sorted(self._anchored_categories - self._observed_categories)):
            return []
        labels = flatten_labels(self.scales.build_index(*self._split_categories(added)))
        return [f"The anchored thresholds add these unobserved categories: {format_list(labels)}."]

    @cached_property
    def design(self) -> RatingDesign:
        """The design of all ratings, including those that are not used."""
        ratings, partner = self.ratings, self.ratings.partner
        element = [ratings.codes[facet] + span.start for facet, span in self.spans.items()]
        if partner:
            element.append(partner.code + self.spans[partner.facet].start)
        return RatingDesign(
            element=np.array(element),
            repeat_index=ratings.repeat_index,
            scale=self.scale,
            step=self.scales.find_steps(self.scale, ratings.score),
            has_category=~np.isnan(self.scales.build_score_matrix()),
            person_count=len(ratings.labels["person"]),
            element_count=sum(map(len, ratings.labels.values())),
            weight=ratings.weight,
            partner_sign=partner.sign if partner else 0,
        )

    @cached_property
    def min_weight(self) -> float:
        """The smallest weight. As in Facets, it multiplies the adjustment of an extreme score."""
        return float(self.ratings.get_weights().min())

    @property
    def extreme_adjustment(self) -> float:
        return self.structure.conventions.extreme_adjustment * self.min_weight

    def list_extensions(self) -> list[str]:
        """Name the features of the data that only JML estimates, and no bootstrap simulates."""
        weight, partner = self.ratings.weight, self.ratings.partner
        extensions = [] if weight is None else ["weights or replicated lines"]
        return [*extensions, f"a facet entered twice ({partner.role})"] if partner else extensions

    def validate_method(self, method: str) -> None:
        """Reject, for MML or MCMC, the features that only JML implements."""
        unsupported = self.list_extensions()
        if self.structure.conventions.extreme_adjustment != EXTREME_ADJUSTMENT:
            unsupported.append("another extreme_adjustment (the first value of Xtreme=)")
        if unsupported:
            raise DataError(
                f"method={method!r} does not support {format_list(unsupported)}. Use method='jml' "
                "(--method jml), with a model that has no rater slopes."
            )

    @cached_property
    def is_active(self) -> IntArray:
        """Mark the parameters on which some used rating depends."""
        has_ratings = np.bincount(self.scale[self.is_used], minlength=len(self.scales.labels)) > 0
        thresholds = has_ratings[self.scales.threshold_scale]
        return np.append(self.design.sum_by_element(self.is_used) > 0, thresholds)

    @property
    def is_free(self) -> IntArray:
        """Mark the active parameters that no anchor fixes."""
        return self.is_active & ~self.constraints.is_fixed

    @cached_property
    def is_testable(self) -> IntArray:
        """Mark the elements with a residual that can differ from 0. A free element with one rating
        fits it exactly, which leaves that rating's other elements with one residual fewer."""
        design, has_residual = self.design, self.is_used
        is_free = ~self.constraints.is_fixed[: design.element_count]
        while True:
            count = design.sum_by_element(has_residual)
            if not (has_one_rating := (count == 1) & is_free).any():
                return count > 0
            has_residual = has_residual & ~has_one_rating[design.element].any(axis=0)

    @cached_property
    def noncentered_facet(self) -> str | None:
        """The facet that is not centered: by default, the first without anchors. With opposing
        elements, every facet is centered by default."""
        if self.design.partner_sign < 0:
            return self.structure.noncentered
        anchored, labels = self.structure.anchors.facets, self.ratings.labels
        candidates = (x for x in labels if x in {"person", "rater"} or len(labels[x]) > 1)
        default = next((facet for facet in candidates if facet not in anchored), None)
        return self.structure.noncentered or default

    @cached_property
    def constraints(self) -> OriginConstraints:
        design, anchors, scales = self.design, self.structure.anchors, self.scales
        value, group = np.zeros(design.size), np.full(design.size, -1)
        is_fixed = np.zeros(design.size, bool)
        for facet, code, measure, group_index, _ in anchors.elements:
            index = self.spans[facet].start + code
            value[index], group[index], is_fixed[index] = measure, group_index, group_index < 0
        anchored_group_count = int(group.max()) + 1
        for facet, span in self.spans.items():
            if facet not in {self.noncentered_facet, *anchors.facets}:
                group[span] = group.max() + 1

        thresholds = zip(scales.threshold_scale, scales.score[scales.step > 0], strict=True)
        threshold_index = {x: index for index, x in enumerate(thresholds, design.element_count)}
        for scale, score, measure in anchors.thresholds:
            index = threshold_index[scale, score]
            value[index], is_fixed[index] = measure, True
        is_centered = ~np.isin(scales.threshold_scale, [x.scale for x in anchors.thresholds])
        scale_index = np.unique(scales.threshold_scale[is_centered], return_inverse=True)[1]
        group[design.element_count :][is_centered] = group.max() + 1 + scale_index
        return OriginConstraints(value, is_fixed, group, anchored_group_count)

    @cached_property
    def anchored_abilities(self) -> FloatArray:
        """Each person's anchor, or NaN."""
        span, constraints = self.spans["person"], self.constraints
        return np.where(constraints.is_fixed[span], constraints.value[span], np.nan)

    @cached_property
    def logit_unit(self) -> float:
        """A typical SD of the measures, in logits. It decreases with the number of categories."""
        return 1 / max(float(self.design.step[self.is_used].std()), 0.5)

    @cached_property
    def caseload_shares(self) -> csr_array[Any]:
        """The (person, element) shares of the facets that have measures to protect from
        nonrandom assignment. The matrix is zero under `random_assignment`."""
        is_fixed = self.constraints.is_fixed
        facets = [facet for facet, span in self.spans.items() if not is_fixed[span].all()]
        ratings = self.ratings if self.is_used.all() else self.ratings.select_rows(self.is_used)
        return compute_shares(ratings, [] if self.structure.random_assignment else facets)

    def compute_initial_point(self) -> FloatArray:
        """Return measures of 0, and the thresholds that then reproduce the category counts."""
        design, scales = self.design, self.scales
        category = design.step * len(scales.labels) + design.scale
        counts = np.bincount(category, self.is_used, design.has_category.size)
        log_counts = np.log(counts[scales.step * len(scales.labels) + scales.scale] + 0.5)
        thresholds = -np.diff(log_counts)[scales.step[1:] > 0]
        return np.append(np.zeros(design.element_count), thresholds)
