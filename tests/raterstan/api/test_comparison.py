"""The ranking of fits by `compare`, and its conditions."""

from dataclasses import replace

import pytest

import raterstan as rs
from factories import fit_small_dataset, make_small_dataset


def test_compare_ranks_the_generating_model_first(fit, fit_without_leniency):
    table = rs.compare({"none": fit_without_leniency, "fixed": fit})
    assert table.index.tolist() == ["fixed", "none"]
    assert table.loc["fixed", ["dic_diff", "elpd_diff"]].tolist() == [0, 0]
    assert table.loc["none", "elpd_diff"] < -4 * table.loc["none", "elpd_diff_se"] < 0
    assert rs.compare([fit, fit_without_leniency]).index.tolist() == ["2P-FCRM-L", "2P-FCRM"]


def test_compare_rejects_fits_to_different_data(fit, simulated_rankings):
    changed = simulated_rankings.data.copy()
    changed.loc[:1, "rank"] = changed.loc[:1, "rank"].to_numpy()[::-1]
    actual = replace(fit, state=replace(fit.state, data=fit.model.prepare(changed)))
    with pytest.raises(rs.DataError, match="different data"):
        rs.compare({"one": fit, "other": actual})


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_compare_rejects_different_units_of_prediction():
    data, diagnosis = make_small_dataset("cdm")[1], fit_small_dataset("cdm")
    rasch = rs.MFRM().fit(data, method="mcmc", draws=50, max_draws=50, progress=False)
    with pytest.raises(rs.DataError, match="predict different units"):
        rs.compare([diagnosis, rasch])
