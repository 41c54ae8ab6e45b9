"""The validation of the key and the design."""

import numpy as np
import pytest

import raterstan as rs
from factories import get_error_message

MODEL = rs.RIM()
SIMULATION = MODEL.simulate(persons=12, statements_per_trait=2, seed=1)
DATA, KEY = SIMULATION.data, SIMULATION.options["statements"]


@pytest.mark.parametrize(
    ("data", "options", "phrases"),
    [
        (DATA, {"statements": None}, ["require a key"]),
        (DATA, {"statements": KEY[1:]}, ["No trait", "s1"]),
        (DATA, {"statements": KEY.assign(keying=[1, 1, -1, 1, 1, 1])}, ["(s3)", "FCRM"]),
        (DATA.assign(keying=-1), {}, ["reverse-keyed", "in row 0", "FCRM"]),
        (DATA[DATA["person"] < "p05"], {}, ["4 persons;"]),
        (DATA[::13], {}, ["only one choice"]),
        (DATA, {"groups": "sex"}, ["column of groups"]),
        (DATA.assign(sex="f"), {"groups": "sex"}, ["1 group;"]),
        (DATA.assign(sex=np.repeat(["f", -9], 72)), {"groups": "sex", "missing": -9}, ["1 group;"]),
        (DATA.assign(sex=["f", "m"] * 72), {"groups": "sex"}, ["another group"]),
    ],
)
def test_invalid_design_raises_error_with_cause(data, options, phrases):
    message = get_error_message(data, MODEL, **{"statements": KEY} | options)
    assert all(phrase in message for phrase in phrases), message


def test_disconnected_traits_are_rejected():
    simulation = MODEL.simulate(persons=12, traits=4, statements_per_trait=1, seed=1)
    pair = simulation.data["first"] + simulation.data["second"]
    disconnected = simulation.data[pair.isin(["s1s2", "s3s4"])]
    assert "never compared" in get_error_message(disconnected, MODEL, **simulation.options)


def test_stan_data_is_invariant_to_row_order():
    actual = MODEL.stan_data(DATA.sample(frac=1, random_state=1), statements=KEY[::-1])
    np.testing.assert_equal(actual, MODEL.stan_data(DATA, statements=KEY))


def test_numeric_labels_match_across_types():
    data = DATA.replace(r"^s", "", regex=True)
    data = data.astype({"first": int}).assign(chosen=data["chosen"] + ".0")
    actual = MODEL.stan_data(data, statements=KEY.replace(r"^s", "", regex=True))
    np.testing.assert_equal(actual, MODEL.stan_data(DATA, statements=KEY))
