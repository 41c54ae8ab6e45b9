"""The many-facet Rasch model."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import pandas as pd

from raterstan.api.model import Model
from raterstan.data.columns import MissingCodes
from raterstan.data.ratings.scores import ScoreRange, find_unit
from raterstan.data.ratings.table import index_ratings
from raterstan.families.mfrm.data.anchors import (
    ANCHOR_COLUMNS,
    AnchorChoice,
    Anchors,
    parse_anchors,
    reconcile_thresholds,
)
from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.families.mfrm.data.model_data import Grouping, MFRMData
from raterstan.families.mfrm.data.preparation import (
    assign_scales,
    find_score_limits,
    index_scales,
    list_named_roles,
    select_rating_columns,
    validate_named_roles,
)
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.families.mfrm.data.structure import ModelStructure
from raterstan.families.mfrm.estimators.jml import JointEstimator
from raterstan.families.mfrm.estimators.mcmc import MFRMSampler
from raterstan.families.mfrm.estimators.mml import MarginalEstimator
from raterstan.families.mfrm.fit import MFRMFit
from raterstan.families.mfrm.likelihood.pointwise import MFRMLikelihood
from raterstan.families.mfrm.simulation import MFRMSimulationDesign
from raterstan.families.mfrm.spec import MFRMSpec
from raterstan.utils.validation import build_from_options, validate_choice


class MFRM(MFRMSpec, Model[MFRMFit]):
    """A many-facet Rasch model (Linacre, 1989) for scores on a rating scale.

    Parameters
    ----------
    scale : {"rating", "partial_credit"}, default "rating"
        Whether the items share their thresholds, or each has its own.
    slopes : bool, default False
        Whether each rater has a slope (discrimination). This requires MCMC.
    facets : list of str, optional
        The columns of any facets beyond person, rater and item.
    thresholds_by : str, default "item"
        Under partial credit, the facet whose elements have their own thresholds.
    priors : str or dict, default "default"
        MCMC only. Overrides by parameter, such as ``{"severity": "normal(0, 1)"}``.

    Raises
    ------
    DataError
        If an option is invalid, or a facet has a reserved name.

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.MFRM()
    >>> data = model.simulate(persons=60, raters=3, seed=1).data
    >>> fit = model.fit(data, seed=1)
    >>> fit.method, fit.converged
    ('mml', True)
    >>> fit.table("raters")["count"].to_dict()
    {'r1': 240, 'r2': 240, 'r3': 240}
    """

    option_columns: ClassVar = {"anchors": ANCHOR_COLUMNS}
    estimators: ClassVar = {"mml": MarginalEstimator, "jml": JointEstimator, "mcmc": MFRMSampler}
    likelihood_class = MFRMLikelihood
    design_class = MFRMSimulationDesign
    fit_class = MFRMFit

    @property
    def methods(self) -> list[str]:
        """The values of `method` that this model supports, the default first."""
        # JML would give an infinite slope to a rater who agrees with the others.
        return ["mcmc"] if self.slopes else super().methods

    def prepare(
        self,
        data: pd.DataFrame,
        *,
        columns: Mapping[str, str] | None = None,
        missing: MissingCodes = (),
        scores: ScoreRange | Mapping[object, ScoreRange] | None = None,
        unused: Literal["collapse", "keep"] = "collapse",
        anchors: AnchorChoice | None = None,
        noncentered: str | None = None,
        positive: Sequence[str] = ("person",),
        random_assignment: bool = False,
        rater_fit: Mapping[str, Any] | None = None,
        conventions: Mapping[str, Any] | None = None,
    ) -> MFRMData:
        """Validate and index the ratings.

        Parameters
        ----------
        data : DataFrame
            One row per rating, with `person`, `rater`, `score` and any further facets. Optional
            columns are `item`, and a `group` of persons to test for bias.
        columns : dict, optional
            The data's column name for each role, where they differ. The roles `weight`, `scale`,
            `second_FACET` and `opposing_FACET` are read only if they are named here.
        missing : list, optional
            Codes for a missing score.
        scores : tuple or dict, optional
            The lowest and highest possible score, or a dictionary of those by item.
        unused : {"collapse", "keep"}, default "collapse"
            Whether an unobserved intermediate score is removed from the scale or kept as a step.
        anchors : DataFrame or dict, optional
            Measures, group means and thresholds to fix, such as ``{"rater": {"R1": 0.4}}``.
        noncentered : str, optional
            The facet whose mean is not fixed at 0; by default the first without anchors.
        positive : list of str, default ("person",)
            The facets whose measures increase with the score, in tables and anchors.
        random_assignment : bool, default False
            Whether persons were assigned to raters at random. If so, ability is not regressed on
            the raters, which gains precision, and disconnected subsets are accepted.
        rater_fit : dict, optional
            Options of `MFRMFit.rater_fit`, for the fit's table and plot of rater fit.
        conventions : dict, optional
            Reporting conventions, such as ``{"origin": 50, "units_per_logit": 10}``.

        Returns
        -------
        MFRMData
            The indexed ratings, with their scales and anchors.

        Raises
        ------
        DataError
            If the data or an option is invalid.
        """
        validate_choice("unused", unused, ["collapse", "keep"])
        named_roles = list_named_roles(columns, ["person", "rater", "item", *self.facets])
        table, facets = select_rating_columns(self, data, columns, named_roles)
        validate_choice("noncentered", noncentered, [*facets, None])
        positive = [positive] if isinstance(positive, str) else list(positive or [])
        for facet in positive:
            validate_choice("A positive facet", facet, facets)
        reporting = build_from_options(Conventions, conventions or {}, "An option of conventions")
        for facet in reporting.agreement_facets:
            validate_choice("Each of agreement_facets", facet, facets)
        ratings = index_ratings(table, facets, missing, scores, named_roles)
        validate_named_roles(self, named_roles, ratings, noncentered)

        if "scale" in named_roles:
            (labels, element_scale), limits = index_scales(table, ratings, self.thresholds_by), None
        else:
            labels, element_scale = assign_scales(self, ratings)
            limits = find_score_limits(self, ratings, len(labels))
        fixed = Anchors()
        if anchors is not None:
            reversed_facets = [x for x in facets if (x in positive) != (x == "person")]
            fixed = parse_anchors(anchors, ratings.labels, labels, reversed_facets)
        ratings = ratings.refine_unit(find_unit([anchor.score for anchor in fixed.thresholds]))
        scale = element_scale[ratings.get_codes(self.thresholds_by)]
        structure = ModelStructure(
            labels,
            self.thresholds_by,
            element_scale,
            anchors=reconcile_thresholds(fixed, scale, ratings, labels),
            score_limits=limits,
            keeps_gaps=unused == "keep",
            noncentered=noncentered,
            random_assignment=random_assignment,
            conventions=reporting,
        )
        options = build_from_options(RaterFitOptions, rater_fit or {}, "An option of rater_fit")
        group = None
        if "group" in table and "group" not in facets:
            group = Grouping.from_series(table["group"].iloc[ratings.row_position])
        notes = [*ratings.get_notes(table.index), *fixed.notes]
        return MFRMData(
            self, ratings, structure, positive, table.index, group, options, notes=notes
        )
