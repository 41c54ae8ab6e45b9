"""Generic helpers that are independent of the models."""
