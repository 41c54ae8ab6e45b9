"""The verdict on a fit, and the messages that accompany it in every output format."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from raterstan.core.fit_state import FitState
from raterstan.evaluation.criteria import compute_dic, compute_information_criterion
from raterstan.evaluation.loo import compute_loo
from raterstan.evaluation.predictive import compute_ppp
from raterstan.utils.formatting import format_count

EDITED_PROGRAM_NOTE = (
    "The Stan program was edited. Model fit statistics, derived parameters and new persons' scores "
    "use the original likelihood, and are invalid if the edit changed the likelihood."
)


@dataclass(frozen=True)
class Overview:
    title: str
    run_summary: Sequence[str]  # the size of the data, and how it was fitted
    verdict: str
    convergence_issues: Sequence[str] = ()
    cautions: Sequence[str] = ()  # what the data leave undetermined
    misfit: Sequence[str] = ()  # where the data contradict the model
    notes: Sequence[str] = ()

    @classmethod
    def from_state(
        cls,
        state: FitState[Any, Any],
        *,
        convergence_issues: Sequence[str],
        cautions: Sequence[str],
        misfit: Sequence[str],
        estimate_notes: Sequence[str],
    ) -> Self:
        """Combine a family's messages with those of the data and the estimator."""
        data = state.data
        notes = describe_excluded_rows(data.observations.excluded_row_counts)
        notes += [*data.notes, *state.result.report.notes, *estimate_notes]
        if state.is_edited:
            notes.append(EDITED_PROGRAM_NOTE)
        return cls(
            data.spec.describe(),
            [", ".join(data.describe_sizes()) + ".", state.result.describe_run(state.seed)],
            "NOT CONVERGED: do not use these estimates." if convergence_issues else "Converged.",
            convergence_issues,
            cautions,
            misfit,
            notes,
        )

    @property
    def messages(self) -> list[str]:
        return [*self.convergence_issues, *self.cautions, *self.misfit, *self.notes]

    def to_text(self) -> str:
        lines = [self.title, *self.run_summary, self.verdict, *(f"- {x}" for x in self.messages)]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)

    def to_table(self) -> pd.DataFrame:
        lines = [self.title, *self.run_summary, self.verdict, *self.messages]
        return pd.DataFrame({"about this fit": lines})


def describe_excluded_rows(counts: Mapping[str, int]) -> list[str]:
    return [
        f"{format_count(count, 'row was', 'rows were')} excluded: {reason}."
        for reason, count in counts.items()
    ]


def describe_model_fit(state: FitState[Any, Any]) -> list[str]:
    """Return one sentence for each fit statistic that applies to the estimator."""
    statistics: list[object] = []
    if state.has_draws:
        statistics += [compute_ppp(state), compute_dic(state), compute_loo(state)]
    if state.likelihood_summary:
        statistics += [compute_information_criterion(state, name) for name in ["AIC", "BIC"]]
    if state.is_edited:
        statistics.append(EDITED_PROGRAM_NOTE)
    return list(map(str, statistics))
