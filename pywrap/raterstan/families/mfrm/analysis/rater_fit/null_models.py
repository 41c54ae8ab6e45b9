"""The null models of rater fit: their interface, and that of Guo and Wind (2021) for JML fits."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from raterstan.data.ratings.table import Ratings
from raterstan.families.mfrm.analysis.rater_fit.bootstrap_distribution import Tail
from raterstan.families.mfrm.analysis.rater_fit.joint_bootstrap import (
    BootstrapReplicates,
    JointBootstrap,
    compute_observed_statistic,
)
from raterstan.families.mfrm.analysis.rater_fit.statistics import (
    MeanSquares,
    RaterStatistic,
    SlopeScoreTest,
)
from raterstan.families.mfrm.data.problem import EstimationProblem
from raterstan.families.mfrm.estimators.jml import fit_joint_model
from raterstan.families.mfrm.likelihood.calibration import RaschCalibration
from raterstan.utils.arrays import FloatArray

type StatisticName = Literal["mean_squares", "slope"]


class NullModel(Protocol):
    """A fitted Rasch model from which to simulate raters who fit."""

    # For each row of "mean_squares", the tail that counts in the adjusted p
    tails: ClassVar[tuple[Tail, ...]]
    slope_level_inflation: ClassVar[int]  # of the slope test, by which its p is multiplied

    @property
    def calibration(self) -> RaschCalibration: ...

    def compute_observed(self, statistic: StatisticName) -> FloatArray:
        """Return the observed (statistic, rater) array."""

    def simulate(
        self,
        statistic: StatisticName,
        replicate_count: int,
        rng: np.random.Generator,
        report_progress: Callable[[int], object],
    ) -> BootstrapReplicates: ...

    def refit(self, ratings: Ratings) -> Self:
        """Fit a subset of the ratings, which may be disconnected."""


def drop_group_anchors(problem: EstimationProblem, ratings: Ratings) -> EstimationProblem:
    """Return the problem of `ratings` without group anchors. Where those only fix an origin, no fit
    statistic changes."""
    structure = replace(problem.structure, anchors=problem.structure.anchors.drop_groups())
    return EstimationProblem.from_ratings(ratings, structure)


class JointNullModel:
    """Guo and Wind's parametric bootstrap: each replicate is simulated from the JML estimates, and
    refitted by JML."""

    tails: ClassVar[tuple[Tail, ...]] = ("upper", "upper")
    slope_level_inflation: ClassVar[int] = 2  # from removals and JML's bias
    _STATISTICS: ClassVar[dict[str, type[RaterStatistic]]] = {
        "mean_squares": MeanSquares,
        "slope": SlopeScoreTest,
    }

    def __init__(self, calibration: RaschCalibration) -> None:
        self.calibration = calibration

    def compute_observed(self, statistic: StatisticName) -> FloatArray:
        return compute_observed_statistic(self.calibration, self._STATISTICS[statistic])

    def simulate(
        self,
        statistic: StatisticName,
        replicate_count: int,
        rng: np.random.Generator,
        report_progress: Callable[[int], object],
    ) -> BootstrapReplicates:
        sampler = JointBootstrap(self.calibration, self._STATISTICS[statistic])
        return sampler.run(replicate_count, rng, report_progress)

    def refit(self, ratings: Ratings) -> Self:
        problem = drop_group_anchors(self.calibration.problem, ratings)
        return type(self)(fit_joint_model(problem, validates_links=False).calibration)
