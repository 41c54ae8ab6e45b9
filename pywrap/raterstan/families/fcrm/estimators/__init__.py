"""MCMC for the forced-choice ranking models, and the mode search that initializes it."""
