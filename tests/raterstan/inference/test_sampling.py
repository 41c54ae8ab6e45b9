import pandas as pd
import pytest

from raterstan.core.diagnostics import ConvergenceDiagnostics
from raterstan.inference.mcmc import MCMC
from raterstan.inference.sampling import MixingRate, _classify_mixing, _count_remaining_draws


@pytest.mark.parametrize(
    ("draw_count", "ess", "stops_early", "expected_draw_count", "expected_rate"),
    [
        (400, 500, False, 0, MixingRate.FAST),
        (400, 250, True, 240, MixingRate.FAST),
        (400, 20, False, 600, MixingRate.SLOW),
        (400, 20, True, 0, MixingRate.SLOW),
        (1000, 80, True, 1500, MixingRate.TOO_SLOW),
        (1000, 40, False, 0, MixingRate.TOO_SLOW),
    ],
)
def test_next_round_follows_the_projected_draw_count(
    draw_count, ess, stops_early, expected_draw_count, expected_rate
):
    table, settings = pd.DataFrame({"rhat": [1.0], "ess_bulk": ess}), MCMC().settings
    convergence = ConvergenceDiagnostics(table, 4, draw_count, 0)
    actual = _count_remaining_draws(convergence, settings, stops_early)
    assert actual == pytest.approx(expected_draw_count, abs=1)
    assert _classify_mixing(convergence, settings) == expected_rate
