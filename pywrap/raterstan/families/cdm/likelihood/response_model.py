"""The interface of a model of the ratings given the persons' attribute profiles."""

from abc import ABC, abstractmethod

import numpy as np

from raterstan.families.cdm.data.model_data import CDMData
from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues


class ResponseModel(ABC):
    """`person`, `item` and `category` hold each rating's codes. A response is one person's answer
    to one item, which several raters may score. A `profile` argument holds each person's index."""

    def __init__(self, data: CDMData) -> None:
        ratings, scales = data.ratings, data.items.scales
        self.items, self.person_count = data.items, data.sizes["persons"]
        self.person, self.item = ratings.codes["person"], ratings.codes["item"]
        self.response = self.person * len(self.items) + self.item
        self.category = ((ratings.score - scales.min_score[self.item]) // scales.unit).astype(int)

    def get_response_classes(self, profile: IntArray) -> IntArray:
        return self.items.profile_class.T[profile].ravel()

    def compute_rating_logits(self, point: ParameterValues, profile: IntArray) -> FloatArray:
        """Return the (category, rating) logits, with no effect of raters or further facets."""
        rating_class = self.get_response_classes(profile).take(self.response)
        return self.items.compute_category_logits(point).take(rating_class, axis=1)

    @abstractmethod
    def compute_log_likelihood(self, point: ParameterValues) -> FloatArray:
        """Return the (person, profile) log likelihood."""

    @abstractmethod
    def draw_probabilities(
        self, point: ParameterValues, profile: IntArray, rng: np.random.Generator, is_prior: bool
    ) -> FloatArray:
        """Draw any latent variables besides the profiles, from their prior if `is_prior` and else
        from their posterior, and return the (category, rating) probabilities given them."""

    @abstractmethod
    def compute_fair_probabilities(self, point: ParameterValues, profile: IntArray) -> FloatArray:
        """Return the (category, rating) probabilities with no rater effect."""
