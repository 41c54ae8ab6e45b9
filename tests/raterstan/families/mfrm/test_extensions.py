"""Weights, a facet entered twice, scales for groups of elements, and reporting conventions."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raterstan as rs
from factories import fit_by_jml, get_error_message, get_estimates, simulate_ratings
from textbook import mfrm as textbook

DATA = simulate_ratings(persons=20, raters=3, items=4)
WITH_EXTREME = DATA.assign(score=DATA["score"].mask(DATA["person"] == "p01", 3))
WEIGHTED = {"columns": {"weight": "w"}}
SIGNS = {"person": 1, "rater": -1, "item": -1}


def fit_reference_model(data, noncentered="person", partner=None):
    """`partner` is the facet, column and sign of a second element."""
    rows = []
    for row in data.to_dict("records"):
        terms = [(facet, row[facet], sign) for facet, sign in SIGNS.items() if facet in row]
        if partner:
            facet, column, sign = partner
            terms.append((facet, row[column], sign * SIGNS[facet]))
        rows.append((terms, row.get("rubric", "all"), row["score"], row.get("w", 1)))
    return textbook.maximize_joint_likelihood(rows, noncentered)


def assert_matches_textbook(fit, expected):
    assert fit.converged
    for facet in fit.state.data.ratings.labels:
        actual = fit.table(f"{facet}s")["measure"]
        np.testing.assert_allclose(actual, [expected[facet, x] for x in actual.index], atol=1e-5)
    thresholds = sorted(key for key in expected if key[0] == "threshold")
    np.testing.assert_allclose(
        fit.estimates("threshold")["estimate"], [expected[key] for key in thresholds], atol=1e-5
    )


def assert_tables_equal(actual, expected):
    pd.testing.assert_frame_equal(
        pd.DataFrame(actual), pd.DataFrame(expected), check_dtype=False, rtol=0, atol=1e-4
    )


def assert_round_trips(fit, directory):
    fit.save(directory / "fit.nc")
    loaded = rs.load(directory / "fit.nc")
    assert loaded.remarks == fit.remarks
    for name in set(fit.tables()) - {"unexpected", "rater_fit"}:
        assert_tables_equal(loaded.table(name), fit.table(name))


@pytest.mark.parametrize("model", [rs.MFRM(), rs.MFRM("partial_credit")])
def test_integer_weights_equal_repeated_rows(model):
    data = WITH_EXTREME.assign(w=np.random.default_rng(0).integers(0, 4, len(DATA)))
    anchors = {"rater": {"r1": 0.3, "r2": -0.2}}
    actual = fit_by_jml(model, data, anchors=anchors, **WEIGHTED)
    expected = fit_by_jml(model, data.loc[data.index.repeat(data["w"])], anchors=anchors)
    for name in set(actual.tables()) - {"unexpected"}:
        assert_tables_equal(actual.table(name), expected.table(name))
    assert actual.bic().value == pytest.approx(expected.bic().value)
    assert any(f"{(data['w'] == 0).sum()} rows" in x and "weight is 0" in x for x in actual.remarks)


def test_fractional_weights_maximize_the_weighted_likelihood(tmp_path):
    data = DATA.assign(w=np.random.default_rng(0).uniform(0.1, 2, len(DATA)))
    fit = fit_by_jml(rs.MFRM(), data, **WEIGHTED)
    assert_matches_textbook(fit, fit_reference_model(data))
    information = (
        textbook.compute_terms(DATA, get_estimates(fit))["variance"] * data["w"]
    ).groupby(data.rater)
    np.testing.assert_allclose(fit.table("raters")["se"], information.sum() ** -0.5)
    np.testing.assert_allclose(
        fit.score(data)["measure"], fit.table("persons")["measure"], atol=1e-5
    )
    assert "each rating counts once" in str(fit.score(DATA))
    assert_round_trips(fit, tmp_path)


@pytest.mark.parametrize("weight", [0.001, 0.5, 1e6])
def test_a_constant_weight_changes_only_the_errors(weight):
    """The extreme person's measure stays too, since the adjustment scales with the weight."""
    actual = fit_by_jml(rs.MFRM(), WITH_EXTREME.assign(w=weight), **WEIGHTED).table("persons")
    expected = fit_by_jml(rs.MFRM(), WITH_EXTREME).table("persons")
    np.testing.assert_allclose(actual["measure"], expected["measure"], atol=1e-4)
    np.testing.assert_allclose(actual["se"] * weight**0.5, expected["se"], atol=1e-4)


def test_columns_that_are_not_named_are_not_read():
    actual = fit_by_jml(rs.MFRM(), DATA.assign(weight=70, scale="x", second_rater="r9"))
    assert_tables_equal(actual.table("raters"), fit_by_jml(rs.MFRM(), DATA).table("raters"))


def simulate_pairs(facet, sign, category_count=3):
    """Every ordered pair of six elements of `facet` meets each of four of the other facet."""
    rng, other = np.random.default_rng(1), "rater" if facet == "person" else "person"
    measure = dict(zip("abcdef", rng.uniform(-0.8, 0.8, 6), strict=True))
    rows = [
        (first, second, context, rng.binomial(category_count - 1, expit(logit)))
        for first, second in permutations(measure, 2)
        for logit in [measure[first] + sign * measure[second]]
        for context in "wxyz"
    ]
    role = ("second_" if sign > 0 else "opposing_") + facet
    return pd.DataFrame(rows, columns=[facet, "partner", other, "score"]), {role: "partner"}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("facet", ["person", "rater"])
def test_facet_entered_twice_matches_the_reference(facet, sign, is_weighted, tmp_path):
    data, columns = simulate_pairs(facet, sign)
    if is_weighted:
        data["w"], columns["weight"] = np.resize([0.5, 1, 2], len(data)), "w"
    fit = fit_by_jml(rs.MFRM(), data, columns=columns)
    expected = fit_reference_model(data, "person" if sign > 0 else None, (facet, "partner", sign))
    assert_matches_textbook(fit, expected)
    assert_round_trips(fit, tmp_path)


def test_paired_comparisons_report_both_sides(tmp_path):
    data, columns = simulate_pairs("person", -1, category_count=2)
    data["score"] = data["score"].mask(data["person"] == "a", 1).mask(data["partner"] == "a", 0)
    anchors = {"rater": dict.fromkeys("wxyz", 0), "person": {"b": 0.5, "c": -1}}
    fit = fit_by_jml(rs.MFRM(), data, columns=columns, anchors=anchors)
    table = fit.table("persons")
    mirrored = data.assign(person=data.partner, partner=data.person, score=1 - data.score)
    occurrences = pd.concat([data, mirrored], ignore_index=True)
    occurrences["logit"] = occurrences.person.map(table["measure"]) - occurrences.partner.map(
        table["measure"]
    )
    occurrences["p"] = expit(occurrences.logit)
    occurrences["variance"], occurrences["square"] = (
        occurrences.p * (1 - occurrences.p),
        (occurrences.score - occurrences.p) ** 2,
    )
    assert table["total"].tolist() == occurrences.groupby("person").score.sum().tolist()
    assert (table["note"]["a"], table["count"]["a"]) == ("maximum", 40)
    assert occurrences.p[occurrences.person == "a"].sum() == pytest.approx(40 - 0.3)
    used = occurrences[(occurrences.person != "a") & (occurrences.partner != "a")]
    sums = used.groupby("person")[["score", "p", "variance", "square"]].sum()
    np.testing.assert_allclose(sums.p["d":], sums.score["d":], atol=1e-5)
    np.testing.assert_allclose(table["se"]["d":], sums.variance["d":] ** -0.5)
    np.testing.assert_allclose(table["infit"]["b":], sums.square / sums.variance)
    correlation = (
        occurrences[occurrences.person != "a"].groupby("person").score.corr(occurrences.logit)
    )
    np.testing.assert_allclose(table["point_measure"]["b":], correlation)
    fair_average = expit(table["measure"] - table["measure"]["b":].mean())
    np.testing.assert_allclose(table["fair_average"], fair_average)
    displaced = expit(used.logit[used.person == "c"] + table["displacement"]["c"])
    assert displaced.sum() == pytest.approx(sums.score["c"])
    assert not fit.cautions  # 32 comparisons each
    sparse_data = data[(data["rater"] == "w") & (data["person"] != "a") & (data["partner"] != "a")]
    assert (
        "With 8.0 ratings per person"
        in fit_by_jml(rs.MFRM(), sparse_data, columns=columns).cautions[0]
    )
    fit.report(tmp_path / "report.html")


def test_many_compared_elements_are_solved_iteratively():
    rng, count = np.random.default_rng(0), 1600
    first = np.arange(count).repeat(8)
    second, truth = (first + rng.integers(1, count, len(first))) % count, rng.normal(0, 0.5, count)
    score = rng.binomial(4, expit(truth[first] - truth[second]))
    data = pd.DataFrame({"person": first, "other": second, "rater": "r", "score": score})
    fit = fit_by_jml(rs.MFRM(), data, columns={"opposing_person": "other"})
    ability, thresholds = (get_estimates(fit)[x].to_numpy() for x in ["ability", "threshold"])
    odds = np.exp(np.outer(ability[first] - ability[second], range(5)) - [0, *thresholds.cumsum()])
    residual = score - odds @ range(5) / odds.sum(axis=1)
    assert fit.converged
    assert np.abs(np.bincount(first, residual) - np.bincount(second, residual)).max() < 1e-3


def test_unlinked_comparisons_are_rejected():
    data, columns = simulate_pairs("person", -1)
    data = data[(data["person"] < "d") == (data["partner"] < "d")]
    message = get_error_message(data, rs.MFRM(), method="jml", columns=columns)
    assert "never compared: [a, b, c], [d, e, f]" in message


@pytest.mark.parametrize("facet", ["item", "rater"])
def test_scale_groups_match_the_reference(facet, tmp_path):
    data = DATA.assign(rubric=np.where(DATA[facet].str[1] <= "2", "first", "second"))
    model = rs.MFRM("partial_credit", thresholds_by=facet)
    fit = fit_by_jml(model, data, columns={"scale": "rubric"})
    assert_matches_textbook(fit, fit_reference_model(data))
    assert f"first ({facet[0]}1, {facet[0]}2)" in " ".join(fit.remarks)
    assert_round_trips(fit, tmp_path)


def test_scale_groups_under_mml_and_mcmc_equal_ranges_by_item():
    is_short = DATA["item"] <= "i2"
    data = DATA.assign(score=DATA["score"].clip(upper=3 - is_short), rubric=1 - is_short)
    ranges = {"i1": (0, 2), "i2": (0, 2), "i3": (0, 3), "i4": (0, 3)}
    model, options = rs.MFRM("partial_credit"), {"columns": {"scale": "rubric"}}
    actual, expected = model.fit(data, **options), rs.MFRM().fit(data, scores=ranges)
    assert_tables_equal(actual.table("items"), expected.table("items"))
    actual, expected = model.stan_data(data, **options), rs.MFRM().stan_data(data, scores=ranges)
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("method", ["mml", "mcmc"])
@pytest.mark.parametrize(
    ("options", "name"),
    [
        (WEIGHTED, "weights"),
        ({"columns": {"second_rater": "other"}}, "a facet entered twice"),
        ({"conventions": {"extreme_adjustment": 0.5}}, "Xtreme="),
    ],
)
def test_other_methods_reject_jml_features(method, options, name):
    message = get_error_message(DATA.assign(w=2, other="r9"), rs.MFRM(), method=method, **options)
    assert f"method='{method}' does not support" in message
    assert name in message


def test_rater_fit_rejects_weights():
    fit = fit_by_jml(rs.MFRM(), DATA.assign(w=2), **WEIGHTED)
    assert "rater_fit" not in fit.tables()
    with pytest.raises(rs.DataError, match="weights"):
        fit.rater_fit()


@pytest.mark.parametrize(
    ("value", "role", "expected"),
    [
        (-1, "weight", "the weight must be"),
        (np.nan, "weight", "the weight must be"),
        ("heavy", "weight", "not a number"),
        ("r1", "second_rater", "must differ"),
        (None, "second_rater", "the second_rater is blank"),
        (DATA["rater"], "scale", "a different scale"),
    ],
)
def test_invalid_role_values_are_rejected(value, role, expected):
    model = rs.MFRM("partial_credit")
    assert expected in get_error_message(
        DATA.assign(x=value), model, method="jml", columns={role: "x"}
    )


@pytest.mark.parametrize("method", ["jml", "mml"])
def test_user_units_rescale_tables_scores_and_plots(method, tmp_path):
    options = {"method": method, "anchors": {"rater": {"r1": 0.3}}, "seed": 1}
    logits = rs.MFRM().fit(WITH_EXTREME, **options)
    fit = rs.MFRM().fit(WITH_EXTREME, conventions={"origin": 50, "units_per_logit": 10}, **options)
    locations = {"measure", "other_measure", "mean"}
    differences = {"se", "displacement", "displacement_se", "size", "contrast", "threshold", "rmse"}
    differences |= {"sd", "true_sd", "sample_sd", "sample_true_sd", "thurstone", "measure_at"}
    differences |= {"measure_from", "most_probable_from", "average_measure", "expected_measure"}
    names = ["persons", "raters", "facets", "categories", "bias_rater_item"]
    pairs = [(fit.table(name), logits.table(name)) for name in names]
    for actual, expected in [*pairs, (fit.bias(pairwise=True), logits.bias(pairwise=True))]:
        for column in (locations | differences) & set(expected):
            expected[column] = 10 * expected[column] + 50 * (column in locations)
        assert_tables_equal(actual, expected)
    np.testing.assert_allclose(fit.score(DATA)["measure"], 50 + 10 * logits.score(DATA)["measure"])
    assert_tables_equal(fit.table("anchors"), logits.table("anchors"))
    limits = [np.array(x.plot("wright_map").axes[0].get_ylim()) for x in [fit, logits]]
    np.testing.assert_allclose(limits[0], 50 + 10 * limits[1])
    assert_round_trips(fit, tmp_path)


def test_point_measure_includes_extreme_persons():
    fit = fit_by_jml(rs.MFRM(), WITH_EXTREME)
    logit = sum(
        sign * WITH_EXTREME[facet].map(fit.table(f"{facet}s")["measure"])
        for facet, sign in SIGNS.items()
    )
    expected = WITH_EXTREME.groupby("rater")["score"].corr(logit)
    np.testing.assert_allclose(fit.table("raters")["point_measure"], expected)
