"""Separation, reliability and homogeneity of each facet, as under Facets' Table 7."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from raterstan.core.table_notes import attach_notes
from raterstan.families.mfrm.analysis.elements import get_element_table
from raterstan.families.mfrm.analysis.fitted_values import (
    get_calibration,
    get_calibration_errors,
    get_details,
    get_marginal_fit,
    get_population,
)
from raterstan.families.mfrm.data.design import compute_moments
from raterstan.families.mfrm.estimators.marginal_fit import MarginalFit
from raterstan.families.mfrm.estimators.newton import LinearConstraints, build_solver
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.arrays import build_indicator_matrix, softmax
from raterstan.utils.concurrency import limit_blas_threads


def build_facet_summary(state: MFRMState) -> pd.DataFrame:
    """Tabulate each facet's separation statistics. Elements whose measure comes from an adjusted
    extreme score count only in the last column."""
    rows = {}
    for facet in state.data.ratings.labels:
        is_posterior = facet == "person" and state.method != "jml"
        is_extreme = get_calibration(state).find_extremes(facet)
        table = get_element_table(state, facet).assign(extreme=is_extreme).dropna(subset="measure")
        nonextreme = table[(table["used"] > 0) & (is_posterior | ~table["extreme"])]
        rows[facet] = {
            "elements": len(nonextreme),
            "mean": nonextreme["measure"].mean(),
            **_compute_separation(state, facet, nonextreme),
            **_test_homogeneity(state, facet, nonextreme),
            "extreme": table["extreme"].sum() if is_posterior else len(table) - len(nonextreme),
            "reliability_with_extremes": _compute_separation(state, facet, table)["reliability"],
        }
    note = (
        "The chi-square tests the hypothesis that all of a facet's elements have the same measure. "
        "Columns that start with 'sample' use the denominator n - 1."
    )
    if state.method != "jml":
        note += (
            " Person measures are posterior means, and their true_sd is the population SD; their "
            "reliability is 1 - (rmse / true_sd)^2, and separation is derived from it."
        )
    brief = ["elements", "mean", "sd", "separation", "strata", "reliability"]
    brief += ["chi_square", "df", "p"]
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("facet")
    table = attach_notes(table, [note], brief=brief)
    differences = ["rmse", "sd", "true_sd", "sample_sd", "sample_true_sd"]
    return state.data.structure.conventions.rescale_table(table, ["mean"], differences)


def _compute_separation(state: MFRMState, facet: str, table: pd.DataFrame) -> dict[str, float]:
    """Return the separation statistics of `table`. Posterior means vary less than the true
    measures, and maximum likelihood estimates more."""
    mse, count = float((table["se"] ** 2).mean()), len(table)
    mse = max(mse - _compute_shared_variance(state, facet, table), 0)
    variance = float(table["measure"].var(ddof=0)) if count > 1 else np.nan
    is_posterior = facet == "person" and state.method != "jml"
    is_shrunken = False
    if facet == "rater" and state.method == "mml":
        is_shrunken = get_marginal_fit(state).model.shrinks_severities
    statistics = {"rmse": mse**0.5}
    for prefix, factor in {"": 1, "sample_": count / max(count - 1, 1)}.items():
        if is_posterior:
            true_variance = factor * get_population(state).sd ** 2
        else:
            true_variance = np.maximum(factor * variance + (mse if is_shrunken else -mse), 0)
        signal = np.maximum(true_variance - (mse if is_posterior or is_shrunken else 0), 0)
        separation = np.sqrt(signal / (mse or np.nan))
        statistics |= {
            f"{prefix}sd": (factor * variance) ** 0.5,
            f"{prefix}true_sd": true_variance**0.5,
            f"{prefix}separation": separation,
            f"{prefix}strata": (4 * separation + 1) / 3,
            f"{prefix}reliability": separation**2 / (1 + separation**2),
        }
    return statistics


def _compute_shared_variance(state: MFRMState, facet: str, table: pd.DataFrame) -> float:
    """Return the error variance common to all measures in `table`, as when a few anchors fix the
    origin. It does not affect their differences; nor does error in the unit of the persons' scale,
    which is also removed under MML."""
    problem, is_estimated = get_calibration(state).problem, table["se"].notna()
    if state.method == "jml" or not is_estimated.any():
        return 0.0
    if facet == "person" and state.method == "mml":
        return get_details(state)["shared_variance"].item()
    errors, spans = get_calibration_errors(state), list(problem.spans.values())[1:]
    offset = problem.design.person_count
    if facet == "person":
        shared = sum(errors[x.start - offset : x.stop - offset].mean(axis=0) for x in spans)
    else:
        rows = problem.ratings.labels[facet].get_indexer(table.index[is_estimated])
        shared = errors[problem.spans[facet].start - offset + rows].mean(axis=0)
    return float(np.square(shared).sum())


def _test_homogeneity(state: MFRMState, facet: str, table: pd.DataFrame) -> dict[str, float]:
    if facet == "person" and state.method != "jml":
        value, df = _compute_person_statistic(get_calibration(state), get_population(state).mean)
    elif state.method == "mml":
        value, df = _compute_wald_statistic(get_marginal_fit(state), facet)
    else:
        value, df = _compute_fixed_statistic(table.dropna(subset="se"))
    return {"chi_square": value, "df": df, "p": float(special.chdtrc(df, value))}


class ChiSquare(NamedTuple):
    value: float
    df: int


def _compute_fixed_statistic(table: pd.DataFrame) -> ChiSquare:
    """Return Facets' statistic, which treats each `measure` as independent, with its `se`."""
    if len(table) < 2:
        return ChiSquare(np.nan, 0)
    weight = table["se"] ** -2
    deviation = table["measure"] - np.average(table["measure"], weights=weight)
    return ChiSquare(weight @ deviation**2, len(table) - 1)


@limit_blas_threads()
def _compute_wald_statistic(fit: MarginalFit, facet: str) -> ChiSquare:
    """Test the facet's estimated, non-extreme measures, with the full information matrix.

    The statistic is twice the loss in a quadratic approximation of the log likelihood, which omits
    any shrinkage of the severities. Anchored groups are each tested against their own mean.
    """
    model, parameters = fit.model, fit.parameters
    is_free, equations = model.constraints
    span = model.get_span(facet)
    group = model.problem.constraints.group[model.design.person_count :]
    is_extreme = model.extreme_sign[model.design.person_count :] != 0
    tested = span.start + np.flatnonzero(is_free[span] & ~is_extreme[span])
    _, first, subset = np.unique(group[tested], return_index=True, return_inverse=True)
    if (df := len(tested) - len(first)) == 0:
        return ChiSquare(np.nan, 0)
    information, gradient = fit.unshrunken_quadratic
    gain = 0
    if gradient.any():
        gain = gradient @ build_solver(information, model.constraints).multiply(gradient)

    # Move each subset to its mean, and then constrain its members to move together.
    step, target = np.zeros(model.size), np.arange(model.size)
    means = np.bincount(subset, parameters[tested]) / np.bincount(subset)
    step[tested] = means[subset] - parameters[tested]
    target[tested] = tested[first][subset]
    merge = build_indicator_matrix(target, model.size)
    is_representative = target == np.arange(model.size)
    constraints = LinearConstraints(is_free & is_representative, equations @ merge.T)
    null_solver = build_solver(merge @ (merge @ information).T, constraints)
    step += merge.T @ null_solver.multiply(merge @ (gradient - information @ step))
    wald = max(gain - step @ (2 * gradient - information @ step), 0)
    # The ratings that the test uses also estimate the scale. This conversion to a likelihood ratio
    # allows for that, and is exact in a normal linear model.
    count = len(model.design.step) - model.design.person_count * bool(model.shares[:, span].nnz)
    return ChiSquare(float(count * np.log1p(wald / count)) if count > 0 else wald, df)


def _compute_person_statistic(calibration: RaschCalibration, mean_ability: float) -> ChiSquare:
    """Test the totals of the persons with several ratings against one ability. The statistic is
    divided by the ratings' mean square, since the thresholds were fitted for unequal abilities."""
    design, point = calibration.design, np.nan_to_num(calibration.point)
    point[: design.person_count] = mean_ability
    mean, variance = compute_moments(softmax(design.compute_logits(point) * calibration.slope))
    count = np.bincount(design.person, calibration.is_used, design.person_count)
    is_tested = (count > 1) & np.isnan(calibration.problem.anchored_abilities)
    if is_tested.sum() < 2:
        return ChiSquare(np.nan, 0)
    residual = design.step - mean
    total, squares, expected = (
        np.bincount(design.person, values, design.person_count)[is_tested]
        for values in [residual, residual**2, variance]
    )
    value = (total**2 / expected).sum() * expected.sum() / squares.sum()
    return ChiSquare(float(value), len(total) - 1)
