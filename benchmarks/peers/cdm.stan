// facets-LCDM for 0/1 scores and items of one or two attributes, with the profiles summed out.
data {
  int N, R, J, C, K, M, T, B;
  array[N, R, J] int score;
  matrix[C, K] profile_attributes;
  matrix[C, B] design;  // of the log-linear model of the profiles' shares
  vector[B] term_sd;
  matrix[C, M + T] effect_design;
  array[M + T] int effect_item, effect_position;
  array[T, 2] int parents;  // the main effects that an interaction joins
}
transformed data {
  matrix[N, R * J] scores;
  for (n in 1:N) {
    scores[n] = to_row_vector(to_array_1d(score[n]));
  }
}
parameters {
  vector[B] terms;
  vector[C] residual;
  vector[J] intercept;
  sum_to_zero_vector[R] severity;
  vector<lower=0>[M] main;
  vector<lower=0>[T] excess;  // of an interaction over its monotone bound
}
transformed parameters {
  vector[C] log_share = log_softmax(design * terms + residual);
  vector[T] interaction;
  for (t in 1:T) {
    interaction[t] = excess[t] - min(main[parents[t]]);
  }
  vector[M + T] effects = append_row(main, interaction)[effect_position];
}
model {
  terms ~ normal(0, term_sd);
  residual ~ normal(0, 0.3);
  intercept ~ normal(0, 2.5);
  effects ~ normal(0, 3);
  severity ~ normal(0, 2);
  matrix[R * J, C] log_odds;
  for (c in 1:C) {
    vector[J] item_logit = intercept;
    for (e in 1:(M + T)) {
      item_logit[effect_item[e]] += effect_design[c, e] * effects[e];
    }
    log_odds[:, c] = to_vector(rep_matrix(item_logit, R) - rep_matrix(severity', J));
  }
  // A product in place of a loop over persons and profiles, which is far slower
  row_vector[C] log_offset = log_share' - ones_row_vector(R * J) * log1p_exp(log_odds);
  matrix[N, C] profile_log_lik = scores * log_odds;
  for (n in 1:N) {
    target += log_sum_exp(log_offset + profile_log_lik[n]);
  }
}
generated quantities {
  vector[K] prevalence = profile_attributes' * exp(log_share);
}
