"""The simulator, against the paper's formulas and designs."""

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import list_model_names
from textbook import fcrm as textbook


@pytest.mark.parametrize("name", list_model_names("fcrm"))
def test_first_choices_follow_pick_formula(name):
    table, truth = rs.model(name).simulate(persons=300, blocks=2, seed=1)
    values = textbook.convert_to_dicts(truth)
    triplets = np.reshape(
        [textbook.compute_endorsement(row, values) for row in table.itertuples()], (-1, 3, 2)
    )
    probability = np.ravel(
        [
            [textbook.compute_pick_probability(index, range(3), *triplet) for index in range(3)]
            for triplet in triplets.swapaxes(1, 2).tolist()
        ]
    )
    terms = pd.DataFrame(
        {"residual": table["rank"].eq(1) - probability, "variance": probability * (1 - probability)}
    )
    sums = terms.groupby(pd.qcut(probability, 5, labels=False)).sum()
    assert (sums["residual"].abs() < 4 * np.sqrt(sums["variance"])).all()


def test_generating_values_are_matched_by_label():
    leniency = pd.Series({"r2": 1.0, "r1": -1.0})
    truth = rs.FCRM().simulate(persons=10, raters=2, values={"leniency": leniency}).truth
    assert truth["leniency"].to_dict() == leniency.to_dict()


def test_incomplete_design_matches_table_1_of_paper():
    table = rs.FCRM().simulate(raters_per_person=2, blocks=1, seed=1).data
    groups = table.groupby("person")["rater"].agg(lambda raters: "".join(sorted(set(raters))))
    expected = dict.fromkeys(["r1r2", "r2r3", "r3r4", "r4r5", "r1r5"], 100)
    assert groups.value_counts().to_dict() == expected


@pytest.mark.parametrize("statements_per_trait", [3, [2, 3, 4]])
def test_blocks_reuse_statement_pools(statements_per_trait):
    design = {"persons": 10, "blocks": 24, "statements_per_trait": statements_per_trait}
    table = rs.FCRM().simulate(seed=1, **design).data
    assert (table["item"].nunique(), table["block"].nunique()) == (9, 24)
    assert table.groupby("block")["trait"].nunique().eq(3).all()


@pytest.mark.parametrize(
    "design, message",
    [
        ({"people": 5}, "got 'people'"),
        ({"block_size": 7}, "block_size"),
        ({"raters": 2, "raters_per_person": 3}, "only 2 raters"),
        ({"statements_per_trait": [2, 3]}, "got 2, 3 and 3"),
        ({"statements_per_trait": 1, "block_size": 4}, "too few statements for a block of 4"),
        ({"blocks": 1, "traits": 4}, "too few to measure 4 traits"),
        ({"values": {"leniency": [1, 2]}}, "leniency.* 5"),
        ({"values": {"correlation": -0.9}}, "positive definite"),
        ({"persons": 10**9}, "5,000,000 rankings"),
    ],
)
def test_invalid_design_is_named_in_error(design, message):
    with pytest.raises(rs.DataError, match=message):
        rs.FCRM().simulate(**design)
