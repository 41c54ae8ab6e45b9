"""The simulated data that `raterstan demo` fits."""

import pandas as pd

from raterstan.families.fcrm import FCRM

MODEL = FCRM()
SEED = 2022
_TRAIT_LABELS = {"trait1": "presentation", "trait2": "usefulness", "trait3": "originality"}
# Every trait has statements at low, medium and high locations, as in a well-designed rubric.
_GENERATING_VALUES = {
    "location": [
        [-1.6, 0.5, 1.5, -0.6, 1.0, -1.1],
        [0.6, 1.6, -1.4, 1.1, -1.0, -0.4],
        [1.4, -1.5, 0.4, -1.0, -0.5, 1.2],
    ],
    "leniency": [-0.5, -0.1, 0.2, 0.4],
}


def simulate_demo_data() -> tuple[pd.DataFrame, pd.Series]:
    """Return simulated rankings of 200 students by 4 raters, and the raters' true leniency."""
    data, truth = MODEL.simulate(
        persons=200, raters=4, blocks=6, keyed=True, values=_GENERATING_VALUES, seed=SEED
    )
    return data.replace({"trait": _TRAIT_LABELS}), truth["leniency"]
