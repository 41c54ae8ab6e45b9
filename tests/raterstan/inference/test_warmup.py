import math

import numpy as np

from raterstan.inference.warmup import MAX_NUTS_STEP_FACTOR, scale_nuts_step_size


def count_steps_to_u_turn(step_size):
    return next(2**depth - 1 for depth in range(1, 20) if (2**depth - 1) * step_size > math.pi)


def test_scaled_step_size_is_larger_but_never_halves_a_trajectory():
    adapted = np.geomspace(0.001, 5, 1000)
    scaled = np.array([scale_nuts_step_size(x) for x in adapted])
    assert (scaled >= adapted).all() and (scaled <= MAX_NUTS_STEP_FACTOR * adapted).all()
    assert np.median(scaled / adapted) > 1.2
    assert list(map(count_steps_to_u_turn, scaled)) == list(map(count_steps_to_u_turn, adapted))
