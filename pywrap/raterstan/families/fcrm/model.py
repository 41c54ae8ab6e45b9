"""The public class of the forced-choice ranking models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import pandas as pd

from raterstan.api.model import Model
from raterstan.data.columns import MissingCodes
from raterstan.data.rankings.statements import index_statements
from raterstan.data.rankings.table import describe_rank_direction, index_rankings
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.data.validation import select_model_columns, validate_design
from raterstan.families.fcrm.estimators.mcmc import FCRMSampler
from raterstan.families.fcrm.fit import FCRMFit
from raterstan.families.fcrm.likelihood import FCRMLikelihood
from raterstan.families.fcrm.simulation import FCRMSimulationDesign
from raterstan.families.fcrm.spec import FCRMSpec


class FCRM(FCRMSpec, Model[FCRMFit]):
    """A forced-choice ranking model: ideal point (Hung & Huang, 2022) or dominance (2PL-RANK).

    Parameters
    ----------
    discrimination : {"item", "trait", None}, default "item"
        One per statement or per trait (the 2P models), or None (the 1P models).
    leniency : {"fixed", "random", None}, optional
        Fixed per rater (the -L models), random over each rater's persons (the -RL models), or
        None. The default is "fixed" for the ideal-point process, and None for dominance.
    tasks : bool, default False
        Whether each task has a difficulty (the MF models).
    priors : str or dict, default "default"
        "default", "paper", or overrides such as ``{"location": "normal(0, 3)"}``.
    process : {"ideal_point", "dominance"}, default "ideal_point"
        The response process. Under "dominance", a statement's utility is
        ``loading * trait + intercept``.

    Raises
    ------
    DataError
        If an option or prior is invalid, or if the dominance process is combined with leniency or
        with a `discrimination` other than "item".

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.FCRM(leniency="fixed")
    >>> model.name
    '2P-FCRM-L'
    >>> data = model.simulate(persons=100, raters=3, keyed=True, seed=1).data
    >>> data.columns.tolist()
    ['person', 'rater', 'block', 'item', 'trait', 'rank', 'keying']
    >>> fit = model.fit(data, seed=1)  # doctest: +SKIP
    >>> fit.table("raters")  # doctest: +SKIP
    """

    estimators: ClassVar = {"mcmc": FCRMSampler}
    likelihood_class = FCRMLikelihood
    design_class = FCRMSimulationDesign
    fit_class = FCRMFit

    def prepare(
        self,
        data: pd.DataFrame,
        *,
        columns: Mapping[str, str] | None = None,
        statements: pd.DataFrame | None = None,
        missing: MissingCodes = (),
        most: Literal["lowest", "highest"] = "lowest",
        random_assignment: bool = False,
    ) -> FCRMData:
        """Validate and index the rankings.

        Parameters
        ----------
        data : DataFrame
            One row per statement in a ranking, with `person`, `block`, `item`, `trait` and `rank`
            (blank if unranked), and optionally `rater`, `task` and `keying`. If `statements` lists
            the blocks, one row per ranking also works, with `most` and `least` in place of `item`
            and `rank`.
        columns : dict, optional
            The data's name for each of those columns, where it differs.
        statements : DataFrame, optional
            A key with `statement` and `trait` or `keying`, if `data` lacks those columns.
        missing : scalar or list, optional
            Codes for a missing rank, such as 0 or 9.
        most : {"lowest", "highest"}, default "lowest"
            Whether the lowest rank, 1, or the highest marks the most preferred statement.
        random_assignment : bool, default False
            Whether persons were assigned at random to raters, tasks or forms that are not linked.

        Returns
        -------
        FCRMData
            The indexed rankings and statements.

        Raises
        ------
        DataError
            If the data are invalid, or the design does not identify the model.
        """
        table = select_model_columns(self, data, columns, statements, missing)
        rankings = index_rankings(table, missing, most)
        key = index_statements(table, rankings.labels["item"], statements)
        model_data = FCRMData(self, rankings, key)
        notes = rankings.get_notes() + key.notes + validate_design(model_data, random_assignment)
        return replace(model_data, notes=notes + describe_rank_direction(table, most))
