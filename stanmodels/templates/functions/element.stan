/** Return x[k]. Under --O1, indexing would disable the long vectors' struct-of-arrays layout. */
real get_element(vector x, int k) {
  return sum(segment(x, k, 1));
}
