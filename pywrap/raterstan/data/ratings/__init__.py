"""Scores that raters give to persons, for any family that models them."""
