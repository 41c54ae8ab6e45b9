"""The registry of model variants, keyed by name. Names follow the papers where they give one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Variant:
    """A model variant and the template variables that render its Stan program.

    Parameters
    ----------
    name : str
        The variant's name, as in the paper.
    family : str
        The model family, which is also the default template name.
    stem : str
        The program's file name in `stan/`, without the `.stan` suffix.
    summary : str
        A one-line description.
    switches : Mapping[str, object]
        The template variables.
    template : str, optional
        The template name without the `.stan.jinja` suffix, if it differs from `family`.
    """

    name: str
    family: str
    stem: str
    summary: str
    switches: Mapping[str, object]
    template: str | None = None


def _generate_fcrm_variants() -> Iterator[Variant]:
    suffixes = {None: "", "fixed": "-L", "random": "-RL"}
    for tasks, slopes, leniency in product([False, True], [False, True], suffixes):
        prefix = ("2P" if slopes else "1P") + ("-MF" if tasks else "")
        yield Variant(
            name=f"{prefix}-FCRM{suffixes[leniency]}",
            family="fcrm",
            stem=f"fcrm_{prefix}{suffixes[leniency]}".lower().replace("-", "_"),
            summary=(
                f"forced-choice rankings with {'free' if slopes else 'equal'} discriminations, "
                f"{leniency or 'no'} leniency and {'several tasks' if tasks else 'one task'}"
            ),
            switches={
                "process": "ideal_point",
                "slopes": slopes,
                "leniency": leniency,
                "tasks": tasks,
            },
        )
    for tasks in [False, True]:
        name = "2PL-MF-RANK" if tasks else "2PL-RANK"
        yield Variant(
            name=name,
            family="fcrm",
            stem=f"fcrm_{name}".lower().replace("-", "_"),
            summary=(
                "forced-choice rankings with a dominance process and "
                + ("several tasks" if tasks else "one task")
            ),
            switches={"process": "dominance", "slopes": True, "leniency": None, "tasks": tasks},
            template="fcrm_dominance",
        )


def _generate_cdm_variants() -> Iterator[Variant]:
    """Yield the CDM variants. The item rule is Stan data, so four variants share each program."""
    rules = {"lcdm": "LCDM", "dina": "DINA", "dino": "DINO", "crum": "C-RUM"}
    effects = {
        None: ("", "no rater effect"),
        "facets": ("facets-", "a severity per rater"),
        "random": ("random-facets-", "severities that vary over persons"),
        "hrm": ("HRM-", "ideal scores, and a severity and variability per rater"),
    }
    for (raters, (prefix, effect)), (rule, name) in product(effects.items(), rules.items()):
        yield Variant(
            name=prefix + name,
            family="cdm",
            stem=f"cdm_{raters or 'standard'}",
            summary=f"cognitive diagnosis with {effect}",
            switches={"rule": rule, "raters": raters},
        )


def _generate_mfrm_variants() -> Iterator[Variant]:
    scales = {
        "rating": ("RS", "shared thresholds"),
        "partial_credit": ("PC", "thresholds per item"),
    }
    for slopes, (scale, (abbreviation, thresholds)) in product([False, True], scales.items()):
        prefix = f"G{abbreviation}" if slopes else abbreviation
        yield Variant(
            name=f"{prefix}-MFR",
            family="mfrm",
            stem=f"mfrm_{prefix.lower()}",
            summary=f"many-facet ratings with {thresholds}"
            + (" and a slope per rater" if slopes else ""),
            switches={"scale": scale, "slopes": slopes},
        )


def _generate_cct_variants() -> Iterator[Variant]:
    easiness_names = {None: "Basic", "multiplicative": "IEMultip", "additive": "IEAdditive"}
    biases = {
        None: ("", "", "no rater bias"),
        "additive": ("+", "_shift", "a shift per rater"),
        "multiplicative": ("x", "_scale", "a scale per rater"),
        "both": ("+x", "_both", "a shift and a scale per rater"),
    }
    for (easiness, easiness_name), (bias, (name_suffix, stem_suffix, effect)) in product(
        easiness_names.items(), biases.items()
    ):
        yield Variant(
            name=f"CCT-{easiness_name}{name_suffix}",
            family="cct",
            stem=f"cct_{easiness or 'basic'}{stem_suffix}",
            summary=f"consensus with {effect}" + (f", and {easiness} easiness" if easiness else ""),
            switches={"easiness": easiness, "bias": bias},
        )


_RIM = Variant("RIM", "rim", "rim", "ipsative traits from forced-choice pairs or ranked blocks", {})

VARIANTS = {
    variant.name: variant
    for variant in [
        *_generate_fcrm_variants(),
        *_generate_cdm_variants(),
        _RIM,
        *_generate_mfrm_variants(),
        *_generate_cct_variants(),
    ]
}


def find(family: str, **switches: object) -> Variant:
    """Return the family's variant with the given template variables.

    Parameters
    ----------
    family : str
        The model family: "fcrm", "cdm", "rim", "mfrm" or "cct".
    **switches : object
        The value of every template variable of the variant.

    Returns
    -------
    Variant
        The element of `VARIANTS` whose `family` and `switches` equal the arguments.

    Raises
    ------
    StopIteration
        If no variant matches.
    """
    return next(v for v in VARIANTS.values() if v.family == family and v.switches == switches)
