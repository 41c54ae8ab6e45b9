import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import get_error_message

MODEL = rs.RIM()
SIMULATION = MODEL.simulate(persons=12, statements_per_trait=2, seed=1)
DATA = SIMULATION.data
LOSERS = DATA["first"].where(DATA["first"] != DATA["chosen"], DATA["second"])


def index_table(data=DATA, **options):
    return MODEL.prepare(data, **SIMULATION.options, **options).rankings


def replace_cells(row, **cells):
    data = DATA.copy()
    data.loc[row, list(cells)] = list(cells.values())
    return data


@pytest.mark.parametrize(
    ("data", "missing", "phrases"),
    [
        (replace_cells(3, chosen="tie"), (), ["Row 3", "no ties", "missing=['tie']"]),
        (replace_cells(3, chosen="s6", second="s3"), (), ["Row 3", "one of the two"]),
        (replace_cells(0, second="s1", chosen="s1"), (), ["Row 0", "with itself"]),
        (pd.concat([DATA, DATA[5:6]], ignore_index=True), (), ["Row 144", "duplicate"]),
        (DATA.assign(chosen=[0, 1] * 72), (), ["ambiguous", "Recode"]),
        (DATA.assign(chosen=[0, 1] * 72), 0, ["one side is always chosen"]),
    ],
)
def test_invalid_choice_raises_error_with_cause(data, missing, phrases):
    message = get_error_message(data, MODEL, missing=missing, **SIMULATION.options)
    assert all(phrase in message for phrase in phrases), message


def test_declared_ties_and_blank_choices_are_counted():
    data = replace_cells(3, chosen="Tie")
    data.loc[[4, 5], "chosen"] = None
    rankings = index_table(data, missing="tie")
    expected = {"the choice is blank": 2, "the choice is a missing code (tie)": 1}
    assert rankings.excluded_row_counts == expected
    assert len(rankings) == len(DATA) - 3


@pytest.mark.parametrize("codes", [("first", "second"), (1, 2), ("First ", "SECOND")])
def test_side_codes_are_equivalent_to_statement_labels(codes):
    data = DATA.assign(chosen=np.where(DATA["chosen"] == DATA["first"], *codes))
    assert index_table(data).compute_fingerprint() == index_table().compute_fingerprint()


def test_winner_and_loser_columns_are_equivalent_to_choices():
    data = DATA[["person"]].assign(won=DATA["chosen"], lost=LOSERS)
    rankings = index_table(data, columns={"winner": "won", "loser": "lost"})
    assert rankings.compute_fingerprint() == index_table().compute_fingerprint()


def test_pair_is_same_block_in_either_order():
    rankings = index_table(DATA.assign(first=DATA["chosen"], second=LOSERS, chosen="first"))
    assert len(rankings.labels["block"]) == 12
    assert rankings.compute_fingerprint() == index_table().compute_fingerprint()


def test_fingerprint_depends_on_choices():
    rankings = index_table(replace_cells(0, chosen=LOSERS[0]))
    assert rankings.compute_fingerprint() != index_table().compute_fingerprint()
