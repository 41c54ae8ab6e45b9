"""Rankings indexed for one forced-choice ranking model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.core.parameter import Parameter
from raterstan.data.linking import label_components
from raterstan.families.common.rankings import RankingData
from raterstan.families.fcrm.data.entry_indices import EntryIndices
from raterstan.families.fcrm.data.orientation import TraitOrientation
from raterstan.families.fcrm.spec import FCRMSpec
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues, factorize_codes


class RaterPersonPairs(NamedTuple):
    """The observed combinations of a rater and a person."""

    rater: IntArray
    person: IntArray
    entry_pair: IntArray  # the index of each entry's pair


@dataclass(frozen=True, eq=False, repr=False)
class FCRMData(RankingData[FCRMSpec]):
    """The rankings and statements, with the index arrays of the likelihood."""

    @cached_property
    def sizes(self) -> dict[str, int]:
        labels, roles = self.rankings.labels, ["person", "rater", "task", "block"]
        return {
            "rankings": len(self.rankings),
            **{f"{role}s": len(labels[role]) for role in roles if role in labels},
            "statements": len(self.statements.trait),
            "traits": len(self.statements.traits),
        }

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        spec, labels, traits = self.spec, self.rankings.labels, self.statements.traits
        per_item, per_trait = Parameter((labels["item"],)), Parameter((traits,))
        parameters = {"trait": Parameter((labels["person"], traits), is_structural=False)}
        if spec.is_dominance:
            parameters |= {"loading": per_item, "intercept": per_item}
        else:
            parameters |= {"location": per_item, "latitude": per_trait}
        parameters["correlation"] = Parameter((traits, traits.rename("other_trait")))
        if "discrimination" in self.statement_parameters:
            parameters["discrimination"] = per_item if spec.discrimination == "item" else per_trait
        if not spec.discrimination:
            parameters["trait_sd"] = per_trait
        if spec.leniency:
            parameters["leniency"] = Parameter((labels["rater"],), sums_to_zero=True)
        if spec.leniency == "random":
            person, rater = labels["person"][self.pairs.person], labels["rater"][self.pairs.rater]
            pair_labels = pd.MultiIndex.from_arrays([person, rater])
            parameters["leniency_sd"] = Parameter((labels["rater"],))
            parameters["pair_leniency"] = Parameter((pair_labels,), is_structural=False)
        if spec.tasks:
            parameters["task_difficulty"] = Parameter((labels["task"],), sums_to_zero=True)
        return parameters

    @property
    def statement_parameters(self) -> list[str]:
        """The names of the statements' parameters, including a discrimination shared by trait."""
        if self.spec.is_dominance:
            return ["loading", "intercept"]
        return ["location", "discrimination"] if self.spec.discrimination else ["location"]

    @property
    def item_level_parameters(self) -> list[str]:
        """The `statement_parameters` that have one element per statement."""
        return ["location"] if self.spec.discrimination == "trait" else self.statement_parameters

    @property
    def signed_parameter(self) -> str:
        """The name of the parameter whose sign is a statement's direction."""
        return self.statement_parameters[0]

    @cached_property
    def orientation(self) -> TraitOrientation:
        trait, keying = self.statements.trait, self.statements.keying
        return TraitOrientation(trait, keying, self.spec.tasks, self.signed_parameter)

    @cached_property
    def pairs(self) -> RaterPersonPairs:
        codes = map(self.rankings.get_entry_codes, ["rater", "person"])
        (rater, person), entry_pair = factorize_codes(*codes)
        return RaterPersonPairs(rater, person, entry_pair)

    @cached_property
    def indices(self) -> EntryIndices:
        spec, rankings, item_trait = self.spec, self.rankings, self.statements.trait
        person, rater, task = map(rankings.get_entry_codes, ["person", "rater", "task"])
        leniency_index = self.pairs.entry_pair if spec.leniency == "random" else rater
        return EntryIndices.from_codes(
            item_trait,
            np.arange(len(item_trait)) if spec.discrimination == "item" else item_trait,
            person=person,
            task=task if spec.tasks else np.zeros_like(task),
            leniency_index=leniency_index if spec.leniency else np.zeros_like(rater),
            item=rankings.entry_item,
        )

    @cached_property
    def item_set(self) -> IntArray:
        """Each statement's connected component, where statements that share a block are linked."""
        rankings, item_count = self.rankings, len(self.statements.trait)
        (item, block), _ = factorize_codes(rankings.entry_item, rankings.get_entry_codes("block"))
        component = label_components(item, item_count + block, item_count + int(block.max()) + 1)
        return np.unique(component[:item_count], return_inverse=True)[1]

    def build_point(self, labeled_values: Mapping[str, pd.Series]) -> ParameterValues:
        """Convert labeled values, such as a simulation's truth, to the arrays of `parameters`."""
        return {
            name: labeled_values[name].loc[x.build_index()].to_numpy().reshape(x.shape)
            for name, x in self.parameters.items()
        }


def center_within_sets(values: FloatArray, item_set: IntArray) -> FloatArray:
    return values - (np.bincount(item_set, values) / np.bincount(item_set))[item_set]
