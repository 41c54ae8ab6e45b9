"""Simulation studies: replications of simulating, fitting and summarizing under each condition."""

from raterstan.experiments.condition import Condition
from raterstan.experiments.results import StudyResult
from raterstan.experiments.runner import run_study

__all__ = ["Condition", "StudyResult", "run_study"]
