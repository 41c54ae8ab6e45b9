"""Reflections of the traits, and the alignment of draws."""

import numpy as np
import pytest

import raterstan as rs
from raterstan.families.fcrm.data.orientation import TraitOrientation
from raterstan.families.fcrm.likelihood import FCRMLikelihood


@pytest.mark.parametrize("has_tasks", [False, True])
def test_likelihood_is_invariant_to_chosen_reflection(has_tasks):
    model = rs.FCRM(tasks=has_tasks)
    table, truth = model.simulate(persons=10, seed=1)
    data = model.prepare(table)
    point, signs = data.build_point(truth), np.array([-1, -1, 1])
    reference = {
        "location": signs[data.statements.trait] * point["location"],
        "trait": signs * point["trait"],
    }
    reflection = data.orientation.find_nearest_reflection(point, reference)
    assert reflection.tolist() == [-1, -1, -1 if has_tasks else 1]
    reflected = data.orientation.apply_reflection(point, reflection)
    np.testing.assert_array_equal(reflected["trait"], reflection * point["trait"])
    np.testing.assert_allclose(*map(FCRMLikelihood(data).compute_pointwise, [reflected, point]))


def test_keying_overrides_positive_mean_convention():
    orientation = TraitOrientation(np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 0, 0]), False)
    location = np.array([2, 2, -1, 1, -2])
    assert orientation.find_conventional_reflection(location).tolist() == [-1, -1]
    assert orientation.find_conventional_reflection(-location).tolist() == [1, 1]


def test_draw_is_not_reflected_when_only_its_locations_cross_zero():
    orientation = TraitOrientation(np.array([0, 0]), np.zeros(2), is_tied=False)
    trait = np.linspace(-2, 2, 50)[:, None]
    draws = {
        "location": np.array([[[0.5, 0.4], [-0.1, -0.1], [-0.5, -0.4]]]),
        "trait": np.array([[trait, trait, -trait]]),
    }
    aligned = orientation.align_draws(draws, {"location": np.array([0.2, 0.1]), "trait": trait})
    np.testing.assert_allclose(aligned["location"], [[[0.5, 0.4], [-0.1, -0.1], [0.5, 0.4]]])
    np.testing.assert_allclose(aligned["trait"], [[trait] * 3])
