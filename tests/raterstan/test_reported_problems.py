"""Problems that users of other programs have reported, tried on each family that can have them."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import arviz
import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import (
    fit_small_dataset,
    get_error_message,
    get_estimates,
    get_person_parameter,
    make_small_dataset,
    simulate_ratings,
)

CASES_WITH_RATERS = [
    "fcrm",
    "cdm",
    "mfrm-mml",
    "mfrm-jml",
    "mfrm-mcmc",
    "cct-regularized",
    "cct-mcmc",
]
FAMILIES = ["fcrm", "cdm", "rim", "mfrm-jml", "cct-regularized"]


def build_stan_program(case, transform=lambda data: data):
    model, data, options = make_small_dataset(case)
    tables = {name: x for name, x in options.items() if name != "method"}
    return model.build_stan_program(transform(data), **tables)


@pytest.mark.parametrize("case", CASES_WITH_RATERS)
def test_error_names_rater_subsets_that_share_no_person(case):
    model, data, options = make_small_dataset(case)
    room = np.where(pd.factorize(data["person"])[0] % 2, "east ", "west ")
    message = get_error_message(data.assign(rater=room + data["rater"]), model, **options)
    assert all(word in message for word in ["2 subsets", "[east ", "[west ", "random_assignment"])


@pytest.mark.parametrize("method", ["mml", "jml", "mcmc"])
def test_error_names_a_facet_nested_in_persons(method):
    data = simulate_ratings()
    nested = data.assign(sex=np.where(data["person"] < "p15", "f", "m"))
    assert "sex" in get_error_message(nested, rs.MFRM(facets=["sex"]), method=method)


@pytest.mark.parametrize("case", FAMILIES)
def test_zero_is_a_valid_person_id(case):
    program = build_stan_program(
        case, lambda data: data.assign(person=pd.factorize(data["person"])[0])
    )
    assert program.data.sizes["persons"] == 60
    assert not program.data.observations.excluded_row_counts


def test_printout_reveals_swapped_roles():
    fit = rs.MFRM().fit(simulate_ratings(), columns={"person": "rater", "rater": "person"})
    assert "4 persons, 30 raters, 3 items" in str(fit).splitlines()[1]


@pytest.mark.parametrize("case", ["cdm", "mfrm-mcmc"])
def test_stan_data_is_invariant_to_the_lowest_score(case):
    shifted = build_stan_program(case, lambda data: data.assign(score=data["score"] + 1))
    np.testing.assert_equal(shifted.build_stan_data(), build_stan_program(case).build_stan_data())


def test_sparse_fit_allocates_no_person_by_rater_array():
    plan = {"persons": 36_000, "raters": 10_000, "raters_per_person": 4}
    data = rs.CCT().simulate(seed=1, **plan).data
    tracemalloc.start()
    is_converged = rs.CCT().fit(data).converged
    peak_size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert is_converged
    assert peak_size < plan["persons"] * plan["raters"]  # under a byte per cell


def test_anchors_table_reproduces_the_calibration():
    first = rs.MFRM().fit(simulate_ratings(seed=1))
    anchors = first.table("anchors").drop("person", errors="ignore")
    second = rs.MFRM().fit(simulate_ratings(seed=2), anchors=anchors)
    for name in ["severity", "difficulty", "threshold"]:
        np.testing.assert_allclose(get_estimates(second)[name], get_estimates(first)[name])


def test_standardized_fit_has_unit_sd_under_the_model():
    table = rs.MFRM().fit(simulate_ratings(persons=100, raters=200, items=2)).table("raters")
    assert table[["infit_z", "outfit_z"]].std().between(0.85, 1.15).all()


def test_extreme_person_and_unused_score_give_finite_annotated_results():
    data = simulate_ratings().replace({"score": {3: 4}})
    data.loc[data["person"] == "p01", "score"] = 4
    fit = rs.MFRM("partial_credit").fit(data)
    assert np.isfinite(fit.table("persons")["measure"]).all()
    assert fit.table("persons").loc["p01", "note"] == "maximum"
    assert fit.table("categories").loc["i1", "step"].dropna().to_dict() == {0: 0, 1: 1, 2: 2, 4: 3}


@pytest.mark.parametrize("model", [rs.FCRM(leniency=None), rs.RIM()])
def test_rankings_may_be_partial_or_reuse_statements_but_not_tie(model):
    plan = {"persons": 12, "blocks": 8, "block_size": 4, "statements_per_trait": 3}
    data = rs.FCRM(leniency=None).simulate(seed=1, **plan).data
    model_data = model.prepare(data.assign(rank=data["rank"].where(data["rank"] == 1)))
    assert model_data.sizes["statements"] == data["item"].nunique() < 8 * 4
    assert all(
        x in " ".join(model_data.notes) for x in ["top 1 and the bottom 0", "Rank 1 is read as"]
    )
    assert "tied" in get_error_message(data.assign(rank=data["rank"].clip(upper=3)), model)


def test_every_person_has_a_finite_sd_and_interval(each_fit):
    table = each_fit.estimates(get_person_parameter(each_fit), mixing=False)
    assert np.isfinite(table[["estimate", "sd", "lower", "upper"]]).all(axis=None)


def test_error_names_the_defect_of_a_q_matrix():
    model, data, options = make_small_dataset("cdm")
    q = options["q"]
    invalid_matrices = {
        "transposed": q.set_index("item").T.reset_index(drop=True),
        "must be 0 or 1": q.assign(id=range(len(q))),
        "doubles the profiles": q.assign(**{f"more{n}": 1 for n in range(10)}),
    }
    for phrase, matrix in invalid_matrices.items():
        assert phrase in get_error_message(data, model, q=matrix)


@pytest.mark.parametrize("case", [case for case in FAMILIES if case != "mfrm-jml"] + ["mfrm-mcmc"])
def test_stan_data_is_invariant_to_row_order(case):
    shuffled = build_stan_program(case, lambda data: data.sample(frac=1, random_state=1))
    np.testing.assert_equal(shuffled.build_stan_data(), build_stan_program(case).build_stan_data())


@pytest.mark.parametrize("case", ["mfrm-jml", "cct-regularized"])
def test_estimates_are_invariant_to_relabeling_in_an_unbalanced_design(case):
    model, data, _ = make_small_dataset(case)
    data = data.sample(frac=0.7, random_state=1)
    names = dict(
        zip(data["rater"].unique(), ["10", "2", "007", "7", "b", "a", "1", "0"], strict=False)
    )
    expected = model.fit(data).table("raters").select_dtypes("number").rename(index=names)
    actual = model.fit(data.replace({"rater": names})).table("raters").select_dtypes("number")
    np.testing.assert_allclose(actual.loc[expected.index], expected, atol=1e-4)


def test_default_point_estimators_need_no_cmdstan_or_cache(tmp_path):
    script = "import raterstan as rs\nfor m in rs.MFRM(), rs.CCT(): m.fit(m.simulate(seed=1).data)"
    environment = {
        "PATH": "",
        "CMDSTAN": str(tmp_path),
        "RATERSTAN_CACHE": str(tmp_path / "a cache"),
    }
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)
    assert not list(tmp_path.iterdir())


def test_concurrent_fits_are_independent():
    model, data, options = make_small_dataset("cct-mcmc")
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda seed: model.fit(data, seed=seed, **options), [1, 2, 1]))
    for fit in fits[::2]:
        np.testing.assert_array_equal(
            fit.draws("shift"), fit_small_dataset("cct-mcmc").draws("shift")
        )


@pytest.mark.parametrize("case", ["fcrm", "cdm", "rim", "mfrm-mcmc", "cct-mcmc"])
def test_arviz_summarizes_every_family(case):
    fit = fit_small_dataset(case)
    name = next(
        name for name, parameter in fit.state.data.parameters.items() if parameter.is_structural
    )
    summary = arviz.summary(fit.to_arviz(), var_names=[name], round_to=8)
    np.testing.assert_allclose(summary["mean"], fit.estimates(name)["estimate"], atol=1e-6)
