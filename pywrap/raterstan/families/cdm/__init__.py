"""Cognitive diagnosis with rater effects (Li, Wang and Xie, 2020)."""

from raterstan.families.cdm.model import CDM

__all__ = ["CDM"]
