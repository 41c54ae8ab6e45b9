"""Reproduction of the tables in the papers that define the models."""

from pathlib import Path
from typing import Any

from raterstan.reproduce import cct, cdm, fcrm, mfrm, rim
from raterstan.reproduce.reproduction import Reproduction, ReproductionPage
from raterstan.utils.files import PathLike, write_text
from raterstan.utils.validation import validate_choice

REPRODUCTIONS: dict[str, Reproduction] = {
    x.name: x for family in [fcrm, cdm, rim, mfrm, cct] for x in family.REPRODUCTIONS
}


def select_reproductions(name: str) -> list[Reproduction]:
    """Return the reproduction called `name`, or all those of the family called `name`."""
    families = dict.fromkeys(x.family for x in REPRODUCTIONS.values())
    validate_choice("The table or family to reproduce", name, [*families, *REPRODUCTIONS])
    return [x for x in REPRODUCTIONS.values() if name in {x.name, x.family}]


def reproduce(
    name: str, *, out: PathLike, replications: int | None = None, seed: int = 0, **options: Any
) -> list[ReproductionPage]:
    """Reproduce a table, or a family's tables, and write each as NAME.md in the directory `out`.

    `options` are passed to `run_study`.
    """
    directory, pages = Path(out), []
    for reproduction in select_reproductions(name):
        page = reproduction.build_page(directory / "replications", replications, seed, **options)
        directory.mkdir(parents=True, exist_ok=True)
        write_text(directory / f"{reproduction.name}.md", page.to_markdown())
        pages.append(page)
    return pages
