"""Estimators of the many-facet models, and their solvers."""
