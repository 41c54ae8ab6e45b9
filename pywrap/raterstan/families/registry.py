"""Finding a model by its name, and rebuilding a saved fit."""

from typing import Any

from raterstan.api.fit import Fit
from raterstan.api.model import Model
from raterstan.families.cct import CCT
from raterstan.families.cdm import CDM
from raterstan.families.fcrm import FCRM
from raterstan.families.mfrm import MFRM
from raterstan.families.rim import RIM
from raterstan.storage.saved_fit import read_fit_record
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike
from raterstan.utils.validation import get_option_names, validate_choice
from stanmodels import VARIANTS

FAMILIES: dict[str, type[Model[Any]]] = {
    "fcrm": FCRM,
    "cdm": CDM,
    "rim": RIM,
    "mfrm": MFRM,
    "cct": CCT,
}


def model(name: str, **options: Any) -> Model[Any]:
    """Build a model from the name that its paper gives it.

    Parameters
    ----------
    name : str
        Such as "RS-MFR", "facets-DINA" or "2P-FCRM-L", in any letter case. The command
        ``raterstan models`` lists them.
    **options
        Further options of the family's class, such as `priors`.

    Returns
    -------
    Model
        An instance of `MFRM`, `CDM`, `FCRM`, `RIM` or `CCT`.

    Raises
    ------
    DataError
        If the name or an option is unknown, or the options select a model with another name.

    Examples
    --------
    >>> import raterstan as rs
    >>> rs.model("PC-MFR") == rs.MFRM(scale="partial_credit")
    True
    """
    normalized_name = str(name).strip().casefold().replace("\N{MULTIPLICATION SIGN}", "x")
    variant = {key.casefold(): x for key, x in VARIANTS.items()}.get(normalized_name)
    if not variant:
        raise DataError(f"Unknown model {name!r}. The models are {', '.join(VARIANTS)}.")
    family = FAMILIES[variant.family]
    for option in options:
        validate_choice(f"An option of {variant.name}", option, get_option_names(family))
    instance = family.from_variant(variant, **options)
    if instance.variant != variant:
        raise DataError(
            f"These options turn {variant.name} into {instance.name}. Use that name instead."
        )
    return instance


def load(path: PathLike) -> Fit[Any]:
    """Load a fit that `Fit.save` or the command line wrote. It does not need CmdStan.

    Parameters
    ----------
    path : str or path-like
        The netCDF file, or an output directory that contains fit.nc.

    Returns
    -------
    Fit
        The fit, with all its tables, plots and checks.

    Raises
    ------
    DataError
        If the file is unreadable or damaged, or was saved in a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import raterstan as rs
    >>> fit = rs.CCT().fit(rs.CCT().simulate(seed=1).data)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fit.save(f"{directory}/fit.nc")
    ...     rs.load(directory).estimates("competence").equals(fit.estimates("competence"))
    True
    """
    record = read_fit_record(path)
    instance = FAMILIES[record.family](**record.model_options)
    data = instance.prepare(**record.inputs)
    return instance.fit_class(record.build_state(instance.likelihood_class(data)))
