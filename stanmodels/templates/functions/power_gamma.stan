/**
 * Log density, up to a constant, of SDs with a gamma prior on SD^power. Power -2 is a gamma
 * prior on the precision; power 2 with shape 1/2 is a half-normal prior on the SD.
 *
 * @param prior Shape, rate and power
 */
real power_gamma_lpdf(vector sds, data vector prior) {
  vector[rows(sds)] log_sds = log(sds);
  return (prior[1] * prior[3] - 1) * sum(log_sds) - prior[2] * sum(exp(prior[3] * log_sds));
}
