"""A direction that the data do not determine is reported as uncertain, wherever scores appear."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs

pytestmark = pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
MODEL = rs.model("2P-FCRM-L")
SHORT_RUN = {"seed": 1, "draws": 100, "max_draws": 100, "progress": False}
# Each trait's first statement is at the center. Those of trait3 are symmetric about it.
LOCATION = [[0.0, 1.5, -1.2, 1.0, -0.8, 1.6]] * 2 + [[0.0, 1.5, -1.5, 1.0, -1.0, 0.0]]


@pytest.fixture(scope="module")
def simulation():
    """The persons are centered, so that the sample's origin is the population's."""
    traits = np.random.default_rng(1).normal(size=(80, 3))
    values = {"location": LOCATION, "trait": traits - traits.mean(axis=0)}
    return MODEL.simulate(persons=80, raters=3, blocks=6, values=values, seed=1)


def fit_with_keys(simulation, keying):
    key = pd.DataFrame({"statement": list(keying), "keying": list(keying.values())})
    return MODEL.fit(simulation.data, statements=key, seed=1, max_draws=400, progress=False)


@pytest.fixture(scope="module")
def weakly_keyed_fit(simulation):
    return fit_with_keys(simulation, {"d1s1": 1, "d2s2": 1})


def test_probability_is_proportion_of_draws_that_agree_with_key(weakly_keyed_fit):
    location = np.concatenate(weakly_keyed_fit.draws("location"))
    sums = [location[:, 0], location[:, 7], location[:, 12:].sum(axis=1)]
    traits = weakly_keyed_fit.table("traits")
    np.testing.assert_allclose(traits["direction_probability"], (np.array(sums) > 0).mean(axis=1))
    assert traits["direction"].tolist() == ["uncertain", "keyed", "uncertain"]


def test_every_output_with_scores_includes_caution(weakly_keyed_fit, simulation, tmp_path):
    fit, caution = weakly_keyed_fit, "The direction of trait1 is uncertain"
    assert fit.remarks[0].startswith(caution) and caution in str(fit)
    is_flagged = fit.table("persons")["note"].str.contains("direction uncertain").unstack()
    assert is_flagged.mean().tolist() == [1, 0, 1]
    scores = fit.score(simulation.data[:54])
    assert caution in " ".join(scores.attrs["notes"])
    assert scores["note"].tolist() == ["direction uncertain", "", "direction uncertain"]
    fit.report(tmp_path / "report.html")
    verdict = (tmp_path / "report.html").read_text().split('class="verdict bad"')[1]
    assert caution in verdict.split("</div>")[0]
    fit.save(tmp_path / "fit.nc")
    assert rs.load(tmp_path / "fit.nc").cautions == fit.cautions


def test_suggested_keys_resolve_direction(weakly_keyed_fit, simulation):
    keying = {"d1s1": 1, "d2s2": 1}
    for caution in weakly_keyed_fit.cautions:
        statement = caution.split("would resolve it: ")[1].rstrip(".").split(", ")[-1]
        keying[statement] = np.sign(simulation.truth["location"][statement])
    fit = fit_with_keys(simulation, keying)
    assert (fit.table("traits")["direction"].tolist(), fit.cautions) == (["keyed"] * 3, [])
    estimate = fit.estimates("trait", mixing=False)["estimate"].unstack()
    assert estimate.corrwith(simulation.truth["trait"].unstack()).min() > 0.7


def fit_dominance_model(name, get_key_factor, **design):
    """Fit with each statement's true keying times `get_key_factor(labels)`; 0 withholds the key."""
    data, truth = rs.model(name).simulate(blocks=9, keyed=True, seed=1, **design)
    data["keying"] = (data["keying"] * get_key_factor(data["item"])).replace(0, np.nan)
    return rs.model(name).fit(data, **SHORT_RUN), truth


def test_contradictory_keys_are_named_and_narrow_majority_is_uncertain():
    factor = {"d1s1": -1, "d1s2": -1, "d1s3": 1, "d2s1": -1}
    factor |= {f"d{trait}s{item}": 1 for trait in [2, 3] for item in range(2, 10)}
    fit, _ = fit_dominance_model("2PL-RANK", lambda x: x.map(factor), persons=250)
    assert fit.table("traits")["direction"].tolist() == ["uncertain", "keyed", "keyed"]
    assert "keying of d1s3 contradicts that of d1s1, d1s2" in fit.cautions[0]
    assert fit.cautions[1].startswith("The rankings show that the keying of d2s1 contradicts")
    items = fit.table("items")
    assert items.index[items["note"] == "against its keying"].tolist() == ["d1s3", "d2s1"]


def test_contradicted_all_positive_key_does_not_flag_ipsativity():
    data = rs.model("2PL-RANK").simulate(persons=150, blocks=9, seed=1).data.assign(keying=1)
    fit = rs.model("2PL-RANK").fit(data, **SHORT_RUN)
    assert "contradicts" in fit.cautions[0] and "ipsative" not in str(fit)


@pytest.mark.parametrize(
    "factor, expected",
    [
        ({"d1": 1}, ["keyed", "from tasks", "from tasks"]),
        ({"d1": 1, "d3": -1}, ["uncertain"] * 3),
    ],
)
def test_tasks_propagate_keys_between_traits(factor, expected):
    design = {"persons": 80, "tasks": 2, "values": {"task_difficulty": [-0.8, 0.8]}}
    fit, truth = fit_dominance_model("2PL-MF-RANK", lambda x: x.str[:2].map(factor), **design)
    assert fit.table("traits")["direction"].tolist() == expected
    if len(factor) == 1:
        assert (np.sign(fit.table("items")["loading"]) == np.sign(truth["loading"])).all()
    else:
        (caution,) = fit.cautions
        assert "which the tasks tie together" in caution and "contradicts" in caution
