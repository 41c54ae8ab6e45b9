"""Simulated ratings, with the designs and generating values of Li, Wang and Xie (2020)."""
