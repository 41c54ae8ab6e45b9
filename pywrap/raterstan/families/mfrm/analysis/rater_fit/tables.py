"""The table of rater fit for a fitted model, and when it is available."""

from typing import cast

import pandas as pd

from raterstan.core.fit_state import cache_in_state
from raterstan.core.simulation import create_rng
from raterstan.core.table_notes import attach_notes, get_notes
from raterstan.families.mfrm.analysis.fitted_values import get_calibration, get_marginal_fit
from raterstan.families.mfrm.analysis.rater_fit.conditional_bootstrap import ConditionalNullModel
from raterstan.families.mfrm.analysis.rater_fit.null_models import JointNullModel, NullModel
from raterstan.families.mfrm.analysis.rater_fit.procedures import RaterFitTest
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.families.mfrm.likelihood.conditional_calibration import ConditionalCalibration
from raterstan.families.mfrm.likelihood.pointwise import MFRMState
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.progress import Progress

MAX_JML_RATING_COUNT, MAX_JML_RATER_COUNT = 300_000, 1000  # for rater fit to be in the report
MIN_PROGRESS_SIZE = 50_000_000  # ratings times replicates, for a progress bar to be shown


@cache_in_state
def _build_null_model(state: MFRMState) -> NullModel:
    calibration = get_calibration(state)
    if extensions := calibration.problem.list_extensions():
        raise DataError(f"rater_fit cannot simulate {format_list(extensions)}.")
    if state.method == "jml":
        model = JointNullModel(calibration)
        has_group_anchors = calibration.problem.constraints.anchored_group_count
        return model.refit(state.data.ratings) if has_group_anchors else model
    mml_calibration = None if state.has_draws else cast(ConditionalCalibration, calibration)
    return ConditionalNullModel(get_marginal_fit(state), mml_calibration)


@cache_in_state
def explain_omitted_rater_fit(state: MFRMState) -> str | None:
    """Return the reason why the fit lists no table or plot of rater fit, or None if it does."""
    sizes, anchored_facets = state.data.sizes, state.data.structure.anchors.facets
    if extensions := get_calibration(state).problem.list_extensions():
        return f"the bootstrap cannot simulate {format_list(extensions)}."
    is_large = sizes["ratings"] > MAX_JML_RATING_COUNT or sizes["raters"] > MAX_JML_RATER_COUNT
    if state.method == "jml" and is_large:
        return "the bootstrap of a JML fit is slow at this size. Run it with fit.rater_fit()."
    if sizes["ratings"] == sizes["persons"] and "person" not in anchored_facets:
        return "it requires persons with more than one rating."
    if state.method != "mml":
        try:
            _build_null_model(state)
        except DataError as error:
            return f"it requires a maximum likelihood fit, which failed. {error}"
    return None


def build_rater_fit_table(
    state: MFRMState,
    options: RaterFitOptions | None = None,
    seed: int | None = None,
    shows_progress: bool = True,
) -> pd.DataFrame:
    """Return a copy of the cached test. `options` and `seed` default to those of the fit."""
    options = options or state.data.rater_fit_options
    seed = state.seed if seed is None else seed
    rng, key = create_rng(seed), (repr(options), seed)  # `options.limits` may be unhashable
    if key not in state.cache:
        is_slow = len(state.data.ratings) * options.replicates > MIN_PROGRESS_SIZE
        progress = Progress(shows_progress and is_slow)
        test = RaterFitTest(_build_null_model(state), options, rng, progress)
        state.cache[key] = test.build_table()
    return attach_notes(state.cache[key], get_notes(state.cache[key]))
