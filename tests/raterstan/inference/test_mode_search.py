from raterstan.backend.chains import PosteriorMode
from raterstan.inference.mode_search import select_initial_modes


def test_competing_modes_get_chains_and_negligible_modes_do_not():
    modes = [PosteriorMode(x, {"label": x}) for x in [-14.0, -30.0, -10.0]]
    assert [point["label"] for point in select_initial_modes(modes, 4)] == [-10, -10, -14, -14]
