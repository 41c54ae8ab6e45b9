"""The indexed ratings and items of a cognitive diagnosis model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from raterstan.core.model_data import ModelData
from raterstan.core.parameter import Parameter
from raterstan.data.columns import MissingCodes, drop_blank_columns, select_columns
from raterstan.data.ratings.caseload import compute_shares, select_regressors
from raterstan.data.ratings.scores import ScoreRange
from raterstan.data.ratings.table import Ratings, index_ratings
from raterstan.families.cdm.data.items import ItemDesign, build_item_scales
from raterstan.families.cdm.data.q_matrix import QMatrix, format_labels, parse_q_matrix
from raterstan.families.cdm.spec import CDMSpec
from raterstan.utils.arrays import FloatArray, IntArray, factorize_codes


class PersonRaterPairs(NamedTuple):
    person: IntArray  # by pair
    rater: IntArray  # by pair
    rating_pair: IntArray  # by rating


@dataclass(frozen=True, eq=False, repr=False)
class CDMData(ModelData[CDMSpec]):
    ratings: Ratings
    items: ItemDesign
    caseload_facets: tuple[str, ...] = ()  # on whose shares the persons' profiles are regressed

    @property
    def q(self) -> QMatrix:
        return self.items.q

    @property
    def observations(self) -> Ratings:
        return self.ratings

    @cached_property
    def sizes(self) -> dict[str, int]:
        return self.ratings.count_observations_and_elements() | {
            "attributes": len(self.q.attributes)
        }

    @cached_property
    def pairs(self) -> PersonRaterPairs:
        person, rater = self.ratings.codes["person"], self.ratings.get_codes("rater")
        (pair_person, pair_rater), rating_pair = factorize_codes(person, rater)
        return PersonRaterPairs(pair_person, pair_rater, rating_pair)

    @cached_property
    def caseload_regressors(self) -> csr_array[Any]:
        return select_regressors(compute_shares(self.ratings, self.caseload_facets))[0]

    @property
    def category_scores(self) -> FloatArray:
        """The (category, rating) scores in the user's units; NaN above the item's highest."""
        return self.items.scales.scores[:, self.ratings.codes["item"]]

    @cached_property
    def log_pattern_count(self) -> FloatArray:
        """For each person, the log of the number of possible response patterns."""
        codes, log_category_count = self.ratings.codes, np.log(self.items.scales.step_count + 1)
        return np.bincount(codes["person"], log_category_count[codes["item"]])

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        labels, items, raters = self.ratings.labels, self.items, self.spec.raters
        persons, attributes = labels["person"], self.q.attributes
        parameters = {
            "mastery": Parameter((persons, attributes), is_structural=False, is_derived=True),
            "intercept": Parameter((items.build_intercept_labels(),)),
            "effects": Parameter((items.build_effect_labels(),)),
            "guess": Parameter((items.labels,)),
            "slip": Parameter((items.labels,)),
            "prevalence": Parameter((attributes,)),
            # There can be 1,024 shares, so convergence is assessed on the prevalences instead.
            "share": Parameter((self.q.profile_labels,), is_structural=False),
        }
        if raters:
            parameters["severity"] = Parameter((labels["rater"],), sums_to_zero=raters != "hrm")
        if raters == "hrm":
            parameters["variability"] = Parameter((labels["rater"],))
        if raters == "random":
            parameters["severity_sd"] = Parameter((labels["rater"],))
            pairs = self.build_pair_labels()
            parameters["pair_severity"] = Parameter((pairs,), is_structural=False)
        offset = 0
        for facet in self.spec.facets:
            axis = labels[facet]
            parameters[facet] = Parameter((axis,), sums_to_zero=True, stan_slice=("facet", offset))
            offset += len(axis)
        return parameters

    def build_pair_labels(self) -> pd.Index:
        """Label each pair by person and rater, or by person alone if the data have no raters."""
        labels = self.ratings.labels
        persons = labels["person"][self.pairs.person]
        if "rater" not in labels:
            return persons
        return pd.MultiIndex.from_arrays([persons, labels["rater"][self.pairs.rater]])


def index_data(
    spec: CDMSpec,
    table: pd.DataFrame,
    q: pd.DataFrame | None,
    columns: Mapping[str, str] | None = None,
    missing: MissingCodes = (),
    scores: ScoreRange | Mapping[object, ScoreRange] | None = None,
) -> CDMData:
    """Validate and index the ratings and `q` as `CDM.prepare` does, but not the rating design."""
    optional = [] if spec.raters else ["rater"]
    table = select_columns(table, [x for x in spec.roles if x not in optional], optional, columns)
    present_columns = drop_blank_columns(table, optional)
    facets = [role for role in spec.roles if role != "score" and role in present_columns]
    ratings = index_ratings(table, facets, missing, scores)
    labels = ratings.labels["item"]
    q_matrix = parse_q_matrix(q, labels, (columns or {}).get("item", "item"))
    items = ItemDesign.from_q_matrix(labels, q_matrix, spec.rule, build_item_scales(ratings, table))
    notes = ratings.get_notes(table.index)
    if len(q_matrix.unrated_items):
        unrated_items = format_labels("item", q_matrix.unrated_items)
        notes.append(f"The data have no ratings for the Q-matrix's {unrated_items}.")
    return CDMData(spec, ratings, items, notes=notes)
