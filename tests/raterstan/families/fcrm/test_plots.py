"""The values that the plots of an ideal-point fit draw."""

import numpy as np
import pytest

import raterstan as rs
from factories import get_estimates


def test_curve_exceeds_one_half_within_adjusted_latitude(fit):
    (panel,) = fit.plot("curves", items=["d1s1"], raters=["r3"]).axes
    theta, probability = panel.lines[0].get_data()
    means = get_estimates(fit)
    latitude = means["latitude"]["trait1"] * np.exp(means["leniency"]["r3"])
    margin = latitude - np.abs(theta - means["location"]["d1s1"])
    is_resolved = np.abs(margin) > 1e-6
    np.testing.assert_array_equal(probability[is_resolved] > 0.5, margin[is_resolved] > 0)


def test_unknown_rater_is_rejected(fit):
    with pytest.raises(rs.DataError, match=r"rater.* r9"):
        fit.plot("curves", raters=["r9"])


def test_raters_are_sorted_by_leniency(fit):
    (panel,) = fit.plot("raters").axes
    assert [label.get_text() for label in panel.get_yticklabels()] == ["r3", "r2", "r1"]
    np.testing.assert_allclose(panel.lines[0].get_xdata(), fit.table("raters")["leniency"][::-1])


def test_traits_plot_shows_estimates_of_both_fits(fit, fit_without_leniency):
    x, y = fit.plot("traits", against=fit_without_leniency).axes[1].lines[0].get_data()
    for actual, source in [(x, fit), (y, fit_without_leniency)]:
        np.testing.assert_allclose(
            actual, source.table("persons").xs("trait2", level=1)["estimate"]
        )
