import pickle

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import make_small_dataset
from raterstan.core.table_notes import attach_notes, get_notes

INDEX = pd.Index(["p1", "p2", "p3"], name="person")
TABLE = attach_notes(
    pd.DataFrame({"estimate": [0.11, 0.22, 0.33], "sd": 0.5}, INDEX), ["A caution."]
)
GROUPS = pd.DataFrame({"group": ["a", "a", "b"]}, INDEX)
OPERATIONS = {
    "round": lambda table: table.round(1),
    "sort": lambda table: table.sort_values("estimate").head(2),
    "select": lambda table: table.loc[table["estimate"] > 0.2, ["sd"]],
    "transpose": lambda table: table.T,
    "arithmetic": lambda table: np.exp(10 * table + 50),
    "join": lambda table: table.join(GROUPS),
    "merge": lambda table: table.reset_index().merge(GROUPS, on="person"),
    "concat": lambda table: pd.concat([table, GROUPS, table], axis=1),
    "groupby": lambda table: table.join(GROUPS).groupby("group").mean(),
    "pivot": lambda table: table.join(GROUPS).pivot(columns="group", values="estimate"),
    "describe": lambda table: table.describe(),
    "agg": lambda table: table.agg(["min", "max"]),
    "pickle": lambda table: pickle.loads(pickle.dumps(table)),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_derived_table_shows_notes_and_has_the_same_values(operation):
    result = operation(TABLE)
    assert repr(result).count("A caution.") == result._repr_html_().count("A caution.") == 1
    pd.testing.assert_frame_equal(pd.DataFrame(result), operation(pd.DataFrame(TABLE)))


def test_concatenation_combines_notes_without_modifying_its_inputs():
    other = attach_notes(TABLE, ["Another caution."])
    assert get_notes(pd.concat([TABLE, other])) == ["A caution.", "Another caution."]
    assert get_notes(TABLE) == ["A caution."]


def test_rounded_scores_report_nonconvergence():
    data = rs.CCT().simulate(raters=3, seed=1).data
    with pytest.warns(rs.ConvergenceWarning):
        fit = rs.CCT().fit(data, method="ml")
    assert "did not converge" in repr(fit.score(data).round(2))


def test_rounded_comparison_writes_its_report(tmp_path):
    rs.CCT.compare(make_small_dataset("cct-ml")[1]).round(1).report(tmp_path / "report.html")
    assert "has the lowest AIC" in (tmp_path / "report.html").read_text(encoding="utf-8")
