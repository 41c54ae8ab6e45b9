"""The key results, notes and methods sentences of a consensus fit."""

import numpy as np

from raterstan.families.cct.analysis import analyze_culture, compute_agreement
from raterstan.families.cct.estimators.regularized import PRIOR_RATING_COUNT, SCALE_PRIOR_SD
from raterstan.families.cct.likelihood import CCTState
from raterstan.families.common.summaries import describe_extremes
from raterstan.utils.formatting import format_count, format_list


def describe_key_results(state: CCTState) -> list[str]:
    spec, iota, culture = state.data.spec, compute_agreement(state), analyze_culture(state)
    adjusted_iota = iota["iota_bias" if spec.bias else "iota_competence"]
    median_se = state.summarize_parameter("consensus")["sd"].median()
    sentences = [
        f"Interrater agreement (iota) is {iota['iota']:z.2f}, or {adjusted_iota:z.2f} adjusted for "
        f"rater competence{' and bias' if spec.bias else ''}. The median standard error of the "
        f"consensus scores is {median_se:.3g}.",
        describe_extremes(state, "competence", "most consistent", "least consistent", None),
    ]
    if spec.bias == "additive":
        sentences.append(describe_extremes(state, "shift", "most lenient", "most severe"))
    if "scale" in spec.bias_names:
        is_positive = state.summarize_parameter("scale")["estimate"] > 0  # others are reversed
        sentences.append(
            describe_extremes(state, "scale", "most extreme", "most central", 1, is_positive)
        )
    return sentences if culture.is_misfit else [*sentences, culture.format_verdict()]


def describe_misfit(state: CCTState) -> list[str]:
    culture = analyze_culture(state)
    return [culture.format_verdict()] if culture.is_misfit else []


def describe_estimates(state: CCTState) -> list[str]:
    notes, category_count = [], len(np.unique(state.data.panel.score))
    if pairs := analyze_culture(state).find_duplicate_raters(category_count):
        notes.append(
            f"{format_count(len(pairs), 'pair of raters is', 'pairs of raters are')} perfectly "
            f"correlated: {format_list(pairs)}. The model assumes independent errors, so it "
            "overestimates their competence. If one rater duplicates another, exclude that rater."
        )
    if "scale" in state.data.parameters:
        scale = state.summarize_parameter("scale")
        if len(labels := scale.index[scale["upper"] < 0]):
            notes.append(
                f"{format_count(len(labels), 'rater has', 'raters have')} a negative scale: "
                f"{format_list(labels)}. Those scores decrease as the consensus increases, and are "
                "reverse-scored. Check the direction in which the rating scale was applied."
            )
    return notes


def describe_method(state: CCTState) -> list[str]:
    spec = state.data.spec
    if state.has_draws:
        return ["The priors were scaled by the SD of the scores and by the typical error SD."]
    names = " and ".join(spec.precision_names)
    if state.method == "ml":
        fixes = [
            f"The {name} parameters were {'held' if extent == 'full' else 'partially fixed'} at "
            "their estimates under the model without rater bias."
            for name, extent in state.data.fixes.items()
        ]
        return [f"The {names} parameters had an upper bound of {state.data.bound:g}.", *fixes]
    if state.method != "regularized":
        return []
    sentences = [
        f"The consensus scores were integrated out, and the {names} parameters had gamma priors "
        f"equivalent to {PRIOR_RATING_COUNT} ratings."
    ]
    if "scale" in spec.bias_names:
        sentences.append(f"The multiplicative biases had a normal(1, {SCALE_PRIOR_SD}) prior.")
    return sentences
