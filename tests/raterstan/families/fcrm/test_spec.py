"""The options, names and references of the forced-choice ranking models."""

import dataclasses

import pytest

import raterstan as rs
from factories import list_model_names


def test_catalog_names_select_distinct_models():
    models = [rs.model(name) for name in list_model_names("fcrm")]
    assert len({model.stan_code() for model in models}) == 14
    assert len({model.full_name for model in models}) == 14
    assert rs.model("2PL-RANK") == rs.FCRM(process="dominance")
    assert rs.model("2PL-MF-RANK") == rs.FCRM(process="dominance", tasks=True)
    assert rs.model("2p-fcrm-l") == rs.FCRM()
    assert rs.model("1P-FCRM") == rs.FCRM(discrimination=None, leniency=None)
    assert rs.model("2P-MF-FCRM-RL") == rs.FCRM(leniency="random", tasks=True)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("1P-FCRM", ["Hung & Huang, 2022"]),
        ("2PL-RANK", ["Birnbaum, 1968", "Luce, 2005", "Plackett, 1975"]),
    ],
)
def test_each_process_cites_its_sources(name, expected):
    assert [reference.citation for reference in rs.model(name).references] == expected


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("3P-FCRM", {}, "1P-FCRM, "),
        ("1P-FCRM", {"discrimination": "trait"}, "1P-FCRM into 2P-FCRM"),
        ("2P-FCRM-L", {"leniency": "Fixed"}, "'fixed', 'random', None; got 'Fixed'"),
        ("2P-FCRM-L", {"process": "unfolding"}, "'ideal_point', 'dominance'; got"),
        ("2PL-RANK", {"leniency": "fixed"}, "Leniency .* cancels"),
        ("2PL-RANK", {"leniency": "random"}, "Leniency .* cancels"),
        ("2PL-RANK", {"discrimination": "trait"}, "one loading per statement"),
        ("2PL-RANK", {"priors": {"latitude": "lognormal(0, 1)"}}, "got 'latitude'"),
    ],
)
def test_invalid_option_is_named_in_error(name, options, message):
    with pytest.raises(rs.DataError, match=message):
        rs.model(name, **options)


def test_models_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        rs.FCRM().leniency = None
    with pytest.raises(TypeError):
        rs.FCRM().priors["location"] = "normal(0, 1)"
