"""Regularized likelihood, bounded maximum likelihood and MCMC, and their solvers."""
