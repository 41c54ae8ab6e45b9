"""A paragraph for the methods section of a paper."""

from collections.abc import Sequence
from typing import Any

from raterstan.core.fit_state import FitState
from raterstan.core.results import PointEstimate
from raterstan.core.spec import Reference
from raterstan.utils.formatting import format_count


def format_methods_paragraph(
    state: FitState[Any, Any],
    family_sentences: Sequence[str],
    method_references: Sequence[Reference],
) -> str:
    """Describe the model, data and estimator, and append `family_sentences`. The reference list
    has the model's references, and the `method_references` that those sentences cite."""
    spec, result = state.data.spec, state.result
    citations = "; ".join([spec.name, *(reference.citation for reference in spec.references)])
    observations, *units = state.data.describe_sizes()
    article = "a modified version of the" if state.is_edited else "the"
    sentences = [
        f"We fitted {article} {spec.full_name} ({citations}) to {observations} "
        f"({', '.join(units)})."
    ]
    if isinstance(result, PointEstimate):
        sentences.append(
            f"Parameters were estimated by {result.estimator_description} in raterstan "
            f"{state.version} (seed {state.seed})."
        )
    else:
        sentences += _describe_sampling(state)
    sentences += family_sentences
    if not state.is_converged:
        sentences.append("The estimation did not converge.")
    entries = sorted({reference.entry for reference in [*spec.references, *method_references]})
    return " ".join([*sentences, "Reference:" if len(entries) == 1 else "References:", *entries])


def _describe_sampling(state: FitState[Any, Any]) -> list[str]:
    run = state.posterior.convergence
    priors = "; ".join(f"{name} ~ {x}" for name, x in state.data.active_priors.items())
    return [
        f"The posterior was sampled by Hamiltonian Monte Carlo in raterstan {state.version} and "
        f"CmdStan {state.posterior.cmdstan_version}, with {run.chain_count} chains of "
        f"{run.draw_count:,} post-warm-up draws (seed {state.seed}).",
        f"The priors {'passed to the program ' if state.is_edited else ''}were: {priors}.",
        f"Across structural parameters, the maximum R-hat was {run.max_rhat:.3f} and the minimum "
        f"bulk effective sample size was {run.min_bulk_ess:,.0f}, with "
        f"{format_count(run.divergence_count, 'divergent transition')}.",
        "We report posterior means and central 95% credible intervals.",
    ]
