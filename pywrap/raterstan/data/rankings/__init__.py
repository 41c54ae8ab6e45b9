"""Ranked blocks and paired comparisons: validation, indexing and probabilities."""
