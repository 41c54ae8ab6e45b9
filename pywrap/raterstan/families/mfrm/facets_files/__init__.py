"""Reading the specification and data files of the Facets program."""

from raterstan.families.mfrm.facets_files.analysis import FacetsAnalysis, read_facets

__all__ = ["FacetsAnalysis", "read_facets"]
