"""Bootstrap tests of rater fit."""
