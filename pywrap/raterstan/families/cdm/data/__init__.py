"""The Q-matrix, the items and the ratings: validation and indexing."""
