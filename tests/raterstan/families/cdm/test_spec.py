"""The options, names and references of the models."""

import pytest

import raterstan as rs
from factories import list_model_names


def test_the_rules_share_one_program_per_rater_model():
    names = list_model_names("cdm")
    assert len(names) == 16
    assert len({rs.model(name).stan_code() for name in names}) == 4


def test_names_select_the_options():
    assert rs.model("hrm-dina") == rs.CDM("dina", "hrm")
    assert rs.CDM().name == "facets-LCDM"


@pytest.mark.parametrize(
    ("name", "full_name", "citations"),
    [
        ("facets-DINA", "facets DINA model", ["Junker & Sijtsma, 2001", "Li et al., 2020"]),
        (
            "HRM-DINO",
            "hierarchical rater DINO model",
            ["Templin & Henson, 2006", "Patz et al., 2002", "Li et al., 2020"],
        ),
        ("LCDM", "log-linear cognitive diagnosis model", ["Henson et al., 2009"]),
    ],
)
def test_variant_is_cited_by_its_rule_and_rater_model(name, full_name, citations):
    model = rs.model(name)
    assert model.full_name == full_name
    assert [reference.citation for reference in model.references] == citations


@pytest.mark.parametrize("raters", [None, "hrm"])
def test_further_facets_require_a_facets_model(raters):
    with pytest.raises(rs.DataError, match="facets requires raters="):
        rs.CDM(raters=raters, facets=["task"])


@pytest.mark.parametrize("name", ["guess", "profiles", "raters", "items", "severity"])
def test_a_facet_cannot_take_the_name_of_a_parameter_or_table(name):
    with pytest.raises(rs.DataError, match=name):
        rs.CDM(facets=[name])
