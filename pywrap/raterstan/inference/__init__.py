"""Estimators that apply to any model family."""
