"""The options that several commands share, and that apply to every model family."""

from click import Argument, Choice

from raterstan.cli.option_types import PATH, make_list_option, make_option, make_pairs_option


def _negate_flag(context: object, option: object, is_set: bool) -> bool:
    return not is_set


MODEL = Argument(["model_name"], metavar="MODEL")
SEED = make_option("--seed", "Makes the result reproducible.", type=int)
QUIET = make_option("--quiet progress", "Show no progress.", is_flag=True, callback=_negate_flag)
OVERWRITE = make_option("--overwrite", "Replace earlier output.", is_flag=True)
ENCODING = make_option("--encoding", "The text files' encoding, if not detected.", metavar="NAME")
TABLE_FORMATS = make_option(
    "--tables formats",
    "The tables' format, by default csv. Repeat it for several.",
    type=Choice(["csv", "xlsx", "tex"]),
    multiple=True,
    default=["csv"],
)
OUTPUT = [
    make_option("--out", "The directory for the results.", type=PATH, required=True),
    TABLE_FORMATS,
    OVERWRITE,
]
SCREENING = [
    make_list_option("--drop", "NAME", "Exclude this label, or this column of a wide file."),
    make_list_option("--accept", "NAME", "Fit this label, although it resembles a total."),
]
INPUT = [
    make_pairs_option("--column columns", "ROLE=NAME", "The file's name for a column."),
    make_list_option("--missing", "CODE", "A missing-value code."),
    make_list_option(
        "--across", "ROLE", "The file is wide, with a column per rater, item, person or statement."
    ),
    make_list_option("--keep", "COLUMN", "An additional ID column of a wide file."),
    *SCREENING,
    ENCODING,
]
PRIORS = [
    make_option("--priors", "The set of priors.", type=Choice(["default", "paper"])),
    make_pairs_option("--prior prior_overrides", "NAME=PRIOR", "Replace one prior."),
]
EDITED_PROGRAM = [
    make_option("--program", "An edited copy of the model's Stan program.", type=PATH),
    make_option("--program-data", "A JSON file with any data that the edit adds.", type=PATH),
]
ESTIMATION = [
    make_option("--method", "mml, jml, regularized, ml or mcmc; the default depends on the model."),
    make_option("--chains", "The number of chains, at least 4.", type=int),
    make_option("--draws", "Draws per chain before convergence is first checked.", type=int),
    make_option("--max-draws", "The maximum number of draws per chain.", type=int),
    make_option("--warmup", "Warm-up iterations per chain.", type=int),
    make_option("--cores", "The number of chains that run in parallel.", type=int),
    SEED,
    QUIET,
]
