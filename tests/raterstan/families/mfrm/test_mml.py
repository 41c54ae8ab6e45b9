"""Marginal maximum likelihood against its definition, TAM, and known values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raterstan as rs
from exam_designs import Exam
from factories import (
    fit_by_jml,
    get_error_message,
    get_estimates,
    read_reference_ratings,
    simulate_ratings,
)
from raterstan.families.mfrm.estimators import marginal_model

MODEL = rs.MFRM()


def make_double_scores(counts):
    """`counts` has the first rater's score in its rows, and the second's in its columns."""
    scores = np.repeat(np.argwhere(counts), np.array(counts)[np.nonzero(counts)], axis=0) + 1
    return rs.from_wide(
        pd.DataFrame(scores, columns=["A", "B"]).reset_index(names="person"), "rater"
    )


def compute_coverage(fit, truth, name):
    table = fit.estimates(name)
    return truth[name].between(table["lower"], table["upper"]).mean()


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        *(
            (name, "mml_tam")
            for name in [
                "ratings_guilford",
                "ratings_immer02",
                "ratings_immer04b",
                "ratings_immer09_reviews",
                "ratings_immer10_standard_setting",
                "ratings_sirt1",
                "ratings_sirt2",
                "ratings_tam_ex10",
            ]
        ),
        ("ratings_sirt1", "mml_pcm_tam"),
        ("ratings_immer_ptam3", "mml_pcm_tam"),
    ],
)
def test_estimates_match_tam_under_random_assignment(name, reference):
    data, results = read_reference_ratings(name)
    model = rs.MFRM("partial_credit" if "pcm" in reference else "rating")
    fit, expected = model.fit(data, random_assignment=True), results[reference]
    actual, keys = get_estimates(fit), {"severity": "rater", "ability_sd": "person_sd"}
    if reference == "mml_tam":
        keys |= {"difficulty": "item", "threshold": "threshold", "ability_mean": "person_mean"}
    assert fit.converged and {"rater", "person_sd"} <= set(expected)
    for parameter, key in keys.items():
        if key in expected and parameter in actual:
            values = pd.Series(expected[key], None if isinstance(expected[key], dict) else ["all"])
            np.testing.assert_allclose(
                actual[parameter].rename(str)[values.index], values, atol=0.02
            )


@pytest.mark.parametrize("item_count", [1, 4])
def test_severities_do_not_absorb_unequal_caseloads(item_count):
    exam = Exam(person_count=1500, rater_count=12, item_count=item_count, centers=True)
    data, truth = exam.simulate(1)
    protected, unprotected = (MODEL.fit(data, random_assignment=x) for x in [False, True])
    errors = [
        (get_estimates(x)["severity"] - truth["severity"]).std() for x in [protected, unprotected]
    ]
    assert errors[0] < errors[1] / 2
    for name in ["severity", "threshold"]:
        table = protected.estimates(name)
        assert ((table["estimate"] - truth[name]) / table["sd"]).abs().max() < 3.5
    assert 0.92 < compute_coverage(protected, truth, "ability") < 0.98
    true_reliability = get_estimates(protected)["ability"].corr(truth["ability"]) ** 2
    assert protected.table("facets").loc["person", "reliability"] == pytest.approx(
        true_reliability, abs=0.03
    )


def test_abilities_do_not_depend_on_the_raters_caseloads():
    data, _ = Exam(600, rater_count=8, centers=True).simulate(1)
    fit = MODEL.fit(
        data, anchors={"rater": {"r00001": 0, "r00002": 0.3, "r00005": 0, "r00006": 0.3}}
    )
    rows = data.groupby("person").agg(
        first=("rater", "min"), last=("rater", "max"), total=("score", "sum")
    )
    rows = rows.assign(measure=get_estimates(fit)["ability"])
    high_caseload, low_caseload = (
        rows.query(f"first == 'r0000{x}' and last == 'r0000{x + 1}'") for x in [1, 5]
    )
    assert high_caseload["total"].mean() > low_caseload["total"].mean() + 1.5
    measure_range = pd.concat([high_caseload, low_caseload]).groupby("total")["measure"].agg(np.ptp)
    assert measure_range.max() < 1e-6 and np.isfinite(rows["measure"]).all()


@pytest.mark.parametrize(
    "counts",
    [
        [[15, 4, 1, 0], [3, 30, 9, 1], [0, 8, 33, 6], [0, 0, 4, 11]],
        [[16, 4, 0, 0], [3, 31, 9, 0], [0, 8, 34, 6], [0, 0, 2, 12]],
    ],
    ids=["double scored", "adjacent only"],
)
def test_double_scored_essays_get_the_spearman_brown_reliability(counts):
    data = make_double_scores(counts)
    fit = MODEL.fit(data)
    correlation = data.pivot(index="person", columns="rater").corr().iloc[0, 1]
    assert fit.converged
    reliability = fit.table("facets").loc["person", "reliability"]
    assert reliability == pytest.approx(2 * correlation / (1 + correlation), abs=0.04)


def test_ability_intervals_have_nominal_coverage_in_small_samples():
    """Their SEs must include the error of a calibration from twelve persons."""
    exam, coverages = Exam(12, rater_count=2, item_count=3, thresholds=(-1.5, 0, 1.5)), []
    for seed in range(60):
        data, truth = exam.simulate(seed)
        coverages.append(compute_coverage(MODEL.fit(data), truth, "ability"))
    assert 0.92 < np.mean(coverages) < 0.98


def test_perfect_agreement_sets_convergence_issue():
    with pytest.warns(rs.ConvergenceWarning, match="agree too closely"):
        MODEL.fit(make_double_scores(np.diag([20, 40, 40, 20])))


def test_copied_scores_give_a_warning_or_a_caution():
    data, _ = Exam(300, rater_count=10).simulate(1)
    copied = data.assign(score=data.groupby("person")["score"].transform("first"))
    with pytest.warns(rs.ConvergenceWarning, match="agree too closely"):
        MODEL.fit(copied)
    mostly_copied = copied.mask(pd.Series(data.index % 20 == 1), data, axis=0)
    assert "saw or copied" in MODEL.fit(mostly_copied).cautions[0]


def test_panels_joined_by_one_rating_get_wide_intervals_and_a_note():
    data, truth = Exam(40, rater_count=4, panel_size=4, item_count=3).simulate(1)
    is_own_panel = (data["rater"] < "r00002") == (data["person"] < "p000020")
    link = data.query("person == 'p000007' and rater == 'r00002'")[:1]
    fit = MODEL.fit(pd.concat([data[is_own_panel], link]))
    assert compute_coverage(fit, truth, "severity") == 1
    assert (
        fit.estimates("severity")["sd"].min()
        > 2.5 * MODEL.fit(data).estimates("severity")["sd"].max()
    )
    assert "[r00000, r00001], [r00002, r00003], are linked only by person p000007" in " ".join(
        fit.remarks
    )
    assert "linked only" not in " ".join(MODEL.fit(data).remarks)


def test_weak_links_shrink_severities_without_inflating_the_scale():
    errors, coverages, scales, infits = [], [], [], []
    for seed in range(8):
        data, truth = Exam(double_marked_share=0.1).simulate(seed)
        fit = MODEL.fit(data)
        assert "severities are shrunk" in " ".join(fit.remarks)
        errors.append(
            (get_estimates(fit)["severity"] - truth["severity"]).std() / truth["severity"].std()
        )
        infits.append(fit.table("raters")["infit"].mean())
        coverages.append(compute_coverage(fit, truth, "severity"))
        scales.append(get_estimates(fit)["threshold"].std() / truth["threshold"].std())
    assert np.mean(errors) < 0.85 and np.mean(coverages) > 0.9
    assert np.mean(scales) == pytest.approx(1, abs=0.12)  # three SEs
    assert np.mean(infits) == pytest.approx(1, abs=0.05)
    assert "shrunk" not in " ".join(MODEL.fit(data, random_assignment=True).remarks)


def test_extreme_rater_does_not_change_other_severities():
    data, _ = Exam(400, rater_count=8, item_count=2).simulate(1)
    extreme_rows = data.query("rater == 'r00000'").assign(rater="generous", score=6)
    fit = MODEL.fit(pd.concat([data, extreme_rows]))
    assert fit.converged and fit.table("raters").loc["generous", "note"] == "maximum"
    expected = get_estimates(MODEL.fit(data))["severity"]
    np.testing.assert_allclose(get_estimates(fit)["severity"][expected.index], expected, atol=0.1)


def test_aic_chooses_the_generating_scale():
    model = rs.MFRM("partial_credit")
    data = simulate_ratings(model, persons=100, values={"threshold": [-2, 0, 2, 0, 0, 0, 1, 0, -1]})
    table = rs.compare([MODEL.fit(data), model.fit(data)])
    assert table["parameters"].to_dict() == {"PC-MFR": 2 + 3 + 2 + 6, "RS-MFR": 2 + 3 + 2 + 2}
    assert table.index[0] == "PC-MFR"
    with pytest.raises(rs.DataError, match="different methods"):
        rs.compare({"mml": MODEL.fit(data), "jml": fit_by_jml(MODEL, data)})


def test_unreplicated_and_oversized_designs_are_rejected(monkeypatch):
    single = Exam(100, rater_count=3, panel_size=1).simulate(1)[0]
    assert "Each person has one rating" in get_error_message(single, MODEL, random_assignment=True)
    monkeypatch.setattr(marginal_model, "MAX_PARAMETER_COUNT", 10)
    assert "the limit for marginal maximum likelihood" in get_error_message(
        simulate_ratings(), MODEL
    )


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_tiny_datasets_give_finite_measures_or_a_known_error():
    fits, causes = (
        [],
        ["outlier", "is the same", "has one rating", "1 person", "subsets", "confounded"],
    )

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(
        st.lists(st.tuples(*(st.integers(0, n) for n in [7, 2, 1, 3])), min_size=2, max_size=40),
        st.sampled_from(["rating", "partial_credit"]),
        st.booleans(),
    )
    def fit_rows(rows, scale, is_random):
        data = pd.DataFrame(rows, columns=["person", "rater", "item", "score"])
        options = {"random_assignment": is_random, "rater_fit": {"replicates": 39}}
        try:
            fit = rs.MFRM(scale).fit(data, seed=1, **options)
        except rs.DataError as error:
            assert any(cause in str(error) for cause in causes)
            return
        assert np.isfinite(fit.estimates("ability")).all(axis=None)
        tables = {name: fit.table(name) for name in fit.tables()}
        assert tables["raters"]["count"].sum() == tables["categories"]["count"].sum() == len(data)
        assert len(fit.rater_fit("slope", replicates=39)) == data["rater"].nunique()
        fits.append(fit)

    fit_rows()
    assert len(fits) >= 10


def test_single_person_is_rejected():
    data = simulate_ratings()
    with pytest.raises(rs.DataError, match="1 person"):
        rs.MFRM().fit(data[data["person"] == "p01"])
