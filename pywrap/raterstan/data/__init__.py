"""Validation and indexing of input tables."""
