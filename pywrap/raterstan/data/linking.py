"""Connectivity and rank checks, which reject designs that only the priors would identify."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, vstack
from scipy.sparse.csgraph import connected_components

from raterstan.utils.arrays import IntArray, build_indicator_matrix, factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


def label_components(source: IntArray, target: IntArray, node_count: int) -> IntArray:
    """Return each node's connected component, given undirected edges from `source` to `target`."""
    graph = coo_array((np.ones(len(source)), (source, target)), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1]


def find_linked_subsets(link: IntArray, element: IntArray, labels: pd.Index) -> list[pd.Index]:
    """Group the elements (such as raters) that share links (persons), directly or indirectly."""
    node_count, observed = len(labels) + int(link.max()) + 1, np.flatnonzero(np.bincount(element))
    component = label_components(element, len(labels) + link, node_count)[observed]
    return [labels[observed[component == index]] for index in pd.unique(component)]


def format_subsets(subsets: list[pd.Index]) -> str:
    return format_list((f"[{format_list(subset, 6)}]" for subset in subsets), 6)


def validate_facets_crossed(
    element: IntArray, labels: pd.Index, other: IntArray, other_name: str
) -> None:
    """Reject two facets that are fully or partly nested."""
    if len(subsets := find_linked_subsets(other, element, labels)) > 1:
        raise DataError(
            f"The facets {labels.name} and {other_name} are confounded: the {labels.name} labels "
            f"fall into subsets that share no {other_name}: {format_subsets(subsets)}. Fit a model "
            "without one of them, or add ratings that cross them."
        )


def validate_design_rank(codes: Mapping[str, IntArray], labels: Mapping[str, pd.Index]) -> None:
    """Reject facets whose measures are not identified by their sums, up to an origin per facet."""
    for facet, other_facet in combinations(codes, 2):
        validate_facets_crossed(codes[facet], labels[facet], codes[other_facet], other_facet)
    if len(codes) > 2:  # for two facets, connectivity is sufficient
        cells = factorize_codes(*codes.values())[0]
        indicators = [build_indicator_matrix(code, int(code.max()) + 1) for code in cells]
        design = vstack(indicators, "csr")
        rank = np.linalg.matrix_rank((design @ design.T).toarray(), hermitian=True)
        if rank <= design.shape[0] - len(codes):
            raise DataError(
                f"The facets {format_list(codes)} are confounded: their measures are not "
                "identified, because different values give every rating the same probability. "
                "Fit a model without one of them."
            )


def validate_linking(
    subject: str, person: IntArray, element: IntArray, labels: pd.Index, random_assignment: bool
) -> list[str]:
    """Apply `validate_subsets` to the subsets of elements that persons link."""
    subsets = find_linked_subsets(person, element, labels)
    return validate_subsets(subject, subsets, random_assignment, "Add persons who link them")


def validate_subsets(
    subject: str, subsets: list[pd.Index], random_assignment: bool, remedy: str
) -> list[str]:
    """Reject disconnected subsets. Under `random_assignment`, return a note on them instead."""
    if len(subsets) == 1:
        return []
    description = (
        f"The {subject} fall into {len(subsets)} subsets that share no person: "
        f"{format_subsets(subsets)}."
    )
    if random_assignment:
        return [f"{description} Comparisons between subsets rest on random assignment of persons."]
    raise DataError(
        f"{description} Differences between the subsets are confounded with differences between "
        f"their persons. {remedy} or, if persons were assigned at random, pass "
        "random_assignment=True (--random-assignment)."
    )
