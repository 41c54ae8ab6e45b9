// The Rasch ipsative model for pairs, as the paper gives it. Traits have equally many statements.
data {
  int N, D, S, Y;
  array[S] int statement_trait;
  array[Y] int person, first, second, first_chosen;
  matrix[D, D - 1] extend;  // adds the last trait, which is minus the sum of the others
}
parameters {
  vector[D - 1] free_mean;
  cov_matrix[D - 1] precision;
  array[N] vector[D - 1] free_trait;
  array[D] sum_to_zero_vector[S %/% D] by_trait;
}
transformed parameters {
  vector[S] utility;
  for (s in 1:S) {
    utility[s] = by_trait[statement_trait[s], (s - 1) % (S %/% D) + 1];
  }
}
model {
  free_mean ~ std_normal();
  precision ~ wishart(D - 1, identity_matrix(D - 1));
  free_trait ~ multi_normal_prec(free_mean, precision);
  utility ~ std_normal();
  array[N] vector[D] trait;
  for (n in 1:N) {
    trait[n] = append_row(free_trait[n], -sum(free_trait[n]));
  }
  vector[Y] log_odds;
  for (y in 1:Y) {
    log_odds[y] = trait[person[y], statement_trait[first[y]]] + utility[first[y]]
                  - trait[person[y], statement_trait[second[y]]] - utility[second[y]];
  }
  first_chosen ~ bernoulli_logit(log_odds);
}
generated quantities {
  matrix[D, D] covariance = extend * inverse(precision) * extend';
}
