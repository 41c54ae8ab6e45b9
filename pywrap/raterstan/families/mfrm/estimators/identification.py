"""Rejecting designs that do not identify the measures, and reporting weak links."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, NoReturn

import numpy as np

from raterstan.data.linking import (
    find_linked_subsets,
    format_subsets,
    validate_facets_crossed,
    validate_subsets,
)
from raterstan.data.ratings.table import Partner, Ratings
from raterstan.families.mfrm.data.constraints import OriginConstraints
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.optimizer import select_exact_layout
from raterstan.families.mfrm.likelihood.information import InformationMatrix
from raterstan.families.mfrm.likelihood.layout import RatingLayout
from raterstan.utils.arrays import FloatArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list

MAX_LINK_COUNT = 5  # persons whom both panels rated
MIN_PANEL_RATIO = 4  # of each panel's exclusive persons to the linking persons
MIN_PANEL_ERROR = 0.25  # logits: the SE of the difference between the panels' mean severities


class IdentifiedInitialPoint(NamedTuple):
    """An initial point, with constraints under which the measures are identified."""

    layout: RatingLayout  # of the used ratings
    constraints: OriginConstraints
    point: FloatArray
    information_matrix: InformationMatrix
    notes: list[str]


def compute_initial_point(
    problem: EstimationProblem, constraints: OriginConstraints
) -> IdentifiedInitialPoint:
    design, is_active = problem.design.select_ratings(problem.is_used), problem.is_active
    targets = constraints.compute_targets(is_active)
    equations = constraints.build_equations(is_active)
    point = constraints.project(problem.compute_initial_point(), is_active, targets)
    layout = select_exact_layout(design, point)
    information_matrix = InformationMatrix(layout, point, problem.is_free, equations)
    return IdentifiedInitialPoint(layout, constraints, point, information_matrix, [])


def validate_identification(problem: EstimationProblem) -> IdentifiedInitialPoint:
    """Test the rank of the design, which also detects confounding that no graph of links shows."""
    initial = compute_initial_point(problem, problem.constraints)
    if not initial.information_matrix.find_null_direction().any():
        return initial
    ratings, structure = problem.ratings.select_rows(problem.is_used), problem.structure
    if ratings.partner:
        _validate_comparisons(ratings, ratings.partner)
        _raise_unidentified(problem, initial.information_matrix.find_null_direction())
    person, partitions, notes = ratings.codes["person"], [], []
    for facet in list(ratings.labels)[1:]:
        code, labels = ratings.codes[facet], ratings.labels[facet]
        if len(subsets := find_linked_subsets(person, code, labels)) == 1:
            continue
        remedy = "Add ratings that link them, anchor an element or a group in each"
        notes += validate_subsets(f"{facet} labels", subsets, structure.random_assignment, remedy)
        subset_index = np.full(len(labels), -1)
        for index, members in enumerate(subsets):
            subset_index[labels.get_indexer(members)] = index
        subset = np.full(len(ratings.labels["person"]), -1)
        # An excluded person joins the subset of any of their raters.
        all_codes = problem.ratings.codes
        np.maximum.at(subset, all_codes["person"], subset_index[all_codes[facet]])
        subset[person] = subset_index[code]
        partitions.append(subset)
    if partitions:
        constraints = replace(problem.constraints, equal_mean_subsets=tuple(partitions))
        initial = compute_initial_point(problem, constraints)
    if (direction := initial.information_matrix.find_null_direction()).any():
        _raise_unidentified(problem, direction)
    return initial._replace(notes=notes)


def _validate_comparisons(ratings: Ratings, partner: Partner) -> None:
    """Reject opposing elements that no chain of comparisons links."""
    rating, code, _ = ratings.get_occurrences(partner.facet)
    labels = ratings.labels[partner.facet]
    subsets = find_linked_subsets(np.arange(len(ratings))[rating], code, labels)
    if partner.sign < 0 and len(subsets) > 1:
        raise DataError(
            f"The {partner.facet} labels fall into {len(subsets)} subsets that are never compared: "
            f"{format_subsets(subsets)}. Add comparisons between them, or an anchor in each."
        )


def _raise_unidentified(problem: EstimationProblem, direction: FloatArray) -> NoReturn:
    ratings = problem.ratings.select_rows(problem.is_used)
    codes, is_unidentified = ratings.codes, np.abs(direction) > 1e-4 * np.abs(direction).max()
    facets = [facet for facet, span in problem.spans.items() if is_unidentified[span].any()]
    for first, second in combinations([facet for facet in facets if facet != "person"], 2):
        validate_facets_crossed(codes[first], ratings.labels[first], codes[second], second)
    if is_unidentified[problem.design.element_count :].any():
        raise DataError(
            f"The thresholds are confounded with the measures of {format_list(facets)}. Anchor "
            "all thresholds, or none."
        )
    raise DataError(
        f"The facets {format_list(facets)} are confounded: their measures can shift against each "
        "other without changing any rating's probability. Remove one of them, anchor its elements, "
        "or add ratings that cross them."
    )


def describe_weak_link(problem: EstimationProblem, errors: FloatArray) -> list[str]:
    """Return a sentence on the weakest link, if it is weak.

    `errors` is a factor of the severities' covariance. Its leading direction orders the raters so
    that a poorly linked panel lies at one end, and each cut of that order is then counted.
    """
    ratings = problem.ratings.select_rows(problem.is_used)
    person, rater, labels = ratings.codes["person"], ratings.codes["rater"], ratings.labels["rater"]
    rater_codes = np.flatnonzero(np.bincount(rater))
    errors = errors[rater_codes] - errors[rater_codes].mean(axis=0)
    direction = errors @ errors[np.vecdot(errors, errors).argmax()]
    for _ in range(20):
        direction = errors @ (direction @ errors) / (np.linalg.norm(direction) + 1e-300)
    order, rank = np.argsort(direction), np.zeros(len(labels), int)
    rank[rater_codes[order]] = np.arange(len(order))
    starts = np.flatnonzero(np.diff(person, prepend=-1))
    lowest, highest = (f.reduceat(rank[rater], starts) for f in [np.minimum, np.maximum])
    # For the cut after each rank, the persons wholly before it and wholly after it
    before = np.bincount(highest, minlength=len(order)).cumsum()
    after = len(starts) - np.bincount(lowest, minlength=len(order)).cumsum()
    link_count = len(starts) - before - after
    is_weak = (link_count > 0) & (link_count <= MAX_LINK_COUNT)
    ratio = is_weak * np.minimum(before, after) / np.maximum(link_count, 1)
    if ratio[cut := ratio.argmax()] < MIN_PANEL_RATIO:
        return []
    panels = sorted((np.sort(x) for x in np.split(order, [cut + 1])), key=min)
    error = np.linalg.norm(errors[panels[0]].mean(axis=0) - errors[panels[1]].mean(axis=0))
    if error < MIN_PANEL_ERROR:
        return []
    links = person[starts][(lowest <= cut) & (highest > cut)]
    noun = "person" if len(links) == 1 else "persons"
    return [
        f"Two panels of raters, {format_subsets([labels[rater_codes[x]] for x in panels])}, are "
        f"linked only by {noun} {format_list(ratings.labels['person'][links])}. The difference "
        f"between their mean severities has an SE of {error:.2f} logits, which affects every "
        "comparison across the panels. Add persons whom both panels rate."
    ]


def describe_separation(unbounded: Sequence[str], remedy: str) -> str:
    return (
        f"The likelihood has no finite maximum for {format_list(unbounded)}: the ratings that link "
        f"them to the other elements all differ in one direction (separation). {remedy}"
    )
