"""Indexing and validation of continuous ratings."""
