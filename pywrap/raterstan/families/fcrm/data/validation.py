"""Validation of the columns and the design that a forced-choice ranking model requires."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from raterstan.data.columns import MissingCodes, drop_blank_columns
from raterstan.data.linking import find_linked_subsets, format_subsets, validate_linking
from raterstan.data.rankings.picks import select_rankings
from raterstan.families.common.rankings import MIN_PERSON_COUNT
from raterstan.families.fcrm.data.model_data import FCRMData, center_within_sets
from raterstan.families.fcrm.spec import FCRMSpec
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_count, format_list

_OPTION_WITHOUT_ROLE = {"rater": "leniency=None", "task": "tasks=False"}


def get_modeled_roles(spec: FCRMSpec) -> list[str]:
    """Return those of "rater" and "task" that have parameters."""
    return [role for role, option in [("rater", spec.leniency), ("task", spec.tasks)] if option]


def select_model_columns(
    spec: FCRMSpec,
    table: pd.DataFrame,
    columns: Mapping[str, str] | None,
    statements: pd.DataFrame | None,
    missing: MissingCodes,
) -> pd.DataFrame:
    """Return the columns that the model reads, named by role."""
    optional_roles, modeled_roles = ["trait", "rater", "task", "keying"], get_modeled_roles(spec)
    table = select_rankings(table, optional_roles, columns, statements, missing)
    for role in modeled_roles:
        if role not in table:
            simpler_model = "2PL-RANK" if spec.is_dominance else f"{spec.name[:2]}-FCRM"
            raise DataError(
                f"{spec.name} needs a '{role}' column. Name it with columns={{'{role}': ...}} or "
                f"--column {role}=NAME or, if there is none, fit a model with "
                f"{_OPTION_WITHOUT_ROLE[role]}, such as {simpler_model}."
            )
    return drop_blank_columns(table, [x for x in ["rater", "task"] if x not in modeled_roles])


def validate_design(data: FCRMData, random_assignment: bool) -> list[str]:
    """Raise DataError if the design does not identify the model. Return notes on its linking."""
    spec, rankings, labels = data.spec, data.rankings, data.rankings.labels
    if (person_count := data.sizes["persons"]) < MIN_PERSON_COUNT:
        raise DataError(
            f"The data have {format_count(person_count, 'person')}; the model requires at least "
            f"{MIN_PERSON_COUNT}. Check that the person column identifies the ratees."
        )
    if spec.leniency == "fixed" and len(labels["rater"]) < 2:
        raise DataError("Leniency is not identified with 1 rater. Use leniency=None.")
    if spec.tasks:
        _validate_tasks(data)
    person, notes = rankings.get_entry_codes("person"), []
    for role in get_modeled_roles(spec):
        codes = rankings.get_entry_codes(role)
        notes += validate_linking(f"{role}s", person, codes, labels[role], random_assignment)
    notes += data.validate_statement_linking(random_assignment)
    if spec.is_dominance and data.sizes["traits"] > 1:
        _validate_rotation(data)
    return notes


def _validate_tasks(data: FCRMData) -> None:
    rankings, labels = data.rankings, data.rankings.labels["task"]
    if len(labels) < 2:
        raise DataError("Task difficulty is not identified with 1 task. Use tasks=False.")
    subsets = find_linked_subsets(rankings.entry_item, rankings.get_entry_codes("task"), labels)
    if len(subsets) > 1:
        raise DataError(
            f"Some tasks share no statement with the others: {format_subsets(subsets)}. Their "
            "difficulties are confounded with their statements' parameters. Use tasks=False, or "
            "give each statement the same label in every task."
        )


def _validate_rotation(data: FCRMData) -> None:
    """Reject a dominance design whose likelihood is invariant to shearing one trait by another.

    That holds if adding a multiple of one trait to the others shifts their statements' utilities
    equally within each set, since the first trait's loadings then absorb the shift. The rank is
    evaluated at generic loadings.
    """
    item_trait, traits = data.statements.trait, data.statements.traits
    generic_loading = np.random.default_rng(0).uniform(1, 2, len(item_trait))
    pattern = np.eye(len(traits))[item_trait] * generic_loading[:, None]
    for index, name in enumerate(traits):
        is_other = item_trait != index
        item_set = np.unique(data.item_set[is_other], return_inverse=True)[1]
        columns = np.delete(pattern[is_other], index, axis=1).T
        contrasts = np.column_stack([center_within_sets(column, item_set) for column in columns])
        _, singular_values, vectors = np.linalg.svd(contrasts.T @ contrasts)
        is_confounded = (np.abs(vectors[singular_values < 1e-10]) > 1e-6).any(axis=0)
        if is_confounded.any():
            confounded = traits.delete(index)[is_confounded]
            raise DataError(
                f"{data.spec.name} cannot separate {format_list(confounded)} from {name} in this "
                "design: the traits can be rotated without changing any ranking's probability. "
                "For each trait, add blocks that compare two of its statements, or use "
                "statements in more than one block."
            )
