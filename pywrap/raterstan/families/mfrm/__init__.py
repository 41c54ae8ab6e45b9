"""Many-facet Rasch models, with the bootstrap of rater fit of Guo and Wind (2021)."""

from raterstan.families.mfrm.model import MFRM

__all__ = ["MFRM"]
