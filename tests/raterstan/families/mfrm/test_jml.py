"""Joint maximum likelihood against the likelihood equations, other programs, and Facets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raterstan as rs
from factories import (
    REFERENCE_DATA,
    fit_by_jml,
    get_estimates,
    read_reference_ratings,
    simulate_ratings,
)
from raterstan.families.mfrm.likelihood import dense_layout, information
from textbook import mfrm as textbook

DATASET_NAMES = sorted(directory.name for directory in REFERENCE_DATA.glob("ratings_*")) or [
    "ratings_absent"
]
MODELS = {
    "rating": rs.MFRM(),
    "partial credit": rs.MFRM("partial_credit"),
    "by rater": rs.MFRM("partial_credit", thresholds_by="rater"),
    "five facets": rs.MFRM(facets=["task", "day"]),
}


def assert_solves_likelihood_equations(fit, data):
    values = get_estimates(fit)
    terms = textbook.compute_terms(data, values)
    for facet in data.columns.drop("score"):
        sums = terms.groupby(facet)[["residual", "variance"]].sum()
        table = fit.table(
            {"person": "persons", "rater": "raters", "item": "items"}.get(facet, facet)
        )
        np.testing.assert_allclose(sums["residual"], 0, atol=1e-4)
        np.testing.assert_allclose(table["se"], sums["variance"] ** -0.5, rtol=1e-6)
        expected = textbook.compute_mean_squares(terms, facet)
        np.testing.assert_allclose(table[["infit", "outfit"]], expected, rtol=1e-6)
        assert facet == "person" or table["measure"].mean() == pytest.approx(0, abs=1e-9)
    scale = terms[fit.model.thresholds_by] if fit.model.scale != "rating" else terms["score"] * 0
    for _, rows in terms.groupby(scale):
        counts = pd.DataFrame(list(rows["p"])).sum()
        np.testing.assert_allclose(counts, rows["score"].value_counts().sort_index(), atol=1e-4)
    assert fit.state.result.log_likelihood == pytest.approx(terms["log_p"].sum())


@pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
@pytest.mark.parametrize(
    "design", [{}, {"raters": 16, "raters_per_person": 2, "persons": 64, "items": 6}]
)
def test_the_estimates_solve_the_likelihood_equations(model, design):
    data = (
        simulate_ratings(model, levels=2, **design)
        .sample(frac=0.95, random_state=1)
        .eval("score = score - 2")
    )
    assert_solves_likelihood_equations(fit_by_jml(model, data), data)


def test_items_may_have_different_maxima():
    data = simulate_ratings(persons=60, categories=5)
    data["score"] = data["score"].clip(upper=data["item"].map({"i1": 1, "i2": 4, "i3": 4}))
    assert_solves_likelihood_equations(fit_by_jml(rs.MFRM("partial_credit"), data), data)
    assert "never reach scores" in str(fit_by_jml(rs.MFRM(), data).remarks)
    grouped = fit_by_jml(rs.MFRM(), data, scores={"i1": (0, 1), "i2": (0, 4), "i3": (0, 4)})
    scale = data["item"].map({"i1": "0 to 1", "i2": "0 to 4", "i3": "0 to 4"})
    values = get_estimates(grouped) | {"scale": pd.Series(0.0, scale.unique())}
    terms = textbook.compute_terms(data.assign(scale=scale), values)
    np.testing.assert_allclose(terms.groupby("item")["residual"].sum(), 0, atol=1e-4)


@pytest.mark.parametrize("name", DATASET_NAMES)
def test_estimates_match_an_independent_newton_fit(name):
    data, results = read_reference_ratings(name)
    fit, reference = fit_by_jml(rs.MFRM(), data), results["jml_newton"]
    assert fit.converged and fit.state.result.observation_count == reference["n_ratings_used"]
    columns = {"": "measure", "_model_se": "se", "_infit": "infit", "_outfit": "outfit"}
    pairs = {
        f"{facet}{key}": (facet, column)
        for facet in ["rater", "item"]
        for key, column in columns.items()
    }
    for key, (facet, column) in (pairs | {"person": ("person", "measure")}).items():
        expected = pd.Series(reference[key])
        actual = fit.table(f"{facet}s")[column][expected.index]
        np.testing.assert_allclose(actual, expected, atol=1e-5, err_msg=key)
    thresholds = fit.estimates("threshold")["estimate"]
    np.testing.assert_allclose(thresholds, list(reference["threshold"].values()), atol=1e-5)


def test_guilford_estimates_match_the_facets_manual():
    """Facets' published run stops slightly before the maximum."""
    data, _ = read_reference_ratings("ratings_guilford")
    severities, anne_ability = [0.038439, 0.2356183, -0.091576], -0.06864
    thresholds = [
        -0.6441868,
        -2.317694,
        0.8300989,
        -1.477257,
        1.710222,
        -1.001601,
        2.358206,
        0.5422113,
    ]
    unanchored = fit_by_jml(rs.MFRM(), data, noncentered="rater")
    np.testing.assert_allclose(get_estimates(unanchored)["threshold"], thresholds, atol=0.05)
    anchors = {"threshold": dict(zip(range(2, 10), thresholds, strict=True))}
    anchored = fit_by_jml(rs.MFRM(), data, noncentered="rater", anchors=anchors)
    for fit, tolerance in [(unanchored, 0.015), (anchored, 0.005)]:
        np.testing.assert_allclose(get_estimates(fit)["severity"], severities, atol=tolerance)
        assert get_estimates(fit)["ability"]["Anne"] == pytest.approx(anne_ability, abs=tolerance)
    contrast = anchored.bias("person", "rater", pairwise=True).loc["David", "Brahe", "Cavendish"]
    published = {
        "measure": 0.25,
        "other_measure": -1.05,
        "contrast": 1.30,
        "se": 0.45,
        "t": 2.86,
        "p": 0.0211,
    }
    np.testing.assert_allclose(contrast[list(published)], list(published.values()), atol=0.015)


def test_both_layouts_and_both_solvers_agree(monkeypatch):
    model = MODELS["partial credit"]
    data = simulate_ratings(model).sample(frac=0.9, random_state=0)
    default = get_estimates(fit_by_jml(model, data))
    for module, limit, value in [
        (dense_layout, "MIN_DENSITY", 2),
        (information, "MAX_DENSE_SIZE", 0),
    ]:
        monkeypatch.setattr(module, limit, value)
        for name, values in get_estimates(fit_by_jml(model, data)).items():
            np.testing.assert_allclose(values, default[name], atol=1e-5)


def test_a_long_scale_with_little_noise_is_fitted():
    values = {"ability": np.linspace(-15, 15, 200), "threshold": np.linspace(-20, 20, 60)}
    data = simulate_ratings(persons=200, categories=61, values=values)
    fit = fit_by_jml(rs.MFRM(), data, scores=(0, 60))
    assert fit.converged
    assert np.corrcoef(get_estimates(fit)["ability"], values["ability"])[0, 1] > 0.99


def test_cascading_extreme_scores_are_adjusted_and_marked():
    data = simulate_ratings()
    data.loc[data["rater"] == "r1", "score"] = 3
    data.loc[data["person"] == "p01", "score"] = 0  # r1's only rating below the maximum
    fit = fit_by_jml(rs.MFRM(), data)
    assert fit.table("persons").loc["p01", "note"] == "minimum"
    assert fit.table("raters").loc["r1", "note"] == "maximum"
    assert np.isnan(fit.table("raters").loc["r1", "infit"])
    extreme_count = (data["rater"] == "r1").astype(int) + (data["person"] == "p01")
    expected = get_estimates(fit_by_jml(rs.MFRM(), data[extreme_count == 0]))
    np.testing.assert_allclose(get_estimates(fit)["severity"][1:], expected["severity"], atol=1e-6)
    terms = textbook.compute_terms(data[extreme_count == 1], get_estimates(fit))
    assert terms.query("person == 'p01'")["residual"].sum() == pytest.approx(-0.3)
    assert terms.query("rater == 'r1'")["residual"].sum() == pytest.approx(0.3)


def test_person_rated_only_by_an_extreme_rater_is_not_measurable():
    isolated = pd.DataFrame({"person": "new", "rater": "r9", "item": ["i1", "i2"], "score": 3})
    fit = fit_by_jml(rs.MFRM(), pd.concat([simulate_ratings(), isolated]))
    assert fit.table("persons").loc["new", "note"] == "not measurable"
    assert np.isnan(fit.estimates("ability").loc["new", "estimate"])
    assert "1 person has no measure" in str(fit.remarks)


def test_rater_with_one_rating_has_a_measure_but_no_fit_test():
    isolated = pd.DataFrame({"person": ["p01"], "rater": "r9", "item": "i1", "score": 1})
    fit = fit_by_jml(rs.MFRM(), pd.concat([simulate_ratings(), isolated]), seed=1)
    row, test_row = fit.table("raters").loc["r9"], fit.rater_fit().loc["r9"]
    assert row["note"] == "one rating" and np.isfinite(row["measure"]) and np.isnan(row["infit"])
    assert not test_row["flagged"] and np.isnan(test_row["p_adjusted"])


def test_unbounded_likelihood_sets_convergence_issue():
    """One person links two panels, with a maximum score from one and a minimum from the other."""
    first, second = simulate_ratings(), simulate_ratings(seed=1)
    second[["person", "rater"]] = "x" + second[["person", "rater"]]
    link = pd.DataFrame({"person": "both", "rater": ["r1", "xr1"], "item": "i1", "score": [3, 0]})
    with pytest.warns(rs.ConvergenceWarning, match="no finite maximum"):
        fit = fit_by_jml(rs.MFRM(), pd.concat([first, second, link]))
    assert not fit.converged
    assert "no finite estimate" in set(fit.table("raters")["note"])


def test_unobserved_score_is_collapsed_or_kept():
    data = simulate_ratings()
    data_with_gap = data.assign(score=data["score"].map({0: 1, 1: 2, 2: 4, 3: 5}))
    collapsed, uncollapsed = (
        fit_by_jml(rs.MFRM(), data_with_gap, unused=rule) for rule in ["collapse", "keep"]
    )
    np.testing.assert_allclose(
        get_estimates(collapsed)["ability"], get_estimates(fit_by_jml(rs.MFRM(), data))["ability"]
    )
    assert collapsed.table("categories")["step"].tolist() == [0, 1, pd.NA, 2, 3]
    assert uncollapsed.table("categories")["step"].tolist() == [0, 1, pd.NA, 3, 4]
    assert collapsed.table("categories").loc[3, "note"] == "unused; not a step"
    assert "jump from 2 to 4" in str(collapsed.remarks)
    # Keeping the gap is the limit of thresholds that make its score impossible.
    values = get_estimates(uncollapsed)
    values["threshold"] = pd.concat([values["threshold"], pd.Series({3: 40.0})]).sort_index()
    values["threshold"][4] -= 40
    residual = textbook.compute_terms(data_with_gap, values).groupby("person")["residual"].sum()
    np.testing.assert_allclose(residual, 0, atol=1e-4)


def test_results_are_invariant_to_row_order_and_labels():
    data = simulate_ratings(raters_per_person=3)
    fit = fit_by_jml(rs.MFRM(), data, seed=1)
    shuffled = fit_by_jml(rs.MFRM(), data.sample(frac=1, random_state=1), seed=1)
    pd.testing.assert_frame_equal(fit.rater_fit(), shuffled.rater_fit())
    names = {"r1": "10", "r2": "007", "r3": "2", "r4": "0"}
    renamed = fit_by_jml(rs.MFRM(), data.replace({"rater": names}))
    np.testing.assert_allclose(
        get_estimates(renamed)["severity"][list(names.values())],
        get_estimates(fit)["severity"],
        atol=1e-6,
    )


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_tiny_datasets_give_consistent_tables_or_a_known_error():
    fits, causes = [], ["outlier", "extreme scores", "subsets", "confounded"]

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(
        st.lists(st.tuples(*(st.integers(0, n) for n in [4, 2, 1, 3])), min_size=1, max_size=40),
        st.sampled_from(["rating", "partial_credit"]),
    )
    def fit_rows(rows, scale):
        data = pd.DataFrame(rows, columns=["person", "rater", "item", "score"])
        try:
            fit = fit_by_jml(rs.MFRM(scale), data, seed=1, rater_fit={"replicates": 39})
        except rs.DataError as error:
            assert any(cause in str(error) for cause in causes)
            return
        tables = {name: fit.table(name) for name in fit.tables()}
        assert tables["raters"]["count"].sum() == tables["categories"]["count"].sum() == len(data)
        assert len(fit.rater_fit("slope", replicates=39)) == data["rater"].nunique()
        assert f"{len(data)} ratings" in str(fit)
        fits.append(fit)

    fit_rows()
    assert len(fits) >= 10
