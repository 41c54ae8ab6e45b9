"""The public class of cognitive diagnosis models."""

from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from raterstan.api.model import Model
from raterstan.data.columns import MissingCodes
from raterstan.data.ratings.scores import ScoreRange
from raterstan.families.cdm.data.model_data import CDMData, index_data
from raterstan.families.cdm.data.validation import prepare_design
from raterstan.families.cdm.estimators.mcmc import CDMSampler
from raterstan.families.cdm.fit import CDMFit
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood
from raterstan.families.cdm.simulation.design import CDMSimulationDesign
from raterstan.families.cdm.spec import CDMSpec


class CDM(CDMSpec, Model[CDMFit]):
    """A cognitive diagnosis model with rater effects (Li, Wang and Xie, 2020).

    Parameters
    ----------
    rule : {"lcdm", "dina", "dino", "crum"}, default "lcdm"
        The condensation rule: how the attributes that an item requires combine.
    raters : {"facets", "random", "hrm", None}, default "facets"
        The rater effect. "facets" gives each rater a severity. "random" lets that severity vary
        over persons. "hrm", the hierarchical rater model, gives each rater a severity and a
        variability around a latent ideal score. None fits no rater effect.
    facets : sequence of str, optional
        The columns of further facets. It requires `raters` to be "facets" or "random".
    monotone : bool, default True
        Whether mastering an attribute can never lower an item's expected score. If False, the
        LCDM's interactions are unbounded, as in the paper.
    priors : {"default", "paper"} or dict, default "default"
        A set of priors, or overrides of the defaults such as ``{"severity": "normal(0, 1)"}``.

    Raises
    ------
    DataError
        If an option or a prior is invalid.

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.CDM(rule="dina")
    >>> model.name
    'facets-DINA'
    >>> simulation = model.simulate(persons=100, raters=3, seed=1)
    >>> q = simulation.options["q"]
    >>> q.columns.tolist()
    ['item', 'a1', 'a2', 'a3', 'a4', 'a5']
    >>> fit = model.fit(simulation.data, q=q, seed=1)  # doctest: +SKIP
    >>> profiles = fit.table("profiles")  # doctest: +SKIP
    """

    estimators: ClassVar = {"mcmc": CDMSampler}
    likelihood_class = CDMLikelihood
    design_class = CDMSimulationDesign
    fit_class = CDMFit

    def prepare(
        self,
        data: pd.DataFrame,
        *,
        q: pd.DataFrame | None = None,
        columns: Mapping[str, str] | None = None,
        missing: MissingCodes = (),
        scores: ScoreRange | Mapping[object, ScoreRange] | None = None,
        random_assignment: bool = False,
    ) -> CDMData:
        """Validate and index the ratings and the Q-matrix.

        Parameters
        ----------
        data : DataFrame
            One row per rating, with `person`, `item`, `score`, `rater` (optional if the model has
            no rater effect) and any further facets.
        q : DataFrame
            The Q-matrix, which is required: an `item` column, and a 0/1 column per attribute.
        columns : dict, optional
            The data's column name for each role, where it differs: ``{"rater": "Judge"}``.
        missing : scalar or list, optional
            The codes that denote a missing score.
        scores : tuple or dict, optional
            The lowest and highest score, or a dictionary of such pairs by item. By default each
            item ranges from the lowest score in the data to its own highest.
        random_assignment : bool, default False
            Whether persons were assigned to raters at random. If True, the profiles are not
            regressed on the raters, and raters need not be linked through shared persons.

        Returns
        -------
        CDMData
            The indexed ratings and items.

        Raises
        ------
        DataError
            If the ratings or the Q-matrix are invalid, or the design does not identify the model.
        """
        model_data = index_data(self, data, q, columns, missing, scores)
        return prepare_design(model_data, random_assignment)
