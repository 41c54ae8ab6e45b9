// To allow nonrandom assignment, each person's latent level is regressed on the proportions of
// their ratings by each rater or other facet element. A = 0 disables the regression.
int<lower=0> A;                                        // elements whose proportion varies
array[N + 1] int shares_start;                         // N x A proportions, in CSR format
array[shares_start[N + 1] - 1] int<lower=1, upper=A> shares_column;
vector[size(shares_column)] shares_weight;
real<lower=0> caseload_sd;                             // normal prior SD of the coefficients
