"""A Facets specification of simulated ratings, which the tests of `read_facets` modify."""

from functools import cache

import numpy as np

import raterstan as rs
from factories import fit_by_jml, simulate_ratings

DATA = simulate_ratings(persons=20, raters=3, items=3)
NUMBERED_DATA = DATA.assign(**{x: DATA[x].str[1:].astype(int) for x in ["person", "rater", "item"]})
LINES = [
    f"{person},{rater},1-3,{','.join(map(str, rows['score']))}"
    for (person, rater), rows in NUMBERED_DATA.groupby(["person", "rater"])
]
SPECIFICATION = """Title = A simulated study ; with a comment
Facets = 3
Positive = 1
Non-centered = 1
Arrange = mN
Models = ?,?B,?,R3
Labels =
1, Examinees
1-20
*
2, Judges
1 = r1
2 = r2
3 = r3
*
3, Criteria
1 = i1
2 = i2
3 = i3
*
Data =
"""


def read_specification(directory, changes=(), lines=LINES, encoding="utf-8", **options):
    """Write spec.txt, with the replacements `changes` and the data `lines`, and read it."""
    text = SPECIFICATION
    for old, new in dict(changes).items():
        assert old in text
        text = text.replace(old, new)
    (directory / "spec.txt").write_text(text + "\n".join(lines), encoding, newline="\r\n")
    return rs.read_facets(directory / "spec.txt", **options)


@cache
def fit_reference():
    """Fit the model of the unmodified specification to the table `DATA`."""
    return fit_by_jml(rs.MFRM(), DATA)


def format_lines(table, columns=("person", "rater", "item", "score")):
    return table[list(columns)].to_csv(index=False, header=False).splitlines()


def assert_same_measures(actual, expected):
    assert actual.model == expected.model
    for name in ["persons", "raters", "items"]:
        np.testing.assert_allclose(
            *(x.table(name)["measure"] for x in [actual, expected]), atol=1e-6
        )
