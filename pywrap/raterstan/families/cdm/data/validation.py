"""Validation of the data's size and of the rating design."""

from dataclasses import replace

import numpy as np

from raterstan.data.linking import validate_design_rank, validate_linking
from raterstan.families.cdm.data.model_data import CDMData
from raterstan.utils.errors import DataError
from raterstan.utils.limits import validate_table_size

MAX_LOG_PATTERN_COUNT = 1000  # per person; above it, their likelihood would underflow in Stan
MAX_PERSON_PROFILE_COUNT = 20_000_000


def validate_size(data: CDMData) -> None:
    persons, profile_count = data.ratings.labels["person"], len(data.q.profiles)
    if (cell_count := len(persons) * profile_count) > MAX_PERSON_PROFILE_COUNT:
        raise DataError(
            f"{len(persons):,} persons by {profile_count:,} attribute profiles is {cell_count:,} "
            f"cells, and the limit is {MAX_PERSON_PROFILE_COUNT:,}. Use fewer persons at a time."
        )
    step_count = int(data.items.scales.step_count.sum())
    validate_table_size(len(persons), step_count, "The table of persons by item steps")
    if data.log_pattern_count.max() > MAX_LOG_PATTERN_COUNT:
        raise DataError(
            f"Person {persons[int(data.log_pattern_count.argmax())]} has too many ratings. The "
            f"limit is {MAX_LOG_PATTERN_COUNT / np.log(2):,.0f} dichotomous ratings per person, "
            "and lower for polytomous ratings."
        )


def prepare_design(data: CDMData, random_assignment: bool) -> CDMData:
    """Return a copy of `data` with its caseload facets and the notes on linking. Raise DataError
    if the data are too large, or do not identify the model."""
    ratings, raters = data.ratings, data.spec.raters
    codes, labels, person = ratings.codes, ratings.labels, ratings.codes["person"]
    if np.ptp(ratings.score) == 0:
        raise DataError(f"Every score is {ratings.score[0]:g}, so mastery cannot be estimated.")
    validate_size(data)
    if not raters:
        return data
    if raters == "facets" and len(labels["rater"]) < 2:
        raise DataError("Severity is not identified with only 1 rater. Omit the rater effect.")
    facets, notes = ("rater", *data.spec.facets), list(data.notes)
    for facet in facets:
        noun = "raters" if facet == "rater" else f"{facet} labels"
        notes += validate_linking(noun, person, codes[facet], labels[facet], random_assignment)
    if raters != "hrm":  # in the HRM, repeated ratings separate the raters from the items
        validate_design_rank({facet: codes[facet] for facet in [*facets, "item"]}, labels)
    return replace(data, caseload_facets=() if random_assignment else facets, notes=notes)
