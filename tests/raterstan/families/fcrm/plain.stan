// A direct implementation of the model: untransformed parameters, and one triplet at a time.
functions {
  real psi(real t) {
    return cosh(1.5 * t) / cosh(0.5 * t);
  }
}
data {
  int N, D, I, K, R;
  int<lower=0, upper=1> slopes, dominance;
  array[I] int item_trait;
  array[R] int person, rater;
  array[R, 3] int item;  // from the first rank to the last
}
parameters {
  array[N] vector[D] trait;
  vector[I] location, loading, intercept;
  vector<lower=0>[I] discrimination;
  vector<lower=0>[D] trait_sd, latitude;
  sum_to_zero_vector[K] leniency;
  corr_matrix[D] correlation;
}
model {
  trait ~ multi_normal(zeros_vector(D), slopes ? correlation : quad_form_diag(correlation, trait_sd));
  correlation ~ lkj_corr(4);
  location ~ normal(0, 1);
  loading ~ normal(0, 1);
  intercept ~ normal(0, 2);
  discrimination ~ lognormal(0, 0.5);
  trait_sd ~ lognormal(0, 0.5);
  latitude ~ lognormal(0, 0.5);
  leniency ~ normal(0, 1);
  for (r in 1:R) {
    vector[3] odds;
    for (place in 1:3) {
      int i = item[r, place];
      real alpha = slopes ? discrimination[i] : 1;
      odds[place] = psi(alpha * latitude[item_trait[i]] * exp(leniency[rater[r]]))
                    / psi(alpha * (trait[person[r], item_trait[i]] - location[i]));
      if (dominance) {
        odds[place] = exp(loading[i] * trait[person[r], item_trait[i]] + intercept[i]);
      }
    }
    target += log(odds[1] / sum(odds)) + log(odds[2] / sum(odds[2:3]));
  }
}
