"""The generating values of the items."""

import numpy as np
from scipy.special import logit

from raterstan.families.cdm.data.items import ItemDesign
from raterstan.families.cdm.simulation.published import INTERACTIONS, INTERCEPTS, MAIN_EFFECTS
from raterstan.utils.arrays import FloatArray, ParameterValues, softmax


def generate_item_parameters(
    items: ItemDesign, is_published: bool, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the intercepts and effects: the paper's if `is_published`, and otherwise random.
    Guess and slip do not depend on the rule."""
    effect_count, step_count = items.effect_count, items.scales.step_count
    if is_published:
        intercept, gain = INTERCEPTS, items.q.entries.sum(axis=1) * MAIN_EFFECTS + INTERACTIONS
    else:
        intercept, slip_logit = logit(rng.uniform(0.08, 0.2, (2, len(items))))
        gain = -slip_logit - intercept
    effects = (gain / effect_count).repeat(effect_count)
    if is_published and items.rule == "lcdm":
        is_main = items.effect_order == 1
        effects = np.where(is_main, *(x.repeat(effect_count) for x in [MAIN_EFFECTS, INTERACTIONS]))
    # A polytomous item has a smaller gain per step, and intercepts that are 0.5 logits apart.
    step_offset = np.concatenate([(count - 1) / 4 - np.arange(count) / 2 for count in step_count])
    scale = step_count**-0.5
    intercept = (intercept * scale).repeat(step_count) + step_offset
    return intercept, effects * scale.repeat(effect_count)


def compute_guess_and_slip(items: ItemDesign, point: ParameterValues) -> ParameterValues:
    """Compute them from the expected score of each class, as a proportion of the maximum."""
    probabilities = softmax(items.compute_category_logits(point))
    expected_score = np.arange(len(probabilities)) @ probabilities
    proportion = (expected_score / items.scales.step_count[items.class_item])[items.profile_class]
    return {"guess": proportion[:, 0], "slip": 1 - proportion[:, -1]}
