"""The public class of the consensus models."""

import warnings
from collections.abc import Mapping
from itertools import product
from typing import Any, ClassVar, Literal

import pandas as pd

from raterstan.api.comparison import Comparison, compare
from raterstan.api.model import Model
from raterstan.core.estimator import Estimator
from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.data.columns import MissingCodes
from raterstan.data.ratings.scores import ScoreRange
from raterstan.data.scoring import ScoringOptions
from raterstan.families.cct.data.indexing import index_panel
from raterstan.families.cct.data.model_data import CCTData, FixOption, parse_fixes, validate_design
from raterstan.families.cct.estimators.least_squares import fit_least_squares
from raterstan.families.cct.estimators.mcmc import CCTMCMC
from raterstan.families.cct.estimators.ml import BoundedML
from raterstan.families.cct.estimators.regularized import RegularizedLikelihood
from raterstan.families.cct.fit import CCTFit
from raterstan.families.cct.likelihood import CCTLikelihood
from raterstan.families.cct.simulation import CCTSimulationDesign
from raterstan.families.cct.spec import BIAS_PARAMETERS, EASINESS_OPTIONS, CCTSpec
from raterstan.utils.errors import ConvergenceWarning
from raterstan.utils.validation import validate_choice, validate_number


class CCT(CCTSpec, Model[CCTFit]):
    """A continuous cultural consensus model (France and Batchelder, 2015).

    It estimates each person's consensus score and each rater's competence without an answer key,
    by regularized likelihood ("regularized"), bounded maximum likelihood ("ml") or MCMC ("mcmc").

    Parameters
    ----------
    easiness : {None, "multiplicative", "additive"}, default None
        How a person's easiness to rate combines with a rater's competence in the precision of a
        rating. With None, the precision is the competence.
    bias : {"additive", "multiplicative", "both", None}, default "additive"
        Whether each rater has a shift, a scale, both or neither.
    priors : str or dict, default "default"
        MCMC only. "default", or overrides such as ``{"competence": "gamma(2, 2)"}``.

    Raises
    ------
    DataError
        If an option or a prior is invalid.

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.CCT(bias="additive")
    >>> fit = model.fit(model.simulate(raters=4, seed=1).data)
    >>> fit.parameters()
    ['consensus', 'competence', 'shift']
    >>> fit.converged, fit.one_culture
    (True, True)
    """

    estimators: ClassVar[Mapping[str, type[Estimator[Any]]]] = {
        "regularized": RegularizedLikelihood,
        "ml": BoundedML,
        "mcmc": CCTMCMC,
    }
    likelihood_class = CCTLikelihood
    design_class = CCTSimulationDesign
    fit_class = CCTFit

    def prepare(
        self,
        data: pd.DataFrame,
        *,
        columns: Mapping[str, str] | None = None,
        missing: MissingCodes = (),
        scores: ScoreRange | None = None,
        attributes: Literal["sum", "mca"] = "sum",
        random_assignment: bool = False,
        precision: float | None = None,
        bound: float | None = None,
        fix: FixOption | None = None,
    ) -> CCTData:
        """Validate and index the data.

        Parameters
        ----------
        data : DataFrame
            One row per rating, with `person` (the object rated), `rater` and `score`; or one row
            per rubric attribute, which an `item` column names.
        columns : dict, optional
            The data's names for those columns, such as ``{"person": "essay"}``.
        missing : list, optional
            Codes that represent a missing score.
        scores : tuple of float, optional
            The lowest and highest valid score. Without it, outlying scores are rejected.
        attributes : {"sum", "mca"}, default "sum"
            Whether a rubric's attributes are summed, or scaled by multiple correspondence analysis.
        random_assignment : bool, default False
            Whether persons were assigned at random, which permits unlinked subsets of raters.
        precision : float, optional
            A target standard error for the consensus scores. It adds the table "more_raters".
        bound : float, optional
            Only for ``method="ml"``. The upper bound on competence and easiness; by default 5.
        fix : dict or list of int, optional
            Only for ``method="ml"``. Parameters to fix at their estimates in the model without
            bias, as ``{"consensus": "partial"}`` or as the paper's vector, ``[1, 0, 0, 0]``.

        Returns
        -------
        CCTData
            The indexed ratings and the options.

        Raises
        ------
        DataError
            If the data or options are invalid, or the design does not identify the model.
        """
        validate_choice("attributes", attributes, ["sum", "mca"])
        for name, value in {"bound": bound, "precision": precision}.items():
            if value is not None:
                validate_number(name, value, 1e-50, 1e50)
        fixes = {} if fix is None else parse_fixes(fix, self)
        panel = index_panel(data, ScoringOptions(columns, missing, scores), attributes)
        notes = [*panel.notes, *validate_design(panel, bool(self.bias), random_assignment)]
        least_squares = fit_least_squares(panel, bool(self.bias))
        return CCTData(self, panel, least_squares, bound, fixes, precision, notes=notes)

    @staticmethod
    def compare(data: pd.DataFrame, **options: Any) -> Comparison:
        """Fit all twelve models, and tabulate them as in the paper's Tables 1 and 2.

        Parameters
        ----------
        data : DataFrame
            The ratings, as for `fit`.
        **options
            The options of `fit`, for every model.

        Returns
        -------
        Comparison
            One row per model, with the columns of the table "summary"; under MCMC also DIC and
            LOO. The column `converged` and the notes replace any ConvergenceWarning.

        Raises
        ------
        DataError
            If the data or options are invalid for any of the models.

        Examples
        --------
        >>> import raterstan as rs
        >>> table = rs.CCT.compare(rs.CCT().simulate(seed=1).data)
        >>> table["parameters"].head(2).to_dict()
        {'CCT-Basic': 64, 'CCT-Basic+': 77}
        """
        models = [CCT(*variant) for variant in product(EASINESS_OPTIONS, BIAS_PARAMETERS)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits = {model.name: model.fit(data, **options) for model in models}
        rows = [fit.table("summary") for fit in fits.values()]
        table = pd.concat(rows)
        if fits[models[0].name].state.has_draws:
            table = table.join(compare(fits)[["dic", "elpd", "elpd_diff", "elpd_diff_se"]])
        return Comparison.from_fits(attach_notes(table, get_notes(rows[0])), fits)
