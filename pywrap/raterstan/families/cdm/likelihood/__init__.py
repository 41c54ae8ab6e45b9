"""The NumPy likelihood: one response model per rater effect, and the mixture over profiles."""
