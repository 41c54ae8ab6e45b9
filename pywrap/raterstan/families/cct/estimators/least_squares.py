"""The unweighted fit, which gives the other estimators their initial values and their unit."""

import numpy as np

from raterstan.families.cct.data.model_data import LeastSquaresFit
from raterstan.families.cct.data.panel import Panel
from raterstan.families.cct.estimators.bias_information import BiasInformation
from raterstan.families.cct.estimators.consensus import ConditionalConsensus
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError


@limit_blas_threads()
def fit_least_squares(panel: Panel, has_shifts: bool) -> LeastSquaresFit:
    """Fit the consensus and optionally the shifts. Raise DataError if the residuals are 0."""
    point = {"competence": np.ones(len(panel.raters))}
    consensus = ConditionalConsensus(panel, point, None)
    if has_shifts:
        gradient = consensus.compute_bias_gradient(["shift"])
        point |= BiasInformation(consensus, ["shift"]).solve_newton_step(gradient)
        consensus = ConditionalConsensus(panel, point, None)
    degrees_of_freedom = panel.count_residual_degrees_of_freedom(has_shifts)
    error_sd = float(np.sqrt(np.square(consensus.residual).sum() / degrees_of_freedom))
    if error_sd <= 1e-7 * panel.score.std() + 1e-12 * np.abs(panel.score).max():
        qualifier = ", apart from their shifts" if has_shifts else ""
        raise DataError(
            f"The raters agree perfectly{qualifier}, so the error variance is 0 and competence "
            "cannot be estimated. Their mean is the consensus. Check that the scores are not "
            "copies of one rater's."
        )
    return LeastSquaresFit(point | {"consensus": consensus.ml_estimate}, error_sd)
