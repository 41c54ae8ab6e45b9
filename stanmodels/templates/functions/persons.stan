/** Transform each column of x affinely to the given mean and SD (with divisor N). */
matrix rescale_columns(matrix x, vector means, vector sds) {
  matrix[rows(x), cols(x)] squares = square(x);
  row_vector[cols(x)] x_means = compute_column_means(x);
  row_vector[cols(x)] scale_factor
    = sds' ./ sqrt(compute_column_means(squares) - square(x_means));
  return diag_post_multiply(x, scale_factor)
         + rep_matrix(means' - x_means .* scale_factor, rows(x));
}

/** Log density, up to a constant, of independent multi_normal_cholesky(0, L) rows of x. */
real normal_rows_lpdf(matrix x, matrix L) {
  matrix[rows(L), rows(L)] whitening_matrix = mdivide_left_tri_low(L, identity_matrix(rows(L)))';
  return -0.5 * dot_self(to_vector(x * whitening_matrix)) - rows(x) * sum(log(diagonal(L)));
}
