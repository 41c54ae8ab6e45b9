"""Designs and generating values from Li, Wang and Xie (2020), Tables 1 to 4."""

import numpy as np
import pandas as pd

from raterstan.core.simulation import make_numbered_labels

# The attributes that each item requires, numbered from 1
Q_MATRICES = {
    "simulation": "1 2 3 4 5 12 23 34 45 15",
    "essays": (
        "12345 1 1 234 234 1345 1234 12 12 12 14 124 1 25 2 2 2 2 2 2 234 234 234 234 2 3 3 3 3 3 "
        "36 36 3 3 3 34 3 3 34 34 4 4 4 4 34 46 46 36 6 6 345 345"
    ),
}
ATTRIBUTES = {
    "simulation": ["a1", "a2", "a3", "a4", "a5"],
    "essays": ["content", "organization", "grammar", "vocabulary", "conventions", "mechanics"],
}
# For each rater, the number of persons whose consecutive raters start with that rater
UNBALANCED_PERSON_COUNTS = [50, 68, 44, 58, 35, 51, 50, 55, 40, 49]
SEVERITIES = [0.57, 0.59, 0.70, 1.83, -0.50, -0.56, -0.10, -1.05, 0.55, -2.03]
INTERCEPTS = np.array([-2.00, -1.40, -1.79, -1.37, -1.85, -2.42, -1.57, -1.95, -2.07, -1.69])
# One value per item, for each of its attributes
MAIN_EFFECTS = np.array([3.72, 2.82, 3.41, 2.91, 3.38, 1.26, 1.04, 1.18, 1.00, 0.96])
INTERACTIONS = np.array([0, 0, 0, 0, 0, 2.16, 2.14, 1.98, 2.05, 2.12])


def build_q_matrix(name: str) -> pd.DataFrame:
    rows = Q_MATRICES[name].split()
    columns = {
        attribute: [int(str(number) in row) for row in rows]
        for number, attribute in enumerate(ATTRIBUTES[name], 1)
    }
    return pd.DataFrame({"item": make_numbered_labels("i", np.arange(len(rows)))} | columns)
