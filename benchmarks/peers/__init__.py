"""Comparisons with other software, on the same data in the same run."""

from functools import partial

from peers import cct, cdm, fcrm, mfrm, rim
from peers.samplers import SAMPLERS
from timing import pin_to_one_core

SAMPLER_COMPARISONS = {
    "2P-FCRM-L": fcrm.build_comparison,
    "facets-LCDM": cdm.build_comparison,
    "RIM": rim.build_comparison,
    "RIM, 12 traits": partial(
        rim.build_comparison, persons=1594, traits=12, statements_per_trait=7, linking="minimum"
    ),
    "RS-MFR": mfrm.build_comparison,
}
POINT_ESTIMATE_COMPARISONS = {
    "RS-MFR beside RaschPy": mfrm.compare_with_raschpy,
    "RS-MFR beside TAM": mfrm.compare_with_tam,
    "Double marking beside TAM": mfrm.compare_double_marking_with_tam,
    "RIM beside TAM": rim.compare_with_tam,
    "LCDM beside CDM": cdm.compare_with_cdm_package,
    "CCT beside SciPy": cct.compare_with_scipy,
}


def build_peer_jobs(seed):
    """Return, by name, functions that each compute some rows of the comparison tables."""

    def run_sampler(name, sampler):
        with pin_to_one_core():
            row = SAMPLERS[sampler](SAMPLER_COMPARISONS[name](seed))
        return [{"comparison": name, "sampler": sampler} | row] if row else []

    jobs = {f"{n} {s}": partial(run_sampler, n, s) for n in SAMPLER_COMPARISONS for s in SAMPLERS}
    return jobs | {
        name: partial(function, seed) for name, function in POINT_ESTIMATE_COMPARISONS.items()
    }
