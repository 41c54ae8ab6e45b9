"""Validation of the design, and of the groups of persons that are to be compared."""

import pandas as pd

from raterstan.data.columns import (
    MissingCodes,
    encode_labels,
    find_missing_codes,
    raise_for_invalid_rows,
    validate_label_collisions,
)
from raterstan.data.linking import find_linked_subsets, format_subsets
from raterstan.families.common.rankings import MIN_PERSON_COUNT
from raterstan.families.rim.data.model_data import RIMData
from raterstan.utils.arrays import factorize_codes
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count

MAX_TRAIT_COUNT, MAX_STATEMENT_COUNT, MAX_GROUP_COUNT = 60, 2000, 12


def validate_design(data: RIMData, random_assignment: bool) -> list[str]:
    """Raise DataError if the design is too large or does not identify the model. Return a note
    for each link that depends on `random_assignment`."""
    for noun, maximum in {"traits": MAX_TRAIT_COUNT, "statements": MAX_STATEMENT_COUNT}.items():
        if data.sizes[noun] > maximum:
            raise DataError(f"The data have {data.sizes[noun]:,} {noun}; the limit is {maximum:,}.")
    if not data.is_multidimensional:
        return []
    if (person_count := data.sizes["persons"]) < MIN_PERSON_COUNT:
        raise DataError(
            f"The data have {format_count(person_count, 'person')}; at least {MIN_PERSON_COUNT} "
            "are required to estimate the trait covariance matrix."
        )
    if len(data.rankings) == person_count:
        raise DataError(
            "The trait variances are not identified: each person has only one "
            f"{data.response_noun}. Check the person column, or assign all statements to one trait."
        )
    trait = data.statements.trait[data.rankings.entry_item]
    subsets = find_linked_subsets(data.rankings.entry_ranking, trait, data.statements.traits)
    if len(subsets) > 1:
        raise DataError(
            f"The traits form {len(subsets)} subsets that are never compared: "
            f"{format_subsets(subsets)}. Add pairs that link them, or fit each subset separately."
        )
    return data.validate_statement_linking(random_assignment)


def split_groups(
    table: pd.DataFrame, data: RIMData, missing: MissingCodes
) -> tuple[dict[object, pd.DataFrame], list[str]]:
    """Return the rows of `table` by group, and a note on any persons whose group is missing."""
    cell_index = factorize_codes(data.linked_sets.set_index, data.statements.trait)[1]
    if cell_index.max() + 1 == data.sizes["statements"]:
        raise DataError(
            "Differential statement functioning is confounded with group differences in the "
            "traits, because no two statements of a trait are linked. Omit the option groups."
        )
    table = table.assign(group=table["group"].mask(find_missing_codes(table["group"], missing)))
    table = table[table["person"].notna()]
    first_group = table.groupby("person", observed=True)["group"].transform("first")
    differs = table["group"].notna() & (table["group"].astype(object) != first_group.astype(object))
    raise_for_invalid_rows(table, differs, "this person is in another group in an earlier row.")
    notes = []
    if ungrouped_count := table["person"][first_group.isna()].nunique():
        subject = format_count(
            ungrouped_count, "person has no group and is", "persons have no group and are"
        )
        notes.append(f"{subject} excluded from the group comparison.")
    table = table.assign(group=first_group)[first_group.notna()]
    if not 2 <= (group_count := table["group"].nunique()) <= MAX_GROUP_COUNT:
        raise DataError(
            f"The data have {format_count(group_count, 'group')}; a group comparison requires 2 "
            f"to {MAX_GROUP_COUNT}."
        )
    codes, groups = encode_labels(table, "group")
    validate_label_collisions(groups)
    return {group: table[codes == code] for code, group in enumerate(groups)}, notes
