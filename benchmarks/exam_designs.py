"""Simulated rating-scale exams with operational designs. It shares no code with raterstan."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Exam:
    """Scores start at 1. Persons alternate between the groups "a" and "b".

    With `centers`, each center's persons go to adjacent raters, and the centers' mean abilities
    follow one period of a sine wave. Otherwise every person gets a random panel.
    """

    person_count: int = 1500
    rater_count: int = 30
    panel_size: int = 2
    item_count: int = 1
    centers: bool = False
    double_marked_share: float = 1.0
    ability_mean: float = 0.0
    ability_sd: float = 1.5
    is_skewed: bool = False  # abilities follow a gamma distribution with skewness 1
    severity_sd: float = 0.55
    thresholds: tuple[float, ...] = (-3.0, -1.4, 0.0, 1.4, 3.0)
    group_gap: float = 0.0  # the mean ability of group b less that of group a
    first_rater_bias: float = 0.0  # the first rater's severity towards b less that towards a
    severity: np.ndarray | None = field(default=None, compare=False)

    def simulate(self, seed):
        """Return the ratings, and the true values by parameter."""
        rng, count = np.random.default_rng(seed), self.person_count
        severity = self.severity
        if severity is None:
            severity = self.severity_sd * rng.standard_normal(self.rater_count)
            severity -= severity.mean()
        z = (rng.gamma(4, size=count) - 4) / 2 if self.is_skewed else rng.standard_normal(count)
        group_sign = np.arange(count) % 2 - 0.5
        ability = self.ability_mean + self.ability_sd * z + self.group_gap * group_sign
        if self.centers:
            center = rng.integers(self.rater_count, size=count)
            panels = (center[:, None] + np.arange(self.panel_size)) % self.rater_count
            ability += (
                0.9 * np.sin(2 * np.pi * center / self.rater_count) - 0.1 * self.ability_sd * z
            )
        else:
            panels = np.array(
                [rng.choice(self.rater_count, self.panel_size, replace=False) for _ in z]
            )
        panel_size = np.where(rng.random(count) < self.double_marked_share, self.panel_size, 1)
        person, position = np.nonzero(np.arange(self.panel_size) < panel_size[:, None])
        rater, person = (x.repeat(self.item_count) for x in [panels[person, position], person])
        item = np.resize(np.arange(self.item_count), len(person))
        difficulty = (np.arange(self.item_count) + 0.5) / self.item_count - 0.5
        logit = ability[person] - severity[rater] - difficulty[item]
        logit -= self.first_rater_bias * group_sign[person] * (rater == 0)
        odds = np.exp(np.cumsum(logit[:, None] - self.thresholds, axis=1))
        cumulative_odds = np.cumsum(np.insert(odds, 0, 1, axis=1), axis=1)
        score = 1 + (cumulative_odds < rng.random((len(logit), 1)) * cumulative_odds[:, -1:]).sum(
            axis=1
        )
        persons = np.array([f"p{index:06}" for index in range(count)])
        raters = np.array([f"r{index:05}" for index in range(self.rater_count)])
        data = pd.DataFrame(
            {
                "person": persons[person],
                "rater": raters[rater],
                "item": np.char.add("i", item.astype(str)),
                "group": np.where(group_sign[person] > 0, "b", "a"),
                "score": score,
            }
        )
        truth = {
            "ability": pd.Series(ability, persons),
            "severity": pd.Series(severity, raters),
            "threshold": pd.Series(self.thresholds, 2 + np.arange(len(self.thresholds))),
        }
        return data, truth
