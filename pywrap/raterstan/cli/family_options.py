"""The options of particular model families, grouped by the library function that takes them.

An option of type `TABLE` is read into a DataFrame, and a pairs option becomes a dict.
"""

from click import Choice

from raterstan.cli.option_types import (
    TABLE,
    make_list_option,
    make_option,
    make_pairs_option,
    parse_ranges,
)

# Of a model's constructor. Its other options follow from the model's name.
CONSTRUCTOR = [
    make_option(
        "--discrimination", "FCRM: per item or trait, in 2P models.", type=Choice(["item", "trait"])
    ),
    make_list_option("--facet facets", "COLUMN", "MFRM, CDM: an additional facet."),
    make_option("--monotone/--not-monotone", "CDM: the LCDM's order constraints.", default=None),
    make_option(
        "--thresholds-by", "MFRM: the facet of partial credit thresholds.", metavar="FACET"
    ),
]

# Of `Model.fit` and `Fit.score`
STATEMENTS = make_option(
    "--statements", "FCRM, RIM: a table of statement, trait, keying and block.", type=TABLE
)
INPUT = [
    STATEMENTS,
    make_option("--most", "FCRM, RIM: which rank is best.", type=Choice(["lowest", "highest"])),
    make_list_option("--scores", "[ITEM=]LOW:HIGH", "The score range.", callback=parse_ranges),
]
WIDE_INPUT = [STATEMENTS]  # those that `from_wide` takes too

# Of `Model.fit`
RANDOM_ASSIGNMENT = make_option(
    "--random-assignment",
    "Persons were assigned at random, which adds precision and allows unlinked raters or forms.",
    is_flag=True,
    default=None,
)
Q_MATRIX = make_option(
    "--q", "CDM: the Q-matrix, with item and a column per attribute.", type=TABLE
)
RATER_FIT = make_pairs_option(
    "--rater-fit",
    "NAME=VALUE",
    "MFRM: an option of the test of rater fit, such as method=slope.",
    has_json_values=True,
)
FIT = [
    RANDOM_ASSIGNMENT,
    Q_MATRIX,
    make_option("--groups", "RIM: compare utilities between these groups.", metavar="COLUMN"),
    make_option(
        "--unused", "MFRM: unobserved intermediate scores.", type=Choice(["collapse", "keep"])
    ),
    make_option("--anchors", "MFRM: a table of facet, element and measure.", type=TABLE),
    make_option("--noncentered", "MFRM: the facet whose mean is not fixed at 0.", metavar="FACET"),
    make_list_option("--positive", "FACET", "MFRM: a facet whose measures increase the score."),
    RATER_FIT,
    make_pairs_option(
        "--convention conventions",
        "NAME=VALUE",
        "MFRM: a reporting convention, such as origin=50.",
        has_json_values=True,
    ),
    make_option("--attributes", "CCT: how a rubric's scores combine.", type=Choice(["sum", "mca"])),
    make_option(
        "--precision", "CCT: report the raters needed for this SE.", type=float, metavar="SE"
    ),
    make_option("--bound", "CCT, with --method ml: the upper bound of competence.", type=float),
    make_pairs_option("--fix", "NAME=partial|full", "CCT, with --method ml: fix this parameter."),
]

FACETS_ANALYSIS = [RATER_FIT, RANDOM_ASSIGNMENT]  # of the analysis that `read_facets` returns
SIMULATION = [Q_MATRIX]  # of `Model.simulate`, besides those of --set
