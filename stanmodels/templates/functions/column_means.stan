/** Return the mean of each column of x. */
row_vector compute_column_means(matrix x) {
  return rep_row_vector(1.0 / rows(x), rows(x)) * x;
}
