"""The key results, notes and methods sentences of a Rasch ipsative fit."""

from raterstan.core.spec import Reference
from raterstan.families.common.summaries import describe_extremes, describe_reliability
from raterstan.families.rim.likelihood import RIMState
from raterstan.families.rim.tables import tabulate_traits

BRADLEY_TERRY = Reference(
    "Bradley & Terry, 1952",
    "Bradley, R. A., & Terry, M. E. (1952). Rank analysis of incomplete block designs: I. The "
    "method of paired comparisons. Biometrika, 39(3/4), 324-345.",
)


def describe_key_results(state: RIMState) -> list[str]:
    linked_sets, labels, results = state.data.linked_sets, ("most preferred", "least preferred"), []
    if state.data.is_multidimensional:
        results.append(describe_reliability(tabulate_traits(state)["reliability"]))
        if linked_sets.has_identified_means:
            results.append(describe_extremes(state, "trait_mean", *labels))
    elif linked_sets.is_utility_identified.all():
        results.append(describe_extremes(state, "utility", *labels))
    return results


def describe_interpretation(state: RIMState) -> list[str]:
    if state.data.is_multidimensional:
        note = (
            "Scores are ipsative: each person's traits sum to 0. They order the traits within a "
            "person, and do not support comparisons of absolute trait levels between persons."
        )
    else:
        note = (
            "With one trait this is the Bradley-Terry model: all persons have the same "
            "preferences, and their responses are treated as independent."
        )
    return [*state.data.linked_sets.describe_limitations(), note]


def describe_method(state: RIMState) -> list[str]:
    if state.data.is_multidimensional:
        sentences = [
            "For identification, each person's traits and each trait's statement utilities were "
            "constrained to sum to 0."
        ]
        if state.data.spec.priors["covariance"].distribution == "lognormal_sd":
            sentences.append(
                "The covariance prior is lognormal on the root mean trait variance, and uniform "
                "on the matrix given that scale."
            )
    else:
        sentences = [
            "With a single trait, the model reduces to the Bradley-Terry model "
            f"({BRADLEY_TERRY.citation}); the utilities were constrained to sum to 0."
        ]
    if groups := list(state.data.groups):
        sentences.append(
            "To assess differential statement functioning, we also fitted the model separately "
            f"in each of {len(groups)} groups, and compared the utilities with those of the "
            f"reference group ({groups[0]}) using a simultaneous 95% credible band."
        )
    return sentences
