"""The simulation studies and the essay tables of Li, Wang and Xie (2020)."""

from functools import cache

import numpy as np
import pandas as pd

from raterstan.api.comparison import compare
from raterstan.core.simulation import Simulation
from raterstan.core.table_notes import attach_notes
from raterstan.experiments.condition import Condition, build_recovery_tables
from raterstan.families.cdm import CDM
from raterstan.families.cdm.analysis import compute_profile_probabilities
from raterstan.families.cdm.data.model_data import index_data
from raterstan.families.cdm.data.q_matrix import encode_profiles
from raterstan.families.cdm.fit import CDMFit
from raterstan.families.cdm.likelihood.mixture import CDMLikelihood
from raterstan.families.cdm.simulation.design import DESIGNS
from raterstan.reproduce.reproduction import (
    SUBSTITUTE_DATA_NOTE,
    Reproduction,
    Tables,
    read_published_figures,
)
from raterstan.utils.arrays import FloatArray, IntArray

PAPER = "Li, Wang and Xie (2020)"
ATTRIBUTE_COUNT = 5
STUDY_2_RATER_COUNTS = [3, 6]
CEILING_PERSON_COUNT = 5000
ACCURACY, CEILING = "profiles right, %", "ceiling, %"  # as in the files of published values
CEILING_NOTE = (
    "The ceiling is the accuracy of classifying the same persons with the generating parameters "
    "and the population shares of the profiles. No estimator exceeds it in expectation, so a "
    "published accuracy above it implies another generating process than ours. The paper's rule "
    "for dichotomizing abilities into attributes is not legible; in ours, attribute k is mastered "
    "above the k/6 quantile."
)


def tabulate_recovery_by_element(fit: CDMFit, simulation: Simulation) -> Tables:
    """Pool an item's main effects, because the paper gives both of its attributes one."""
    tables = build_recovery_tables(fit, simulation)
    effects = tables["effects"]
    is_interaction = effects.index.get_level_values("term").str.contains(":")
    tables |= {"main effect": effects[~is_interaction], "interaction": effects[is_interaction]}
    return {
        f"{name}, {label}": rows
        for name in ["intercept", "main effect", "interaction", "severity"]
        if name in tables
        for label, rows in tables[name].groupby(level=0)
    }


def tabulate_pooled_item_recovery(fit: CDMFit, simulation: Simulation) -> Tables:
    tables = build_recovery_tables(fit, simulation)
    pooled = pd.concat([tables["intercept"], tables["effects"]], ignore_index=True)
    return {"item parameters": pooled}


def _get_true_profiles(simulation: Simulation) -> IntArray:
    return encode_profiles(simulation.truth["mastery"].to_numpy().reshape(-1, ATTRIBUTE_COUNT))


@cache
def _estimate_population_shares() -> FloatArray:
    profile = _get_true_profiles(CDM(raters=None).simulate(seed=0, persons=50_000))
    return (np.bincount(profile, minlength=2**ATTRIBUTE_COUNT) + 0.5) / len(profile)


def compute_profile_accuracy(fit: CDMFit, simulation: Simulation) -> dict[str, float]:
    posteriors = {ACCURACY: compute_profile_probabilities(fit.state)}
    if fit.state.data.spec.raters:
        point = {name: values.to_numpy() for name, values in simulation.truth.items()}
        point["share"] = _estimate_population_shares()
        posteriors[CEILING] = fit.state.likelihood.compute_profile_posterior(point)
    profile = _get_true_profiles(simulation)
    return {name: 100 * (x.argmax(axis=1) == profile).mean() for name, x in posteriors.items()}


def tabulate_independent_ceilings(seed: int) -> Tables:
    """Compute the ceiling if each rater had an independent ideal score for every response.

    The raters have equal parameters, so each rater's sheet of ratings is simulated as another
    person with the same profile.
    """
    model, ceilings = CDM(raters="hrm"), {}
    population = model.simulate(seed=seed, persons=CEILING_PERSON_COUNT, raters=1)
    mastery = population.truth["mastery"].to_numpy().reshape(-1, ATTRIBUTE_COUNT)
    for rater_count in STUDY_2_RATER_COUNTS:
        values = {"mastery": mastery.repeat(rater_count, axis=0)}
        sheets = model.simulate(
            seed=seed + rater_count, persons=len(values["mastery"]), raters=1, values=values
        )
        likelihood = CDMLikelihood(index_data(model, sheets.data, sheets.options["q"]))
        point = {name: x.to_numpy() for name, x in sheets.truth.items()}
        by_sheet = likelihood.response_model.compute_log_likelihood(point)
        by_person = by_sheet.reshape(len(mastery), rater_count, -1).sum(axis=1)
        modal_profile = (by_person + np.log(_estimate_population_shares())).argmax(axis=1)
        ceilings[rater_count] = 100 * (modal_profile == encode_profiles(mastery)).mean()
    table = pd.Series(ceilings, name=CEILING).rename_axis("raters").to_frame()
    title = "Ceiling with an independent ideal score per rater"
    return {title: attach_notes(table, [describe_independent_ceilings(ceilings)])}


def describe_independent_ceilings(ceilings: dict[int, float]) -> str:
    """Compare the paper's Study II with `ceilings`, which are percentages by number of raters."""
    paper, sentences, rmse = read_published_figures("cdm-study2"), [], []
    for rater_count, ceiling in ceilings.items():
        cells = paper.loc[f"{rater_count} raters, with raters"]
        accuracy = float(cells[ACCURACY, "mean"])
        rmse.append(float(cells["item parameters", "rmse"]))
        sentences.append(
            f"With {rater_count} raters, the paper's accuracy of {accuracy:.2f}% "
            f"{'exceeds' if accuracy > ceiling else 'does not exceed'} this ceiling."
        )
    return (
        f"From {CEILING_PERSON_COUNT:,} simulated persons. The paper's text gives each person and "
        f"item one ideal score, which all raters share. {' '.join(sentences)} Doubling the raters "
        f"divides the paper's RMSE by {rmse[0] / rmse[1]:.2f}; independent ideal scores would "
        "divide it by about 1.41, the square root of 2."
    )


def tabulate_essays(seed: int) -> Tables:
    """Build Tables 5 to 9 from data that are simulated in the design of the paper's essays."""
    values = {
        "severity": [0.40, 0.02, 0.01, 0.02, 0.01, 0.02, 0.24, 0.04, 0.02],
        "variability": [0.37, 0.84, 0.69, 0.70, 0.53, 0.52, 0.76, 1.28, 0.49],
    }
    design = {"persons": 287, "raters": 9, "design": "balanced", "raters_per_person": [1, 2]}
    simulation = CDM("dina", "hrm").simulate(seed=seed, q="essays", values=values, **design)
    fits = {
        model.name: model.fit(simulation.data, seed=seed, progress=False, q=simulation.options["q"])
        for model in [CDM("dina", None), CDM("dina", "facets"), CDM("dina", "hrm")]
    }
    criteria = compare(fits)[["converged", "aic", "bic"]].loc[list(fits)]
    criteria.insert(1, "ppp", [fit.ppp().value for fit in fits.values()])
    criteria_notes = [
        "The data were generated by HRM-DINA.",
        "All three likelihoods are marginal over the persons' latent variables, so their AIC and "
        "BIC are comparable.",
    ]
    items = {
        f"{column} {name}": fit.table("items")[column]
        for name, fit in fits.items()
        for column in ["guess", "slip"]
    }
    raters, fair_scores = fits["HRM-DINA"].table("raters"), fits["facets-DINA"].table("fair_scores")
    rater_estimates = raters[["severity", "sd", "variability", "variability_sd"]]
    generating_values = {f"generating {name}": x for name, x in values.items()}
    largest_changes = fair_scores["difference"].abs().nlargest(5).index
    return {
        "In the form of Table 5: raters' scores": raters[["score_mean", "score_sd"]],
        "Table 6: fit": attach_notes(criteria, criteria_notes),
        "Table 7: guess and slip": pd.DataFrame(items),
        "Table 8: raters under HRM-DINA": rater_estimates.assign(**generating_values),
        "Table 9: the five largest changes to fair scores": fair_scores.loc[largest_changes],
    }


_FITTED_MODELS = {"with raters": None, "standard": CDM(raters=None)}
_STUDY_1_OUTCOMES = compute_profile_accuracy, tabulate_recovery_by_element
_STUDY_1_CONDITIONS = {
    f"{design}, {name}": Condition(
        CDM(), {"design": design}, model, {"random_assignment": True}, *_STUDY_1_OUTCOMES
    )
    for design in DESIGNS
    for name, model in _FITTED_MODELS.items()
}
_STUDY_2_OUTCOMES = compute_profile_accuracy, tabulate_pooled_item_recovery
_STUDY_2_CONDITIONS = {
    f"{count} raters, {name}": Condition(
        CDM(raters="hrm"), {"raters": count}, model, {}, *_STUDY_2_OUTCOMES
    )
    for count in STUDY_2_RATER_COUNTS
    for name, model in _FITTED_MODELS.items()
} | {"ideal scores known": Condition(CDM(raters=None), {}, None, {}, *_STUDY_2_OUTCOMES)}

REPRODUCTIONS = [
    Reproduction(
        "cdm-table3",
        f"{PAPER}, Table 3: facets in four rating designs",
        [
            "The generating values are the paper's, and fits use the default priors. The paper "
            "lists one main effect for an item of two attributes; we estimate one for each, and "
            "pool their errors. The random design follows the paper's text, with 1,640 "
            "person-rater pairs; its Table 2 has 1,500.",
            CEILING_NOTE,
        ],
        _STUDY_1_CONDITIONS,
        replications=100,
    ),
    Reproduction(
        "cdm-study2",
        f"{PAPER}, Study II: the hierarchical rater model",
        [
            CEILING_NOTE,
            "The paper's standard model treats each person-rater pair as a separate examinee and "
            "averages their posteriors; ours treats each rating as a further response of the same "
            "person. The paper's RMSE is a mean over parameters, and ours pools their squared "
            "errors.",
        ],
        _STUDY_2_CONDITIONS,
        replications=100,
        build_extra_tables=tabulate_independent_ceilings,
    ),
    Reproduction(
        "cdm-essays",
        f"{PAPER}, Tables 5-9, in form",
        [SUBSTITUTE_DATA_NOTE],
        build_extra_tables=tabulate_essays,
    ),
]
