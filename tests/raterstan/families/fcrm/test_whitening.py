"""The whitened coordinates against the curvature of the NumPy likelihood."""

import numpy as np
import pytest

import raterstan as rs
from raterstan.families.fcrm.estimators import whitening
from raterstan.families.fcrm.likelihood import FCRMLikelihood

RELIABILITY = np.array([0.8])


def simulate_standardized_point(name, **design):
    model = rs.model(name)
    table, truth = model.simulate(persons=1500, blocks=3, seed=1, **design)
    data = model.prepare(table)
    point = data.build_point(truth)
    point["trait"] = (point["trait"] - point["trait"].mean(axis=0)) / point["trait"].std(axis=0)
    return data, point


@pytest.mark.parametrize("name", ["2P-FCRM-L", "1P-FCRM", "2PL-RANK"])
@pytest.mark.parametrize("design", [{}, {"block_size": 4, "ranks": "most_least"}])
def test_each_basis_vector_has_about_unit_curvature(name, design):
    data, point = simulate_standardized_point(name, **design)
    basis = whitening.fit_coordinates(data, [point], RELIABILITY).basis.toarray()

    def compute_log_density(step):
        values = dict(point)
        steps = np.split(step, len(data.statement_parameters))
        for parameter, change in zip(data.statement_parameters, steps, strict=True):
            is_log = parameter == "discrimination"
            values[parameter] = (
                point[parameter] * np.exp(change) if is_log else point[parameter] + change
            )
        log_prior = sum(
            -0.5 * np.sum(np.square(change / data.spec.priors[parameter].arguments[1]))
            for parameter, change in zip(data.statement_parameters, steps, strict=True)
        )
        return FCRMLikelihood(data).compute_pointwise(values).sum() + log_prior

    center = compute_log_density(0 * basis[0])
    curvature = [2 * center - compute_log_density(x) - compute_log_density(-x) for x in basis.T]
    assert 0.7 < np.median(curvature) < 1.3
    assert np.quantile(curvature, 0.9) < 2


def test_unlinked_blocks_give_sparse_basis_and_large_sets_diagonal_basis(monkeypatch):
    data, point = simulate_standardized_point("2PL-RANK")
    assert whitening.fit_coordinates(data, [point], RELIABILITY).basis.nnz == 3 * 6**2
    monkeypatch.setattr(whitening, "MAX_DENSE_SIZE", 5)
    coordinates = whitening.fit_coordinates(data, [point], RELIABILITY)
    assert coordinates.basis.nnz == 18
    product = (coordinates.basis @ coordinates.inverse_basis).toarray()
    np.testing.assert_allclose(product, np.eye(18), atol=1e-12)
