"""Differential statement functioning: differences in utility between groups of persons.

Each group is fitted separately, so it has its own trait means and covariance matrix.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.core.diagnostics import summarize_draws
from raterstan.core.parameter import Parameter
from raterstan.core.results import EstimationReport, Posterior
from raterstan.core.table_notes import attach_notes
from raterstan.families.rim.data.model_data import RIMData
from raterstan.families.rim.likelihood import compute_value_draws
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes
from raterstan.utils.formatting import format_count

CREDIBLE_LEVEL = 0.95
DRAW_COUNT = 4000  # each group's draws are repeated or thinned to this number


class _GroupValues(NamedTuple):
    """One group's statement values, in the order of the full data's statements."""

    draws: FloatArray  # (1, draw, statement)
    set_index: IntArray  # -1 for a statement that the group did not respond to


def compare_groups(data: RIMData, posteriors: Mapping[object, Posterior]) -> EstimationReport:
    """Compare each of `data.groups` with the first, the reference group."""
    reference, *focal_groups = posteriors
    trait = data.statements.trait
    reference_values, *focal_values = (
        _align_values(data.groups[group], posterior, data.statement_labels)
        for group, posterior in posteriors.items()
    )
    contrasts = [_compute_contrast(reference_values, x, trait) for x in focal_values]
    differences, shifts = (np.stack(x, axis=2) for x in zip(*contrasts, strict=True))
    groups = pd.Index(focal_groups, name="group")

    table = _summarize_differences(differences, groups, data.statement_labels)
    table.insert(0, "trait", np.tile(data.statements.trait_labels, len(groups)))
    table["flagged"] = _flag_differences(differences.reshape(-1, len(table)))
    notes = [
        f"Differences in utility from the reference group, {reference}, adjusted for the "
        "difference in trait means, which is the median difference of the trait's statements. "
        "Intervals are pointwise; a difference is flagged if the simultaneous "
        f"{CREDIBLE_LEVEL:.0%} credible band excludes 0."
    ]
    if table["difference"].isna().any():
        notes.append("A row is blank unless both groups link the statement to others of its trait.")
    tables = {"functioning": attach_notes(table, notes)}
    if data.is_multidimensional:
        means = _summarize_differences(shifts, groups, data.statements.traits)
        note = f"Differences in trait means from the reference group, {reference}."
        if means["difference"].isna().any():
            note += " They are blank unless both groups have all traits on a common scale."
        tables["group_means"] = attach_notes(means, [note])
    summary = (
        f"Differential statement functioning was flagged in {table['flagged'].sum():,} of "
        f"{format_count(table['difference'].count(), 'comparison')} (see the functioning table)."
    )
    issues = [
        f"Group {group}: {issue}"
        for group, posterior in posteriors.items()
        for issue in posterior.get_convergence_issues()
    ]
    return EstimationReport([summary], issues, tables)


def _align_values(group_data: RIMData, posterior: Posterior, labels: pd.Index) -> _GroupValues:
    draws = compute_value_draws(group_data, posterior)[np.newaxis]
    draw_index = np.linspace(0, draws.shape[1] - 1, DRAW_COUNT).round().astype(int)
    index = group_data.statement_labels.get_indexer(labels)
    set_index = np.where(index < 0, -1, group_data.linked_sets.set_index[index])
    return _GroupValues(draws[:, draw_index][..., index], set_index)


def _compute_contrast(
    reference: _GroupValues, focal: _GroupValues, trait: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return draws of the differences in utility and in trait means.

    With utilities centered on their mean, one statement's difference would bias the others of its
    trait. Centering on the median avoids that if most of a trait's statements are invariant.
    """
    value_difference = focal.draws - reference.draws
    joint_set = factorize_codes(reference.set_index + 1, focal.set_index + 1)[1]
    is_shared = (reference.set_index >= 0) & (focal.set_index >= 0)
    difference = np.full_like(value_difference, np.nan)
    shift = np.full((*difference.shape[:2], trait.max() + 1), np.nan)
    for code in np.unique(trait[is_shared]):
        mask = is_shared & (trait == code)
        mask &= joint_set == np.bincount(joint_set[mask]).argmax()  # the trait's largest linked set
        shift[..., code] = np.median(value_difference[..., mask], axis=-1)
        if mask.sum() > 1:
            difference[..., mask] = value_difference[..., mask] - shift[..., [code]]
    has_common_scale = len(set(joint_set[is_shared])) == 1
    return difference, shift - (shift.mean(axis=-1, keepdims=True) if has_common_scale else np.nan)


def _summarize_differences(draws: FloatArray, *axes: pd.Index) -> pd.DataFrame:
    return summarize_draws(draws, Parameter(axes)).rename(columns={"estimate": "difference"})


def _flag_differences(draws: FloatArray) -> IntArray:
    """Return the mask of the columns at which the simultaneous credible band excludes 0."""
    mean, sd = draws.mean(axis=0), draws.std(axis=0)
    is_free = sd > 0
    max_abs_z = (np.abs(draws - mean)[:, is_free] / sd[is_free]).max(axis=1, initial=0)
    return is_free & (np.abs(mean) > np.quantile(max_abs_z, CREDIBLE_LEVEL) * sd)
