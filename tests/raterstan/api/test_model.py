"""The options of `Model.fit`, and the extension of a model by an estimator."""

import inspect
import re
from dataclasses import dataclass, replace
from typing import ClassVar

import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message, simulate_ratings
from raterstan.families.cct.estimators.regularized import RegularizedLikelihood


@pytest.mark.parametrize("value", ["no", "False", 2])
def test_boolean_option_rejects_other_values(value):
    message = get_error_message(simulate_ratings(), rs.MFRM(), random_assignment=value)
    assert message == f"random_assignment must be one of False, True; got {value!r}."


def test_error_for_unknown_option_lists_generic_and_family_options():
    message = get_error_message(simulate_ratings(), rs.MFRM(), seeds=1)
    assert {"seed", "method", "priors", "anchors", "chains"} <= set(re.findall(r"\w+", message))


@pytest.mark.parametrize("option", [{"chains": 4}, {"priors": {"severity": "normal(0, 1)"}}])
def test_option_of_another_estimator_names_that_estimator(option):
    message = get_error_message(simulate_ratings(), rs.MFRM(), **option)
    assert f"{next(iter(option))} requires method='mcmc'" in message


@pytest.mark.parametrize(("drop", "rater_count"), [(4, 3), ("4", 3), ([3, 4], 2), (None, 4)])
def test_drop_takes_one_label_or_several(drop, rater_count):
    data = simulate_ratings()
    data["rater"] = data["rater"].str[1:].astype(int)
    assert len(rs.MFRM().fit(data, drop=drop).table("raters")) == rater_count


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.plot("categories", scale=1), "one of 'scales'; got 'scale'"),
        (lambda fit: fit.plot("raters", scale=1), "takes no options"),
        (rs.compare, "at least two fits"),
        (lambda fit: rs.model(None), "Unknown model None"),
    ],
)
def test_invalid_argument_raises_data_error(call, cause):
    with pytest.raises(rs.DataError, match=cause):
        call(rs.MFRM().fit(simulate_ratings()))


@dataclass(frozen=True)
class RoundedEstimator(RegularizedLikelihood):
    """The default estimator, with rounded results.

    Parameters
    ----------
    decimals : int
        The number of decimals.
    """

    decimals: int = 0

    def maximize_likelihood(self, data):
        result = super().maximize_likelihood(data)
        estimates = {name: x.round(self.decimals) for name, x in result.estimates.items()}
        return replace(result, estimates=estimates)


class ExtendedCCT(rs.CCT):
    estimators: ClassVar = {**rs.CCT.estimators, "rounded": RoundedEstimator}


def test_added_estimator_receives_and_documents_its_option(tmp_path):
    data = rs.CCT().simulate(seed=1).data
    ExtendedCCT().fit(data, method="rounded", decimals=1).save(tmp_path / "fit.nc")
    fit, expected = rs.load(tmp_path), rs.CCT().fit(data).estimates("shift")["estimate"].round(1)
    pd.testing.assert_series_equal(fit.estimates("shift")["estimate"], expected)
    assert fit.method == "rounded"
    assert "gamma priors" not in fit.methods_paragraph()
    assert "decimals : int" in inspect.getdoc(ExtendedCCT.fit)
    assert "decimals" not in inspect.signature(rs.CCT.fit).parameters
