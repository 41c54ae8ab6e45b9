"""The inputs that are timed. All but the reference data are simulated from the run's seed."""

from dataclasses import dataclass, field

import pandas as pd

import raterstan as rs
from stanmodels import VARIANTS


@dataclass(frozen=True)
class Case:
    design: str
    model: str
    method: str = "mcmc"
    simulation_options: dict = field(default_factory=dict)
    is_reference: bool = False  # if True, `design` names a directory of reference data
    missing: tuple = ()

    @property
    def family(self):
        return VARIANTS[self.model].family

    def write_files(self, directory, reference_directory, seed):
        """Write data.csv, new.csv (100 persons) and any table options; return those options."""
        if self.is_reference:
            files = (reference_directory / self.design).glob("*.csv")
            tables = {file.stem: rs.read(file) for file in files}
            options = {name: tables.pop(name) for name in ["q", "statements"] if name in tables}
            (data,) = tables.values()
        else:
            simulation = rs.model(self.model).simulate(seed=seed, **self.simulation_options)
            data, options = simulation.data.round(2), simulation.options
        new_data = data[pd.factorize(data["person"])[0] < 100]
        for name, table in {"data": data, "new": new_data, **options}.items():
            table.to_csv(directory / f"{name}.csv", index=False)
        return list(options)


SMALL_DESIGNS = {
    "fcrm": {"persons": 60, "raters": 3, "blocks": 6},
    "cdm": {"persons": 60},
    "rim": {"persons": 60},
    "mfrm": {"persons": 30, "raters": 4},
    "cct": {"persons": 30, "raters": 8},
}
# The design that each family was tuned on
BASELINE_DESIGNS = [
    ("2P-FCRM-L", "mcmc", {"persons": 500}),
    ("facets-LCDM", "mcmc", {"persons": 500}),
    ("RIM", "mcmc", {"persons": 500}),
    (
        "RS-MFR",
        "mml",
        {"persons": 2000, "raters": 40, "raters_per_person": 2, "assignment": "random"},
    ),
    ("RS-MFR", "jml", {"persons": 600, "raters": 60}),
    ("RS-MFR", "mcmc", {"persons": 150}),
    ("CCT-Basic+", "regularized", {"persons": 2000, "raters": 100}),
    ("CCT-Basic+", "ml", {"persons": 2000, "raters": 100}),
    ("CCT-Basic+", "mcmc", {"persons": 50}),
]
RANDOM = {"assignment": "random"}
ESSAYS = {"q": "essays", "persons": 287, "raters": 9, "design": "balanced"}
OTHER_DESIGNS = [
    ("2 of 40 raters", "2P-FCRM-L", "mcmc", {"persons": 400, "raters": 40, "raters_per_person": 2}),
    ("8 traits", "2P-FCRM-L", "mcmc", {"persons": 200, "raters": 3, "traits": 8, "blocks": 24}),
    ("blocks of 6", "2P-FCRM-L", "mcmc", {"persons": 200, "traits": 6, "block_size": 6}),
    (
        "most and least of 4",
        "2P-FCRM-L",
        "mcmc",
        {"persons": 200, "traits": 4, "block_size": 4, "ranks": "most_least"},
    ),
    ("3 tasks", "2P-MF-FCRM-L", "mcmc", {"persons": 300, "blocks": 5}),
    ("random leniency", "2P-FCRM-RL", "mcmc", {"persons": 200}),
    ("self-reports", "2PL-RANK", "mcmc", {"persons": 500, "blocks": 15}),
    ("3 of 50 raters", "facets-LCDM", "mcmc", {"raters": 50, "design": "random"}),
    ("52 items, 6 attributes", "facets-DINA", "mcmc", ESSAYS | {"raters_per_person": [1, 2]}),
    ("4 scores", "facets-LCDM", "mcmc", {"categories": 4}),
    ("no raters, 3,000 persons", "LCDM", "mcmc", {"persons": 3000}),
    ("6 raters", "HRM-LCDM", "mcmc", {"raters": 6}),
    ("random severity", "random-facets-LCDM", "mcmc", {"design": "balanced"}),
    (
        "12 traits in a ring",
        "RIM",
        "mcmc",
        {"persons": 1594, "traits": 12, "statements_per_trait": 7, "linking": "minimum"},
    ),
    ("40 random pairs each", "RIM", "mcmc", {"traits": 6, "pairs_per_person": 40}),
    ("blocks of 4", "RIM", "mcmc", {"traits": 6, "statements_per_trait": 10, "block_size": 4}),
    ("complete, 60 raters by 600", "RS-MFR", "mml", {"persons": 600, "raters": 60}),
    (
        "2 of 400 raters",
        "RS-MFR",
        "mml",
        {"persons": 20_000, "raters": 400, "raters_per_person": 2} | RANDOM,
    ),
    (
        "2 of 100 raters",
        "RS-MFR",
        "mml",
        {"persons": 37_500, "raters": 100, "raters_per_person": 2} | RANDOM,
    ),
    (
        "a ring of 600 raters",
        "RS-MFR",
        "mml",
        {"persons": 6000, "raters": 600, "raters_per_person": 2},
    ),
    (
        "a ring of 600 raters",
        "RS-MFR",
        "jml",
        {"persons": 6000, "raters": 600, "raters_per_person": 2},
    ),
    (
        "4 of 11,000 raters",
        "RS-MFR",
        "jml",
        {"persons": 36_000, "raters": 11_000, "items": 9, "raters_per_person": 4} | RANDOM,
    ),
    ("slopes, 12 items", "GPC-MFR", "mcmc", {"persons": 100, "raters": 8, "items": 12}),
    (
        "2 of 60 raters",
        "RS-MFR",
        "mcmc",
        {"persons": 600, "raters": 60, "raters_per_person": 2} | RANDOM,
    ),
    (
        "3 of 1,000 raters",
        "CCT-Basic+",
        "regularized",
        {"persons": 333_334, "raters": 1000, "raters_per_person": 3},
    ),
    (
        "a ring of 500 raters",
        "CCT-IEMultip+x",
        "regularized",
        {"persons": 500_000, "raters": 500, "raters_per_person": 2, "assignment": "ring"},
    ),
    (
        "3 of 50 raters",
        "CCT-Basic+",
        "mcmc",
        {"persons": 500, "raters": 50, "raters_per_person": 3},
    ),
]
RATING_DATA_SETS = ["guilford", "immer02", "immer04b", "immer09_reviews"]
RATING_DATA_SETS += ["immer10_standard_setting", "immer11_mammograms"]

CASES_BY_PART = {
    "variants": [
        Case("small", name, method, SMALL_DESIGNS[variant.family])
        for name, variant in VARIANTS.items()
        for method in rs.model(name).methods
    ],
    "sizes": [
        Case(size, model, method, options | {"persons": round(options["persons"] * factor)})
        for model, method, options in BASELINE_DESIGNS
        for size, factor in {"tiny": 0.2, "usual": 1, "ten times": 10}.items()
    ],
    "designs": [Case(*row) for row in OTHER_DESIGNS],
    "real": [
        Case("cdm_ecpe", "DINA", is_reference=True),
        Case("cdm_ecpe", "LCDM", is_reference=True),
        Case("pairs_cems", "RIM", is_reference=True, missing=("tie",)),
        Case("pairs_german_parties", "RIM", is_reference=True),
        Case("rankings_beans", "RIM", is_reference=True),
        *(Case(f"ratings_{name}", "RS-MFR", "jml", is_reference=True) for name in RATING_DATA_SETS),
        Case("ratings_immer_ptam3", "PC-MFR", "jml", is_reference=True),
        *(Case("ratings_sirt1", "PC-MFR", method, is_reference=True) for method in ["jml", "mcmc"]),
        *(
            Case(f"consensus_{name}", "CCT-Basic+", "regularized", is_reference=True)
            for name in ["mammograms", "sirt2_totals", "skating"]
        ),
    ],
}
