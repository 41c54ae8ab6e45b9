"""The base class of all models, and the steps from a table to a fit."""

import secrets
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from inspect import unwrap
from pathlib import Path
from typing import Any, ClassVar, cast

import pandas as pd

from raterstan.api.fit import Fit
from raterstan.api.signatures import expand_options, get_section
from raterstan.core.estimator import Estimator
from raterstan.core.fit_state import FitState
from raterstan.core.likelihood import Likelihood
from raterstan.core.model_data import ModelData
from raterstan.core.priors import PriorChoice
from raterstan.core.simulation import Simulation, SimulationDesign, create_rng
from raterstan.core.spec import ModelSpec
from raterstan.core.stan_program import StanProgram
from raterstan.data.columns import normalize_name
from raterstan.data.screening import screen_table
from raterstan.inference.mcmc import MCMC
from raterstan.utils.errors import ConvergenceWarning, DataError
from raterstan.utils.progress import Progress
from raterstan.utils.validation import (
    build_from_options,
    get_option_names,
    get_signature,
    validate_choice,
    validate_count,
)


class Model[FitType: Fit[Any] = Fit](ModelSpec):
    """A model that can be fitted and simulated.

    A family's public class extends its `ModelSpec` and this, and sets the class attributes. The
    example in its docstring becomes that of its `fit`.
    """

    estimators: ClassVar[Mapping[str, type[Estimator[Any]]]]  # by method name, the default first
    likelihood_class: ClassVar[type[Likelihood[Any]]]
    design_class: ClassVar[type[SimulationDesign[Any]]]
    fit_class: ClassVar[type[Fit[Any]]]

    def __init_subclass__(cls) -> None:
        """Give `fit` and `simulate` the signatures and docstrings of this family's options."""
        super().__init_subclass__()
        if "estimators" in vars(cls):
            sources: list[Any] = [cls.prepare, *cls.estimators.values()]
            example = get_section(cls, "Examples")
            cls.fit = expand_options(unwrap(cls.fit), sources, example)  # type: ignore[method-assign]
            cls.simulate = expand_options(unwrap(cls.simulate), [cls.design_class])  # type: ignore[method-assign]

    @property
    def methods(self) -> list[str]:
        """The values of `method` that this model supports, the default first."""
        return list(self.estimators)

    @abstractmethod
    def prepare(self, data: pd.DataFrame) -> ModelData[Any]:
        """Validate and index the data.

        A family adds keyword options, which become options of `fit`. Loading a saved fit calls
        this again, so it must accept whatever an earlier release accepted.

        Parameters
        ----------
        data : DataFrame
            The observations, in long form.

        Returns
        -------
        ModelData
            The family's index arrays and labels.
        """

    def fit(
        self,
        data: pd.DataFrame,
        *,
        seed: int | None = None,
        method: str | None = None,
        priors: PriorChoice | None = None,
        progress: bool = True,
        drop: Iterable[object] = (),
        accept: Iterable[object] = (),
        **options: Any,
    ) -> FitType:
        """Fit the model.

        Parameters
        ----------
        data : DataFrame
            The observations, in long form.
        **options
            The family's options, and those of the estimator.
        seed : int, optional
            The same seed gives the same fit. By default one is drawn, and kept as `Fit.seed`.
        method : str, optional
            The estimator: one of `methods`, by default the first.
        priors : str or dict, optional
            MCMC only. The priors for this fit, in place of the model's.
        progress : bool, default True
            Whether to show progress on standard error.
        drop : list, optional
            Labels whose rows are excluded.
        accept : list, optional
            Labels that are fitted although their scores look like totals of others.

        Returns
        -------
        Fit
            The estimates, tables, plots and checks.

        Raises
        ------
        DataError
            If the data or options are invalid, or the design does not identify the model.
        StanError
            If CmdStan cannot be installed, or the program cannot be compiled or run.

        Warns
        -----
        ConvergenceWarning
            If the estimator did not converge. `Fit.doubts` gives the reasons.
        """
        model = self if priors is None else replace(self, priors=priors)  # type: ignore[type-var]
        method = method or ("mcmc" if options.get("program") else self.methods[0])
        estimator, options = model._build_estimator(method, options)
        seed = secrets.randbits(31) if seed is None else seed
        validate_count("seed", seed, 0)
        options |= {"drop": drop, "accept": accept}
        data, options, input_notes = screen_table(data, model.roles, options)
        model_data = model.prepare(data, **options)

        result = estimator.estimate_parameters(model_data, int(seed), Progress(progress))
        likelihood, inputs = model.likelihood_class(model_data), model._copy_inputs(data, options)
        state = FitState(model_data, likelihood, result, method, int(seed), inputs)
        fit = cast(FitType, model.fit_class(state.prepend_notes(input_notes)))
        if not fit.converged:
            message = " ".join([f"{self.name} did not converge.", *fit.doubts])
            warnings.warn(
                message, ConvergenceWarning, skip_file_prefixes=(str(Path(__file__).parent),)
            )
        return fit

    def simulate(self, *, seed: int | None = None, **options: Any) -> Simulation:
        """Simulate data from the model, by default in the design of its paper's simulation.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same data.
        **options
            The family's simulation design.

        Returns
        -------
        Simulation
            `data`, the generating values as `truth`, and as `options` any further tables that
            `fit` needs: ``model.fit(simulation.data, **simulation.options)``.

        Raises
        ------
        DataError
            If an option is unknown or invalid.
        """
        design = build_from_options(self.design_class, options, "A simulation option")
        return design.simulate(self, create_rng(seed))

    def stan_data(self, data: pd.DataFrame, **options: Any) -> dict[str, object]:
        """Build the data block of `stan_code`.

        Parameters
        ----------
        data : DataFrame
            The observations, in long form.
        **options
            Those options of `fit` that describe the data.

        Returns
        -------
        dict
            The value of each variable, including the priors' arguments.

        Raises
        ------
        DataError
            If the data or options are invalid.
        """
        return self.build_stan_program(data, **options).build_stan_data()

    def build_stan_program(self, data: pd.DataFrame, **options: Any) -> StanProgram[Any]:
        """Prepare the data as `fit` does for MCMC.

        Parameters
        ----------
        data : DataFrame
            The observations, in long form.
        **options
            Those options of `fit` that describe the data.

        Returns
        -------
        StanProgram
            The source of the program's data and initial values.

        Raises
        ------
        DataError
            If the data or options are invalid.
        """
        self._validate_options(options)
        data, options, _ = screen_table(data, self.roles, options)
        sampler = cast(type[MCMC], self.estimators["mcmc"])
        return sampler.program_class(self.prepare(data, **options))

    def _validate_options(self, options: Mapping[str, Any], *further_names: str) -> None:
        """Reject unknown names, and values of Boolean options such as "no", which is truthy."""
        parameters = get_signature(self.prepare).parameters
        valid_names = [*get_option_names(self.prepare), "drop", "accept", *further_names]
        for name, value in options.items():
            validate_choice(f"An option for fitting {self.name}", name, valid_names)
            if name in parameters and isinstance(parameters[name].default, bool):
                validate_choice(name, value or False, [False, True])

    def _build_estimator(
        self, method: str, options: Mapping[str, Any]
    ) -> tuple[Estimator[Any], dict[str, Any]]:
        """Return the estimator with its share of `options`, and the remaining options."""
        validate_choice(f"The method for {self.name}", method, self.methods)
        supported_names: dict[str, list[str]] = {}
        for name, candidate in self.estimators.items():
            supported_names[name] = get_option_names(candidate)
            if candidate.uses_priors:
                supported_names[name].append("priors")
        method_by_option = {x: name for name, names in supported_names.items() for x in names}
        self._validate_options(options, "seed", "method", "progress", *method_by_option)
        requested_names = list(options)
        if self != replace(self, priors="default"):  # type: ignore[type-var]
            requested_names.append("priors")
        for name in requested_names:
            if name in method_by_option and name not in supported_names[method]:
                required = method_by_option[name]
                raise DataError(
                    f"The option {name} requires method={required!r} (--method {required})."
                )
        arguments = {name: x for name, x in options.items() if name in method_by_option}
        remaining = {name: x for name, x in options.items() if name not in arguments}
        return self.estimators[method](**arguments), remaining

    def _copy_inputs(self, data: pd.DataFrame, options: Mapping[str, Any]) -> dict[str, Any]:
        """Copy the arguments of `prepare` for saving. Unread columns may be private: omit them."""
        inputs, column_names = deepcopy(dict(options)), options.get("columns") or {}
        for name, columns in self.option_columns.items():
            if isinstance(table := inputs.get(name), pd.DataFrame):
                is_key_in_index = columns[0] in table.index.names and columns[0] not in table
                table = table.reset_index() if is_key_in_index else table
                inputs[name] = _copy_columns(table, columns)
        names = [column_names.get(role, role) for role in {*self.roles, *column_names}]
        names += [options[name] for name in self.column_options if options.get(name)]
        return inputs | {"data": _copy_columns(data, names)}


def _copy_columns(table: pd.DataFrame, names: Iterable[object]) -> pd.DataFrame:
    """Copy the columns `names`, and the index only if it holds row numbers."""
    is_selected = table.columns.map(normalize_name).isin(set(map(normalize_name, names)))
    selection = table.loc[:, is_selected].copy()
    has_row_numbers = table.index.dtype.kind == "i" and table.index.name is None
    return selection if has_row_numbers else selection.reset_index(drop=True)
