/** Return the sparse (CSR) share matrix times `coefficient`, centered over the persons. */
vector compute_caseload_effect(vector coefficient, vector weight, array[] int column,
                               array[] int start) {
  int n = size(start) - 1;
  vector[n] effect = csr_matrix_times_vector(n, rows(coefficient), weight, column, start,
                                             coefficient);
  return effect - rep_vector(sum(effect) / n, n);
}
