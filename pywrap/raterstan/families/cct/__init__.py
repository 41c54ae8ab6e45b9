"""Consensus scoring without an answer key (France and Batchelder, 2015)."""

from raterstan.families.cct.model import CCT

__all__ = ["CCT"]
