import pandas as pd

from raterstan.cli.console import format_table


def test_table_omits_interval_bounds_and_prints_no_p_of_zero():
    table = pd.DataFrame({"z": [-0.001, 6.0], "z_lower": 0.0, "p": [0.004, 1e-9]}, ["a", "b"])
    assert [line.split() for line in format_table(table.rename_axis("rater")).splitlines()] == [
        ["rater", "z", "p"],
        ["a", "0.00", "0.004"],
        ["b", "6.00", "<0.001"],
    ]
