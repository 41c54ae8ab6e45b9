"""The items and the ratings as Stan data. The keys are the names in the program's data block."""

import numpy as np
from scipy.linalg import block_diag

from raterstan.families.cdm.data.items import ItemDesign
from raterstan.families.cdm.likelihood.facets import FacetResponseModel
from raterstan.families.cdm.likelihood.hierarchical import HierarchicalResponseModel
from raterstan.utils.arrays import IntArray, build_count_matrix, build_sparse_data


def find_bounded_entries(items: ItemDesign, monotone: bool) -> tuple[IntArray, IntArray]:
    """Return masks of the program's entries (one per effect) that are positive, and in (0, 1)."""
    order = items.effect_order
    if items.rule != "lcdm" or not monotone:
        return (order == 1) | (items.rule != "lcdm"), np.zeros(len(order), bool)
    is_highest_order = order == items.q.entries.sum(axis=1).repeat(items.effect_count)
    return is_highest_order, ~is_highest_order


def build_item_data(items: ItemDesign, monotone: bool) -> dict[str, object]:
    """In a monotone LCDM, each class's gain is a fraction of the minimum among its children, the
    classes with one more attribute. A class with few persons then varies independently."""
    is_positive, is_fraction = find_bounded_entries(items, monotone)
    entry_design = items.design_matrix
    children = np.zeros((len(entry_design), len(items.q.attributes)), int)
    if is_fraction.any():
        orders = entry_design * items.effect_order
        entry_design = entry_design * (orders == orders.max(axis=1, keepdims=True))
        # Numbered from 1 in descending order, and padded with 0
        children = -np.sort(-_find_children(items) - 1) * entry_design.any(axis=1, keepdims=True)
    return {
        "K": len(items.q.attributes),
        "C": len(items.q.profiles),
        "masters": items.q.profiles,
        "J": len(items),
        "top": items.scales.step_count,
        "G": len(items.class_item),
        "item_class": items.profile_class + 1,
        "E": len(items.effect_order),
        "contrast": block_diag(*map(np.linalg.pinv, items.design_blocks)).round(12),
        "n_positive": is_positive.sum(),
        "positive": np.flatnonzero(is_positive) + 1,
        "n_fraction": is_fraction.sum(),
        "fraction": np.flatnonzero(is_fraction) + 1,
        "takes": entry_design,
        "child": children,
    }


def _find_children(items: ItemDesign) -> IntArray:
    """Return, by (class, attribute), the class with that attribute added; -1 if it is unchanged."""
    attribute_bits = 1 << np.arange(len(items.q.attributes))
    profile = items.class_membership.argmax(axis=1)[:, np.newaxis] | attribute_bits
    children = items.profile_class[items.class_item[:, np.newaxis], profile]
    return np.where(children == np.arange(len(children))[:, np.newaxis], -1, children)


def build_facet_data(model: FacetResponseModel) -> dict[str, object]:
    forms = model.forms
    data = {
        "total": model.item_totals,
        "reached": model.step_counts,
        "P": forms.size,
        "form": forms.unit_form + 1,
    }
    if not model.context_elements:
        return data | _build_pooled_person_data(model)
    rater, *facet_elements = model.context_elements.values()
    sizes = [int(element.max()) + 1 for element in facet_elements]
    return data | {
        "F": len(sizes),
        "facet_size": sizes,
        "H": model.context_count,
        "context_rater" if "severity" in model.context_elements else "context_pair": rater + 1,
        "context_facet": [x + 1 + sum(sizes[:index]) for index, x in enumerate(facet_elements)],
        **build_sparse_data("given", model.context_totals),
        **build_sparse_data("count", forms.rating_counts),
    }


def _build_pooled_person_data(model: FacetResponseModel) -> dict[str, object]:
    """With no rater effect, persons with equal sufficient statistics are evaluated once."""
    form_person = np.unique(model.forms.unit_form, return_index=True)[1]
    statistics = np.column_stack([model.forms.unit_form, model.step_counts])
    _, person, person_count = np.unique(statistics, axis=0, return_index=True, return_counts=True)
    return {
        "count": model.sum_by_person(model.item, 1, len(model.items))[form_person].toarray(),
        "U": len(person),
        "example": person + 1,
        "alike": person_count,
    }


def build_hierarchical_data(model: HierarchicalResponseModel) -> dict[str, object]:
    """The program's "view" is an emission distribution: a rater scale and an ideal score. An ideal
    score above the scale's maximum is replaced by that maximum."""
    category_count, pattern_count = model.category_count, model.patterns.shape[0]
    emission_count, cells = len(model.scale_rater) * category_count, model.patterns.tocoo()
    scale, category = np.divmod(cells.col, category_count)
    ideal_score = np.arange(category_count)[:, np.newaxis]
    rating_counts = build_count_matrix(
        (ideal_score * pattern_count + cells.row).ravel(),
        (category * emission_count + scale * category_count + ideal_score).ravel(),
        np.tile(cells.data, category_count),
        (pattern_count * category_count, emission_count * category_count),
    )
    step_count = model.scale_step_count.repeat(category_count)
    return {
        "V": emission_count,
        "view_rater": model.scale_rater.repeat(category_count) + 1,
        "view_top": step_count,
        "view_ideal": np.minimum(np.resize(ideal_score, emission_count), step_count),
        "P": pattern_count,
        **build_sparse_data("count", rating_counts),
        "Y": len(model.case_class),
        "case_pattern": model.case_pattern + 1,
        "case_class": model.case_class + 1,
        "person_case": model.person_case.ravel(order="F") + 1,
    }
