"""Estimation of the Rasch ipsative model by MCMC."""
