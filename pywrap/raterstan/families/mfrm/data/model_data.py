"""The validated ratings of a many-facet model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from raterstan.core.model_data import ModelData
from raterstan.core.parameter import Parameter
from raterstan.data.columns import encode_labels, format_label
from raterstan.data.ratings.table import Ratings
from raterstan.families.mfrm.data.parameters import POPULATION_PARAMETER, build_parameters
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.families.mfrm.data.structure import ModelStructure
from raterstan.families.mfrm.spec import MFRMSpec
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.validation import validate_choice


class Grouping(NamedTuple):
    """A facet, or any other partition of the ratings."""

    code: IntArray  # of each rating; -1 if it is in no group
    labels: pd.Index

    @classmethod
    def from_series(cls, groups: pd.Series) -> Self:
        has_group, code = groups.notna().to_numpy(), np.full(len(groups), -1)
        code[has_group], labels = encode_labels(groups[has_group].to_frame("group"), "group")
        return cls(code, labels)


@dataclass(frozen=True, eq=False, repr=False)
class MFRMData(ModelData[MFRMSpec]):
    ratings: Ratings
    structure: ModelStructure
    positive_facets: Sequence[str]  # whose reported measures increase with the score
    row_labels: pd.Index  # of the input table
    group: Grouping | None  # from the column `group`, unless that is a facet
    rater_fit_options: RaterFitOptions

    @property
    def observations(self) -> Ratings:
        return self.ratings

    @property
    def sizes(self) -> dict[str, int]:
        return self.ratings.count_observations_and_elements()

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        population = dict.fromkeys(["ability_mean", "ability_sd"], POPULATION_PARAMETER)
        return build_parameters(self.posterior_problem, self.spec.slopes) | population

    @property
    def nonperson_facets(self) -> list[str]:
        return list(self.ratings.labels)[1:]

    @property
    def grouping_names(self) -> list[str]:
        """The facets, followed by "group" if the data have that column."""
        return [*self.ratings.labels, "group"] if self.group else list(self.ratings.labels)

    @cached_property
    def posterior_problem(self) -> EstimationProblem:
        """The problem for MCMC. Priors keep extreme measures finite, so every rating is used."""
        return self.build_problem(has_priors=True)

    def build_problem(self, has_priors: bool = False) -> EstimationProblem:
        return EstimationProblem.from_ratings(self.ratings, self.structure, has_priors)

    def build_grouping(self, by: str | Mapping[Any, Any] | pd.Series) -> Grouping:
        """Group the ratings by a name in `grouping_names`, a column of the input table, or a
        mapping from person to group."""
        ratings, persons = self.ratings, self.ratings.labels["person"]
        if isinstance(by, pd.Series) and by.index.equals(self.row_labels):
            return Grouping.from_series(by.iloc[ratings.row_position])
        if isinstance(by, Mapping | pd.Series):
            group_by_person = {format_label(person): group for person, group in by.items()}
            groups = pd.Series([group_by_person.get(format_label(person)) for person in persons])
            if groups.isna().all() or len(group_by_person) < len(by):
                raise DataError(
                    "Give the groups as a column of the fitted data, or as a mapping with one "
                    f"entry per person: {format_list(persons)}."
                )
            code, labels = Grouping.from_series(groups)
            return Grouping(code[ratings.codes["person"]], labels)
        name = by if isinstance(by, str) else type(by).__name__
        validate_choice("A facet for bias", name, self.grouping_names)
        if self.group and name == "group":
            return self.group
        return Grouping(ratings.codes[name], ratings.labels[name])
