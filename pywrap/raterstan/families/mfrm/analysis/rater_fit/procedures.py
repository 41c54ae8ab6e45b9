"""The rater fit procedures of Guo and Wind (2021), and a score test of each rater's slope."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from raterstan.core.table_notes import attach_notes
from raterstan.data.linking import find_linked_subsets
from raterstan.families.mfrm.analysis.rater_fit.bootstrap_distribution import BootstrapDistribution
from raterstan.families.mfrm.analysis.rater_fit.null_models import NullModel, StatisticName
from raterstan.families.mfrm.data.rater_fit_options import RaterFitOptions
from raterstan.utils.arrays import FloatArray, IntArray
from raterstan.utils.concurrency import limit_blas_threads
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.progress import Progress

MEAN_SQUARES = ["infit", "outfit"]
MIN_NORMAL_RATING_COUNT = 7  # per person, for the slope's z to be normal
MAX_STATISTIC_COUNT = 200_000_000  # raters times replicates


class _BootstrapStep(NamedTuple):
    """One pass of the bootstrap. Arrays are (statistic, rater), or by rater."""

    value: FloatArray
    lower: FloatArray
    upper: FloatArray
    p: FloatArray
    p_adjusted: FloatArray
    false_positive_rate: FloatArray
    spread: FloatArray  # empty if the null model has none

    def build_columns(self, prefix: str = "") -> dict[str, FloatArray]:
        parts = {"": self.value, "_lower": self.lower, "_upper": self.upper}
        return {
            f"{prefix}{name}{suffix}": values[row]
            for row, name in enumerate(MEAN_SQUARES)
            for suffix, values in parts.items()
        }


class RaterFitTest:
    def __init__(
        self,
        model: NullModel,
        options: RaterFitOptions,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.model, self.calibration = model, model.calibration
        self.options, self.rng, self.progress = options, rng, progress
        self.raters = model.calibration.problem.ratings.labels["rater"]
        self.notes: list[str] = []
        if len(self.raters) * options.replicates > MAX_STATISTIC_COUNT:
            raise DataError(f"Raters times replicates is limited to {MAX_STATISTIC_COUNT:,}.")

    @limit_blas_threads()
    def build_table(self) -> pd.DataFrame:
        table = self._test_slopes() if self.options.method == "slope" else self._test_mean_squares()
        expected = float(table["chance"].sum())
        is_untested = table["p_adjusted"].isna().to_numpy()
        is_extreme = self.calibration.find_extremes("rater")
        reasons = {
            "they gave only the lowest or only the highest score (review them)": is_extreme,
            "their ratings have no residual degrees of freedom": is_untested & ~is_extreme,
        }
        for reason, mask in reasons.items():
            if mask.any():
                raters = format_list(self.raters[mask])
                self.notes.append(f"Not tested, because {reason}: {raters}.")
        significant = format_list(self.raters[table["p_adjusted"] <= self.options.level]) or "none"
        is_two_sided = "both" in self.model.tails and self.options.method != "slope"
        scope = "underfit, overfit and restricted range" if is_two_sided else "underfit only"
        summary = (
            f"Flagged raters: {table['flagged'].sum()} of {(~is_untested).sum()}. If all raters "
            f"fit the model, about {expected:.1f} false positives would be expected. p_adjusted "
            f"controls the familywise error rate, and tests {scope}. Raters with p_adjusted at "
            f"most {self.options.level:g}: {significant}."
        )
        brief = [*table.loc[:, :"flagged"], "p_adjusted"]
        notes = [summary, *self.notes]
        return attach_notes(table, notes, expected_false_flags=expected, brief=brief)

    def _simulate_distribution(
        self, model: NullModel, statistic: StatisticName
    ) -> BootstrapDistribution:
        calibration, count = model.calibration, self.options.replicates
        with self.progress.create_bar("Bootstrapping", count) as bar:
            statistics, has_converged = model.simulate(statistic, count, self.rng, bar.update)
        if has_converged.mean() < 0.95 or calibration.is_unbounded.any():
            subject = f"{(~has_converged).sum()} of {len(has_converged)} refits"
            if calibration.is_unbounded.any():
                subject = "The initial fit"
            self.notes.append(
                f"{subject} reached no maximum. The ratings are too sparse for these critical "
                "values to be more than approximate."
            )
        return BootstrapDistribution(statistics + _build_nan_mask(model)[:, np.newaxis])

    def _refit_without(self, is_removed: IntArray, min_rating_count: int = 1) -> NullModel | None:
        """Refit the remaining raters' ratings of the persons who still have `min_rating_count`, or
        all their own. Return None if that fails."""
        problem = self.calibration.problem
        person = problem.ratings.codes["person"]
        is_included = ~is_removed[problem.ratings.codes["rater"]]
        required_count = np.minimum(np.bincount(person), min_rating_count)
        is_included &= (np.bincount(person, is_included) >= required_count)[person]
        if not is_included.any():
            return None
        try:
            return self.model.refit(problem.ratings.select_rows(is_included))
        except DataError:
            return None

    def _run_step(self, model: NullModel) -> _BootstrapStep:
        options = self.options
        value = _compute_observed(model, "mean_squares")
        distribution = self._simulate_distribution(model, "mean_squares")
        # The cube root makes a mean square nearly normal.
        normalized = BootstrapDistribution(np.cbrt(distribution.replicates))
        p_adjusted = normalized.compute_adjusted_p(np.cbrt(value), model.tails)
        value, spread = np.split(value, [2])
        distribution = BootstrapDistribution(distribution.replicates[:2])
        if options.method == "rule_of_thumb":
            lower, upper = (0 * value + limit for limit in options.limits)
        else:
            lower, upper = distribution.compute_limits(options.level / 2, options.interpolate)
        false_positive_rate = distribution.compute_exceedance_rate(lower, upper)
        p = distribution.compute_two_sided_p(value)
        return _BootstrapStep(value, lower, upper, p, p_adjusted, false_positive_rate, spread)

    def _test_mean_squares(self) -> pd.DataFrame:
        final = first = self._run_step(self.model)
        flags = (first.value < first.lower) | (first.value > first.upper)
        step_columns: dict[str, FloatArray] = {}
        if self.options.method == "iterative":
            is_removed = np.asarray((first.value > first.upper).any(axis=0))
            second = _BootstrapStep(*(np.full_like(x, np.nan) for x in first))
            if is_removed.any():
                if reduced_model := self._refit_without(is_removed):
                    second = self._run_step(reduced_model)
                self._note_removal(is_removed, reduced_model)
                flags = (first.value > first.upper) | (second.value < second.lower)
                flags |= second.value > second.upper
                pairs = zip(first, second, strict=True)
                final = _BootstrapStep(*(np.where(is_removed, *pair) for pair in pairs))
                # Either step can flag a rater who fits, but the first only from above.
                rate = np.where(np.isnan(final.p_adjusted), 0, first.false_positive_rate)
                final = final._replace(false_positive_rate=rate)
            step_columns = {"removed": is_removed} | first.build_columns("step1_")
            step_columns |= second.build_columns("step2_")
        is_flagged, spread = flags.any(axis=0), {}
        if len(final.spread):
            spread = {"spread": final.spread[0]}
            if self.options.method != "rule_of_thumb":
                is_flagged |= final.p_adjusted <= self.options.level
        columns = {
            **final.build_columns(),
            **spread,
            "flagged": is_flagged,
            **{f"{name}_flagged": flags[row] for row, name in enumerate(MEAN_SQUARES)},
            **{f"{name}_p": final.p[row] for row, name in enumerate(MEAN_SQUARES)},
            "p_adjusted": final.p_adjusted,
            "chance": final.false_positive_rate,
        }
        return pd.DataFrame(columns | step_columns, self.raters)

    def _note_removal(self, is_removed: IntArray, reduced_model: NullModel | None) -> None:
        note = f"Step 1 removed {format_list(self.raters[is_removed])}"
        if not reduced_model:
            self.notes.append(f"{note}, which left no ratings to fit in step 2.")
            return
        self.notes.append(f"{note}; the other raters' statistics are from step 2.")
        person, rater = map(reduced_model.calibration.get_codes, ["person", "rater"])
        subsets = find_linked_subsets(person, rater, self.raters)
        if len(subsets) > 1:
            self.notes.append(
                f"In step 2 the raters fall into {len(subsets)} subsets that share no person. That "
                "leaves their fit statistics valid, but measures from a fit without the removed "
                "raters could not be compared between subsets."
            )

    def _test_slopes(self) -> pd.DataFrame:
        """Remove raters in order of misfit, since one low slope distorts the others' statistics."""
        calibration = self.calibration
        distribution = self._simulate_distribution(self.model, "slope")
        person = calibration.get_codes("person")[calibration.is_used]
        ratings_per_person = len(person) / len(np.unique(person))
        inflation = self.model.slope_level_inflation
        tail = self.options.level / inflation
        if is_normal := ratings_per_person >= MIN_NORMAL_RATING_COUNT:
            upper = -special.ndtri(tail) + _build_nan_mask(self.model)
        else:
            upper = distribution.compute_limits(tail, self.options.interpolate)[1][0]
            self.notes.append(
                f"Persons have {ratings_per_person:.1f} ratings on average. With fewer than "
                f"{MIN_NORMAL_RATING_COUNT}, z is not normal, so the bootstrap gives its limits."
            )
        z, removal = np.full(len(self.raters), np.nan), np.zeros(len(self.raters), int)
        reduced_model: NullModel | None = self.model
        while reduced_model:
            z = np.where(removal, z, _compute_observed(reduced_model, "slope")[0])
            excess = np.where(removal, 0, np.nan_to_num(z - upper))
            if excess.max() <= 0:
                break
            removal[excess.argmax()] = removal.max() + 1
            # Persons left with one rating would inflate the scale and invalidate the limits.
            reduced_model = self._refit_without(removal > 0, min_rating_count=2)
        if not reduced_model:
            z[removal == 0] = np.nan
        observed = z[np.newaxis]
        one_sided = special.ndtr(-z) if is_normal else distribution.compute_upper_p(observed)[0]
        p_adjusted = (1 if is_normal else inflation) * distribution.compute_adjusted_p(observed)
        infit, outfit = _compute_observed(self.model, "mean_squares")[:2]
        columns = {
            "infit": infit,
            "outfit": outfit,
            "z": z,
            "z_upper": upper,
            "flagged": removal > 0,
            "removal": removal,
            "p": np.minimum(inflation * one_sided, 1),
            "p_adjusted": np.minimum(p_adjusted, 1),
            "chance": self.options.level * ~np.isnan(z),
        }
        return pd.DataFrame(columns, self.raters)


def _compute_observed(model: NullModel, statistic: StatisticName) -> FloatArray:
    return model.compute_observed(statistic) + _build_nan_mask(model)


def _build_nan_mask(model: NullModel) -> FloatArray:
    """Return NaN for each rater whose residuals must be 0, and otherwise 0."""
    calibration = model.calibration
    return np.where(calibration.is_testable[calibration.problem.spans["rater"]], 0, np.nan)
