"""Which ratings share thresholds, and the facet whose elements determine that."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from raterstan.families.mfrm.facets_files.model_statements import ModelStatement, ScaleDefinition
from raterstan.families.mfrm.facets_files.selection import RatingSelection
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


class ScaleGroups(NamedTuple):
    facet: str | None  # the column whose elements determine the scale; None if there is one scale
    is_per_element: bool  # whether that is ordinary partial credit
    label: pd.Series  # the label of each rating's scale
    scales: dict[str, ScaleDefinition]  # by label


def group_scales(
    selection: RatingSelection,
    ratings: pd.DataFrame,
    term_columns: Mapping[int, str],
    paired_column: str | None,
) -> ScaleGroups:
    """Assign each rating to a scale.

    `term_columns` maps each term to its column in `ratings`. `paired_column` is the column of a
    facet that is entered twice.
    """
    statements, model_numbers = selection.statements, selection.table["model"].to_numpy()
    label, scales = pd.Series("", ratings.index, object), dict[str, ScaleDefinition]()
    for statement in statements:
        is_matched, term = model_numbers == statement.number, statement.partial_credit_term
        if term is not None and statement.scale.code != "D":
            elements = ratings[term_columns[term]][is_matched].astype(str)
            label[is_matched] = (elements + f" (model {statement.number})").to_numpy()
        else:
            label[is_matched] = _get_scale_name(statement)
        scales |= dict.fromkeys(label[is_matched].unique(), statement.scale)
    if len(scales) == 1:
        return ScaleGroups(None, False, label, scales)

    marked_terms = [x.partial_credit_term for x in statements if x.partial_credit_term is not None]
    for term in [*marked_terms, *(term for x in statements for term in x.elements)]:
        facet = term_columns[term]
        element_labels = label.groupby(ratings[facet].to_numpy())
        is_paired = facet == paired_column or facet.endswith(f"_{paired_column}")
        if facet != "person" and not is_paired and element_labels.nunique().max() == 1:
            # Under ordinary partial credit, only items may differ in their highest score.
            has_one_range = len({(x.code, x.limit) for x in scales.values()}) == 1
            if element_labels.ngroups > len(scales) or not (facet == "item" or has_one_range):
                return ScaleGroups(facet, False, label, scales)
            by_element = {str(x): scales[name] for x, name in element_labels.first().items()}
            return ScaleGroups(facet, True, ratings[facet], by_element)
    raise DataError(
        f"Under Models= ({format_list(x.line.location for x in statements)}), a rating's scale "
        "depends on its person, on a facet entered twice or on several facets. raterstan requires "
        "the elements of one other facet to determine the scale."
    )


def _get_scale_name(statement: ModelStatement) -> str:
    """Return the scale's label. Unanchored dichotomies share one, since their threshold is 0."""
    if statement.scale.code == "D" and not any(statement.scale.thresholds.values()):
        return "dichotomous"
    return statement.scale.shared_name or f"model {statement.number}"


def choose_unused_option(statements: list[ModelStatement]) -> str:
    """Return the option `unused`. Dichotomies have no intermediate category to keep."""
    polytomous = [statement for statement in statements if statement.scale.code != "D"]
    for statement in polytomous:
        if statement.scale.has_keep_flag != polytomous[0].scale.has_keep_flag:
            statement.line.raise_unsupported("a mixture of scales with and without K")
    return "keep" if polytomous and polytomous[0].scale.has_keep_flag else "collapse"
