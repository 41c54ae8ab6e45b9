"""Model evaluation: information criteria, cross-validation and predictive checks."""
