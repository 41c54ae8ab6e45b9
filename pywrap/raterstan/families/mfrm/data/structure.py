"""The options that determine how ratings are modeled."""

from dataclasses import dataclass, field

import pandas as pd

from raterstan.families.mfrm.data.anchors import Anchors
from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError


@dataclass(frozen=True)
class ModelStructure:
    """The rating scales, the constraints and the conventions under which ratings are modeled."""

    scale_labels: pd.Index
    scale_facet: str  # the facet whose element determines a rating's scale
    element_scale: IntArray  # the scale of each element of `scale_facet`
    anchors: Anchors  # abilities increase with the score, and all other measures decrease
    score_limits: IntArray | None = None  # under partial credit, each scale's lowest and highest
    keeps_gaps: bool = False  # whether an unobserved intermediate score counts as a step
    noncentered: str | None = None
    random_assignment: bool = False
    conventions: Conventions = field(default_factory=Conventions)

    def __post_init__(self) -> None:
        if self.noncentered in self.anchors.facets:
            raise DataError(
                f"The anchors already fix the origin of {self.noncentered}, so noncentered must "
                "name another facet. Centering all the others would overconstrain the measures."
            )
