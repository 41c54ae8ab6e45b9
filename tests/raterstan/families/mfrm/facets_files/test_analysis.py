"""Roles, fit options, the command, and agreement with output from Facets."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from facets_specification import DATA, LINES, assert_same_measures, read_specification
from factories import fit_by_jml, get_reference_directory


def test_roles_are_assigned_by_number_or_name(tmp_path, run):
    actual = read_specification(tmp_path, {"Judges": "Panel"}, roles={"rater": 2})
    assert set(actual.data["rater"]) == {"r1", "r2", "r3"}
    status, output = run("facets", "spec.txt", "--role=rater=panel", "--out=out")
    assert (status, "Panel as rater" in output) == (0, True)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Students", "Raters", "Criteria", "Items"], ["person", "rater", "Criteria", "item"]),
        (["Students", "Raters", "Readers", "Traits"], ["person", "rater", "Readers", "item"]),
        (["Subjects", "Judges", "Persons", "Item"], ["Subjects", "rater", "person", "item"]),
    ],
)
def test_exact_role_name_has_priority_over_synonyms(tmp_path, names, expected):
    labels = "".join(f"{number},{name}\n*\n" for number, name in enumerate(names, 1))
    (tmp_path / "s.txt").write_text(f"Facets=4\nLabels=\n{labels}Data=\n1,1,1,1,0\n2,1,1,1,1")
    assert list(rs.read_facets(tmp_path / "s.txt").data) == [*expected, "score"]


def test_command_does_not_overwrite_a_data_file(tmp_path, run):
    (tmp_path / "persons.csv").write_text(ratings := "\n".join(LINES))
    read_specification(tmp_path, {"Data =": "Data = persons.csv"}, [])
    assert run("facets", "spec.txt", "--out=.", "--overwrite")[0] == 0
    assert (tmp_path / "persons.csv").read_text() == ratings


def test_element_named_total_requires_drop_or_accept(tmp_path):
    actual = read_specification(tmp_path, {"= i3": "= Total"})
    with pytest.raises(rs.DataError, match="Total"):
        actual.fit()
    assert_same_measures(
        actual.fit(drop=["Total"]), fit_by_jml(rs.MFRM(), DATA[DATA["item"] != "i3"])
    )
    assert set(actual.fit(accept=["Total"]).table("items").index) == {"i1", "i2", "Total"}


def test_guilford_example_matches_the_facets_manual(tmp_path):
    data = rs.read(get_reference_directory("ratings_guilford") / "ratings.csv")
    codes = data[["rater", "person", "item"]].apply(lambda x: pd.factorize(x, sort=True)[0] + 1)
    text = "facets=3\npositive=2\nnon-centered=1\ninter-rater=1\nmodel=?B,?B,?,R9\ndata=\n"
    rows = codes.assign(score=data["score"]).to_csv(index=False, header=False)
    (tmp_path / "spec.txt").write_text(text + rows)
    measures = rs.read_facets(tmp_path / "spec.txt").fit().table("raters")["measure"]
    np.testing.assert_allclose(measures, [0.038439, 0.2356183, -0.091576], atol=0.015)


def test_real_specification_matches_minifac_table_7():
    directory = get_reference_directory("facets_raterbias")
    fit = rs.read_facets(directory / "spec.txt").fit()
    actual = pd.concat(map(fit.table, ["persons", "raters", "Criteria", "items"]))
    expected = pd.read_csv(directory / "facets_table7.csv")
    # Minifac prints two decimals, and stopped before the maximum.
    tolerances = {"total": 0, "count": 0, "observed_average": 0.005, "point_measure": 0.005}
    tolerances |= {"fair_average": 0.015, "measure": 0.06, "se": 0.01}
    tolerances |= {"infit": 0.06, "outfit": 0.05}
    for column, tolerance in tolerances.items():
        np.testing.assert_allclose(actual[column], expected[column], rtol=0, atol=tolerance)
    # Stopping early shrinks all the measures by one factor; rounding explains the remainder.
    slope = np.polyfit(actual["measure"], expected["measure"], 1)[0]
    np.testing.assert_allclose(slope * actual["measure"], expected["measure"], rtol=0, atol=0.01)
