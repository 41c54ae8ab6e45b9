"""The Stan programs of raterstan: templates, the catalogue of variants, and the renderer."""

from stanmodels.catalogue import VARIANTS, Variant, find
from stanmodels.renderer import render

__all__ = ["VARIANTS", "Variant", "find", "render"]
