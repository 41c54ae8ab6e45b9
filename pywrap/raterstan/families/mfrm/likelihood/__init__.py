"""The many-facet likelihoods (joint, marginal and conditional), and the residuals from them."""
