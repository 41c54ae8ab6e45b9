"""Forced-choice ranking models with rater leniency (Hung and Huang, 2022)."""

from raterstan.families.fcrm.model import FCRM

__all__ = ["FCRM"]
