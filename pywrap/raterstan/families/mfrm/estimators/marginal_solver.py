"""Maximizing the marginal likelihood, with shrinkage or bias reduction for the severities."""

import numpy as np

from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.marginal_fit import MAX_BOUNDED_ERROR, MarginalFit
from raterstan.families.mfrm.estimators.marginal_model import MarginalModel
from raterstan.families.mfrm.estimators.newton import maximize
from raterstan.utils.arrays import FloatArray
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError

MAX_UNSHRUNKEN_ERROR = 0.5  # logits: the root mean square of the severities' SEs
MIN_RATER_COUNT = 8  # for their population SD to be estimable
MAX_IGNORED_OVERFIT, MAX_UNSHRUNKEN_OVERFIT = 0.01, 0.1
MIN_RATINGS_PER_RATER = 5  # where the totals inform the severities too
MAX_SHRINKAGE_ITERATION_COUNT = 30
SEVERITY_SD_PRIOR_SCALE = 2.0  # of a half-normal prior on the severities' population SD


def select_informative_ratings(problem: EstimationProblem) -> EstimationProblem:
    """Exclude the ratings on a scale that has only one observed score."""
    is_informative = problem.design.max_step > 0
    if not is_informative.any():
        raise DataError("Every score on each scale is the same, so nothing can be estimated.")
    return problem if is_informative.all() else problem.with_used_ratings(is_informative)


def validate_replication(problem: EstimationProblem) -> None:
    """Reject a design that cannot separate the variance of abilities from rating error."""
    if len(problem.ratings.labels["person"]) < 2:
        raise DataError(
            "The data have 1 person, so the variance of ability cannot be estimated. To measure "
            "one person on an earlier calibration, use that fit's score method."
        )
    anchors = problem.structure.anchors
    has_replicates = np.bincount(problem.design.person).max() > 1
    if not (has_replicates or anchors.thresholds or "person" in anchors.facets):
        raise DataError(
            "Each person has one rating, so the variance of ability is confounded with rating "
            "error. Add a second rating for some persons, or anchor the thresholds."
        )


@limit_blas_threads()
def fit_marginal_model(problem: EstimationProblem, shrinks: bool | None = None) -> MarginalFit:
    """Maximize the marginal likelihood of `problem`, the result of `select_informative_ratings`.

    The caller validates identification. `shrinks` is whether to shrink the severities; by default
    they are shrunk only if they would be unstable."""
    model = MarginalModel(problem, np.inf)
    if not (_has_few_ratings_per_rater(model) if shrinks is None else shrinks):
        fit = MarginalFit(model, *maximize(model, model.compute_initial_parameters()))
        if fit.is_unbounded[-1]:  # no prior on the severities would bound the ability SD
            return fit
        if shrinks is not None or not _has_large_errors(fit):
            return _center_persons(_reduce_bias(fit))
    return _center_persons(_fit_with_shrinkage(MarginalModel(problem, problem.logit_unit)))


def _count_severities(model: MarginalModel) -> int:
    return int(model.constraints.is_free[model.raters].sum())


def _relies_on_links(model: MarginalModel) -> bool:
    """Return whether many severities are estimated from within-person comparisons alone."""
    return bool(model.shares[:, model.raters].nnz) and _count_severities(model) >= MIN_RATER_COUNT


def _compute_overfit(model: MarginalModel) -> float:
    """Return the share of the within-person degrees of freedom that the severities use. They
    inflate the scale by about that share, as JML's abilities do."""
    person_count = int(np.isnan(model.problem.anchored_abilities).sum())
    return _count_severities(model) / max(len(model.design.step) - person_count, 1)


def _has_few_ratings_per_rater(model: MarginalModel) -> bool:
    if _relies_on_links(model):
        return _compute_overfit(model) > MAX_UNSHRUNKEN_OVERFIT
    count = _count_severities(model)
    return count >= MIN_RATER_COUNT and len(model.design.step) < MIN_RATINGS_PER_RATER * count


def _reduce_bias(fit: MarginalFit) -> MarginalFit:
    """Remove the inflation of the scale by Firth's penalty on the severities' information."""
    model = fit.model
    if not _relies_on_links(model) or _compute_overfit(model) < MAX_IGNORED_OVERFIT:
        return fit
    model.linear_term = _differentiate_log_determinant(fit) / 2
    return MarginalFit(model, *maximize(model, fit.parameters))


def _has_large_errors(fit: MarginalFit) -> bool:
    """With few raters, or no regression on them, only a nearly unbounded severity counts."""
    model = fit.model
    is_estimated = (model.constraints.is_free & (model.adjustment == 0))[model.raters]
    errors = fit.covariance.factor[model.raters][is_estimated]
    if not len(errors):
        return False
    variance = errors.var(axis=0).sum()  # about the raters' mean, so without the origin's error
    limit = MAX_UNSHRUNKEN_ERROR if _relies_on_links(model) else MAX_BOUNDED_ERROR / 2
    return bool(variance > limit**2 or fit.is_unbounded[model.raters].any())


def _fit_with_shrinkage(model: MarginalModel) -> MarginalFit:
    """Treat the severities as random effects, and integrate them out by Laplace's approximation.

    Their SD is the posterior mode of its logarithm. Unlike the maximum likelihood estimate, that is
    never 0, so the severities' intervals keep their width.
    """
    parameters, deviations = model.compute_initial_parameters(), model.severity_deviations
    for iteration in range(MAX_SHRINKAGE_ITERATION_COUNT):
        fit = MarginalFit(model, *maximize(model, parameters))
        parameters, squares = fit.parameters, np.square(deviations @ fit.parameters).sum()
        error = np.square(deviations @ fit.covariance.factor).sum()
        df = deviations.shape[0] - error / model.severity_sd**2
        variance = np.roots([SEVERITY_SD_PRIOR_SCALE**-2, df - 1, -squares]).real.max()
        sd = np.sqrt(max(variance, model.severity_sd**2 / 9))
        is_stable = iteration and abs(sd / model.severity_sd - 1) < 0.01
        if is_stable or fit.is_unbounded[-1] or not fit.converged:
            return fit
        model.linear_term, model.severity_sd = -_differentiate_log_determinant(fit) / 2, float(sd)
    return MarginalFit(model, *maximize(model, parameters))


def _differentiate_log_determinant(fit: MarginalFit) -> FloatArray:
    """Return the gradient of log(det(information on the severities)). It is taken along the
    two directions that change that information: the thresholds' spread and the log ability SD."""
    model, parameters = fit.model, fit.parameters
    errors = fit.covariance.factor[model.raters]
    covariance = errors @ errors.T
    thresholds = slice(model.shares.shape[1], model.caseload.start)
    directions, gradient = np.zeros((2, model.size)), np.zeros(model.size)
    directions[0, thresholds] = (parameters * model.constraints.is_free)[thresholds]
    directions[1, -1] = 1

    def compute_trace(point: FloatArray) -> float:
        information = model.likelihood.compute_information(point)
        return float(np.vdot(covariance, information[model.raters, model.raters]))

    trace, step = compute_trace(parameters), 0.02
    for direction in directions[np.abs(directions).max(axis=1) > 0.01]:
        derivative = (compute_trace(parameters + step * direction) - trace) / step
        gradient += derivative * direction / (direction @ direction)
    return gradient


def _center_persons(fit: MarginalFit) -> MarginalFit:
    """If the persons are centered, move the origin from the mean of their expected abilities to
    the mean of their population."""
    model, constraints = fit.model, fit.model.problem.constraints
    if (group := constraints.group[0]) < constraints.anchored_group_count:
        return fit
    offsets = np.where(np.arange(constraints.group_count) == group, -fit.population.mean, 0)
    return MarginalFit(model, *maximize(model, model.project(fit.parameters, offsets)))
