"""The public class of the Rasch ipsative model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import pandas as pd

from raterstan.api.model import Model
from raterstan.data.columns import MissingCodes, normalize_name
from raterstan.data.rankings.pairs import select_responses
from raterstan.families.rim.data.forms import build_form, find_linked_sets
from raterstan.families.rim.data.model_data import RIMData, index_responses
from raterstan.families.rim.data.validation import split_groups, validate_design
from raterstan.families.rim.estimators.mcmc import RIMSampler
from raterstan.families.rim.fit import RIMFit
from raterstan.families.rim.likelihood import RIMLikelihood
from raterstan.families.rim.simulation import RIMSimulationDesign
from raterstan.families.rim.spec import RIMSpec
from raterstan.utils.errors import DataError
from raterstan.utils.validation import validate_choice


class RIM(RIMSpec, Model[RIMFit]):
    """The Rasch ipsative model for paired comparisons and ranked blocks (Wang et al., 2017).

    The log odds of choosing one statement over another is the difference in trait plus utility.
    Each person's traits sum to 0. With one trait, this is the Bradley-Terry model.

    Parameters
    ----------
    priors : str or dict, default "default"
        "default", "paper", or overrides such as ``{"utility": "normal(0, 3)"}``.

    Raises
    ------
    DataError
        If `priors` is invalid.

    Examples
    --------
    >>> import raterstan as rs
    >>> model = rs.RIM()
    >>> simulation = model.simulate(persons=50, seed=1)
    >>> simulation.data.columns.tolist()
    ['person', 'first', 'second', 'chosen']
    >>> key = simulation.options["statements"]
    >>> fit = model.fit(simulation.data, statements=key, seed=1)  # doctest: +SKIP
    >>> fit.table("traits")  # doctest: +SKIP
    """

    estimators: ClassVar = {"mcmc": RIMSampler}
    likelihood_class = RIMLikelihood
    design_class = RIMSimulationDesign
    fit_class = RIMFit

    def prepare(
        self,
        data: pd.DataFrame,
        *,
        statements: pd.DataFrame | None = None,
        columns: Mapping[str, str] | None = None,
        missing: MissingCodes = (),
        most: Literal["lowest", "highest"] = "lowest",
        groups: str | None = None,
        random_assignment: bool = False,
    ) -> RIMData:
        """Validate and index the data.

        Parameters
        ----------
        data : DataFrame
            One row per pair, with `person`, `first`, `second` and `chosen`, or with `person`,
            `winner` and `loser`; one row per ranked statement, with `person`, `block`, `item` and
            `rank`; or one row per block, with `person`, `block`, `most` and `least`.
        statements : DataFrame, optional
            The key, with `statement` and `trait`. Ranked blocks may have a `trait` column instead.
        columns : dict, optional
            The data's name for each of those columns, where it differs.
        missing : scalar or list, optional
            The codes of a missing response, such as "tie".
        most : {"lowest", "highest"}, default "lowest"
            Whether the lowest rank, 1, or the highest rank marks the most preferred statement.
        groups : str, optional
            A column with 2 to 12 groups of persons, between which the utilities are compared.
        random_assignment : bool, default False
            Whether persons were randomly assigned to forms, which then need no common persons.

        Returns
        -------
        RIMData
            The indexed responses, and those of each group.

        Raises
        ------
        DataError
            If the data or options are invalid, or the design does not identify the model.
        """
        extra_roles = []
        if groups is not None:
            names = map(normalize_name, data.columns)
            validate_choice("The column of groups", normalize_name(groups), names)
            extra_roles, columns = ["group"], {**(columns or {}), "group": groups}
        table = select_responses(data, extra_roles, columns, statements, missing)
        model_data = index_responses(self, table, statements, missing, most)
        notes = [*model_data.notes, *validate_design(model_data, random_assignment)]
        if groups is None:
            return replace(model_data, notes=notes)
        group_tables, group_notes = split_groups(table, model_data, missing)
        group_data = {}
        for group, rows in group_tables.items():
            try:
                group_data[group] = index_responses(self, rows, statements, missing, most)
                validate_design(group_data[group], random_assignment)
            except DataError as error:
                raise DataError(f"Group {group}: {error}") from error
        return replace(model_data, groups=group_data, notes=notes + group_notes)

    @staticmethod
    def design(
        statements: pd.DataFrame, linking: Literal["complete", "minimum"] = "minimum"
    ) -> pd.DataFrame:
        """Build a form of between-trait pairs that puts all statements on a common scale.

        Parameters
        ----------
        statements : DataFrame
            The key, with `statement` and `trait`.
        linking : {"minimum", "complete"}, default "minimum"
            "minimum" is a ring that uses each statement twice. "complete" has every between-trait
            pair, with the sides counterbalanced.

        Returns
        -------
        DataFrame
            One row per pair, with `first` and `second`.

        Raises
        ------
        DataError
            If the key is invalid, or for "minimum" if a trait has over half of the statements.

        Examples
        --------
        >>> import pandas as pd
        >>> import raterstan as rs
        >>> key = pd.DataFrame({"statement": [*"abcd"], "trait": [*"xxyy"]})
        >>> rs.RIM.design(key).to_numpy().tolist()
        [['a', 'c'], ['c', 'b'], ['b', 'd'], ['d', 'a']]
        """
        return build_form(statements, linking)

    @staticmethod
    def linking(pairs: pd.DataFrame, statements: pd.DataFrame) -> pd.DataFrame:
        """Report which statements a form puts on a common scale. It requires no responses.

        Parameters
        ----------
        pairs : DataFrame
            The form: one row per pair, with `first` and `second`.
        statements : DataFrame
            The key, with `statement` and `trait`.

        Returns
        -------
        DataFrame
            `trait`, `scale`, `statements_on_scale` and `utility_identified`, by statement.

        Raises
        ------
        DataError
            If either table is invalid, or the key lacks a paired statement.

        Examples
        --------
        >>> import pandas as pd
        >>> import raterstan as rs
        >>> key = pd.DataFrame({"statement": [*"abcd"], "trait": [*"xxyy"]})
        >>> pairs = pd.DataFrame({"first": ["a", "b"], "second": ["c", "d"]})
        >>> rs.RIM.linking(pairs, key)["scale"].tolist()
        [1, 2, 1, 2]
        """
        return find_linked_sets(pairs, statements).to_table()
