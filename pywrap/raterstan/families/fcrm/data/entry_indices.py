"""The indices of the parameters on which each entry, a statement in a ranking, depends."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from raterstan.utils.arrays import IntArray, factorize_codes


@dataclass(frozen=True)
class EntryIndices:
    """The factorization of the odds that the Stan program also uses.

    Ideal-point odds are psi(alpha * latitude) / psi(alpha * distance), and dominance odds are
    exp(loading * distance + intercept). Entries share far fewer distances (task, person, statement)
    and leniency-adjusted latitudes (leniency, statement), so each is computed once. A leniency
    index refers to a rater or, if leniency is random, to a rater-person pair.

    The field `a_b` holds the index of `b` for each `a`.
    """

    item_trait: IntArray
    item_discrimination: IntArray
    distance_task: IntArray
    distance_person: IntArray
    distance_item: IntArray
    latitude_leniency: IntArray
    latitude_item: IntArray
    entry_distance: IntArray
    entry_latitude: IntArray

    @classmethod
    def from_codes(
        cls,
        item_trait: IntArray,
        item_discrimination: IntArray,
        person: IntArray,
        task: IntArray,
        leniency_index: IntArray,
        item: IntArray,
    ) -> Self:
        """`person`, `task`, `leniency_index` and `item` have one code per entry."""
        distances, entry_distance = factorize_codes(task, person, item)
        latitudes, entry_latitude = factorize_codes(leniency_index, item)
        codes = [*distances, *latitudes, entry_distance, entry_latitude]
        return cls(item_trait, item_discrimination, *codes)

    def select_entries(self, entry_mask: IntArray) -> Self:
        distance = self.entry_distance[entry_mask]
        return self.from_codes(
            self.item_trait,
            self.item_discrimination,
            person=self.distance_person[distance],
            task=self.distance_task[distance],
            leniency_index=self.latitude_leniency[self.entry_latitude[entry_mask]],
            item=self.distance_item[distance],
        )

    @cached_property
    def distance_theta(self) -> IntArray:
        """Each distance's index in the flattened (person, trait) array."""
        trait_count = self.item_trait.max() + 1
        return self.distance_person * trait_count + self.item_trait[self.distance_item]
