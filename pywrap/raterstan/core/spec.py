"""A model's options and priors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import stanmodels
from raterstan.core.priors import Priors


class Reference(NamedTuple):
    """A publication, in APA style."""

    citation: str  # as in the text: "Hung & Huang, 2022"
    entry: str  # as in a reference list


class ModelSpec(ABC):
    """The immutable options and priors of a model. It holds no data.

    A family subclasses this as ``@dataclass(frozen=True, init=False)``. Its constructor validates
    the options and passes their normalized values to this one. Saved fits store the fields by name.

    Parameters
    ----------
    **options
        The value of each field.
    """

    priors: Priors
    facets: tuple[str, ...] = ()  # the modeled columns beyond person, rater and item
    # For each option of `Model.prepare` that takes a table, the columns that the model may read
    option_columns: ClassVar[Mapping[str, Sequence[str]]] = {}
    column_options: ClassVar[Sequence[str]] = ()  # those options that name a further column

    def __init__(self, **options: object) -> None:
        vars(self).update(options)

    @classmethod
    def from_variant(cls, variant: stanmodels.Variant, **options: Any) -> Self:
        """Build the model of a catalogue entry.

        Parameters
        ----------
        variant : stanmodels.Variant
            The entry.
        **options
            Further options of the constructor.

        Returns
        -------
        ModelSpec
            An instance of this class.
        """
        return cls(**{**variant.switches, **options})

    @property
    @abstractmethod
    def variant(self) -> stanmodels.Variant:
        """The catalogue entry that selects the Stan program."""

    @property
    @abstractmethod
    def roles(self) -> Sequence[str]:
        """The columns of the data that the model may read."""

    @property
    @abstractmethod
    def full_name(self) -> str:
        """The model's name in a journal. It completes "We fitted the"."""

    @property
    @abstractmethod
    def references(self) -> Sequence[Reference]:
        """The publications that define the model."""

    @property
    def name(self) -> str:
        """The abbreviation that `raterstan.model` takes, such as "RS-MFR"."""
        return self.variant.name

    def describe(self) -> str:
        """Describe the model in one line.

        Returns
        -------
        str
            The name and a summary of the options.
        """
        return f"{self.name}: {self.variant.summary}"

    def stan_code(self) -> str:
        """Render the Stan program.

        Returns
        -------
        str
            A stand-alone program. An edited copy can be passed to ``fit(program=...)``.
        """
        return stanmodels.render(self.variant)
