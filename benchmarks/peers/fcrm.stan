// 2P-FCRM-L for ranked triplets, written as the paper's equations read.
functions {
  real psi(real t) {
    return 2 * cosh(t) - 1;
  }
}
data {
  int N, D, I, K, R;
  array[I] int item_trait;
  array[R] int person, rater;
  array[R, 3] int item;  // from first to last
}
parameters {
  array[N] vector[D] trait;
  cholesky_factor_corr[D] correlation_factor;
  vector[I] location;
  vector<lower=0>[I] discrimination;
  vector<lower=0>[D] latitude;
  sum_to_zero_vector[K] leniency;
}
model {
  correlation_factor ~ lkj_corr_cholesky(1);
  trait ~ multi_normal_cholesky(zeros_vector(D), correlation_factor);
  location ~ normal(0, 2);
  discrimination ~ lognormal(0, 1);
  latitude ~ lognormal(0, 1);
  leniency ~ std_normal();
  for (r in 1:R) {
    array[3] real odds;
    for (rank_position in 1:3) {
      int i = item[r, rank_position];
      int d = item_trait[i];
      odds[rank_position] = psi(discrimination[i] * latitude[d] * exp(leniency[rater[r]]))
                    / psi(discrimination[i] * (trait[person[r], d] - location[i]));
    }
    target += log(odds[1] / sum(odds) * odds[2] / (odds[2] + odds[3]));
  }
}
generated quantities {
  matrix[D, D] correlation = multiply_lower_tri_self_transpose(correlation_factor);
}
