"""Tables 1 and 2 of France and Batchelder (2015), on simulated essays."""

from raterstan.core.table_notes import attach_notes
from raterstan.families.cct import CCT
from raterstan.reproduce.reproduction import (
    SUBSTITUTE_DATA_NOTE,
    Reproduction,
    Tables,
    read_published_figures,
)

_MODEL = CCT("multiplicative", "both")
_ESSAY_COUNT, _RATER_COUNT, _ATTRIBUTE_COUNT, _BOUND = 50, 14, 6, 5
_DESIGN = (
    f"{_RATER_COUNT} raters score {_ESSAY_COUNT} essays on {_ATTRIBUTE_COUNT} attributes from 1 to "
    f"6, under {_MODEL.name}. As in the paper, one essay receives the lowest score from every "
    f"rater. The models are fitted by maximum likelihood with a bound of {_BOUND}."
)
_PUBLISHED_NOTE = (
    "These values are for the paper's own essays, so they are not comparable cell by cell with "
    "those for the simulated essays."
)


def build_essay_tables(seed: int) -> Tables:
    """Fit all models to simulated essays. `CCT.compare` derives the conclusions in the notes."""
    data, _ = _MODEL.simulate(
        seed=seed, persons=_ESSAY_COUNT, raters=_RATER_COUNT, attributes=_ATTRIBUTE_COUNT
    )
    data.loc[data["person"] == "p01", "score"] = 1
    tables: Tables = {
        f"{title} scores, in the form of Tables 1 and 2": CCT.compare(
            data, method="ml", attributes=attributes, bound=_BOUND
        )
        for attributes, title in {"sum": "Summed", "mca": "Correspondence"}.items()
    }
    table = read_published_figures("cct-tables").unstack("statistic", sort=False).fillna("")
    table = attach_notes(table.rename_axis(["model", "scores"]), [_PUBLISHED_NOTE])
    return tables | {"The paper's": table}


REPRODUCTIONS = [
    Reproduction(
        "cct-tables",
        "France and Batchelder (2015), Tables 1 and 2, in form",
        [SUBSTITUTE_DATA_NOTE, _DESIGN],
        build_extra_tables=build_essay_tables,
    )
]
