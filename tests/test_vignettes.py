"""The committed page of each vignette shows what its script does and prints."""

import re
import runpy

import pytest

from committed_output import find_differences
from factories import ROOT

VIGNETTES = ROOT / "vignettes"
RENDERER = runpy.run_path(VIGNETTES / "render.py")

# MCMC draws differ between machines. These are the Monte Carlo tolerances of each block of output,
# in page order. Each is set by its block's noisiest number, such as a DIC or a 2.5% quantile.
EXACT = {}
MONTE_CARLO_TOLERANCES = {
    "diagnosis": [
        EXACT,
        {"abs_tol": 8},
        {"abs_tol": 0.02, "rel_tol": 0.01},
        {"abs_tol": 3},
        {"abs_tol": 6},
    ],
    "editing_stan": [EXACT, {"rel_tol": 0.25}, {"abs_tol": 0.05}, EXACT],
    "ipsative": [EXACT, {"abs_tol": 0.04}, {"abs_tol": 3}, {"abs_tol": 0.15}],
    "ranking": [
        EXACT,
        {"abs_tol": 0.06},
        {"abs_tol": 15},
        {"abs_tol": 0.12, "rel_tol": 0.03},
        {"abs_tol": 0.02},
        {"abs_tol": 0.35},
    ],
}
# The sampler's summary line and the note on bimodal posteriors depend on the draws throughout.
# Non-convergence still fails the test, through its warning.
SAMPLER_DIAGNOSTICS = re.compile(r"(?m)^\d+ chains of .*\n|^- .*bimodal.*\n(  .*\n)*")


def read_page(name, directory=VIGNETTES):
    return (directory / f"{name}.md").read_text(encoding="utf-8")


def format_stale_message(name, details):
    command = f"python vignettes/render.py {name}"
    return "\n".join([f"{name}.md is stale. If the changes are intended, run: {command}", *details])


def compare_outputs(name, committed_page, fresh_page):
    committed, fresh = (
        re.findall(r"(?s)```text\n(.*?)```", SAMPLER_DIAGNOSTICS.sub("", page))
        for page in [committed_page, fresh_page]
    )
    if len(committed) != len(fresh):
        return [f"{len(committed)} blocks of output are committed; got {len(fresh)}"]
    tolerances = MONTE_CARLO_TOLERANCES.get(name, [EXACT] * len(fresh))
    return [
        f"Output {number}, {message}"
        for number, (old, new, tolerance) in enumerate(
            zip(committed, fresh, tolerances, strict=True), 1
        )
        for message in find_differences(old, new, **tolerance)
    ]


@pytest.mark.parametrize("name", RENDERER["NAMES"])
def test_page_contains_the_text_and_code_of_its_script(name):
    page = read_page(name)
    missing = [
        part for cell in RENDERER["iterate_cells"](name) for part in cell if part not in page
    ]
    if missing:
        pytest.fail(format_stale_message(name, ["It lacks:", *missing]), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", RENDERER["NAMES"])
@pytest.mark.filterwarnings("error::raterstan.ConvergenceWarning")
def test_script_reproduces_the_output_and_plots_of_its_page(name, tmp_path):
    RENDERER["render_page"](name, tmp_path)
    if differences := compare_outputs(name, read_page(name), read_page(name, tmp_path)):
        pytest.fail(format_stale_message(name, differences), pytrace=False)
    fresh_plots, committed_plots = (
        {path.name for path in (directory / "plots").glob(f"{name}-*")}
        for directory in [tmp_path, VIGNETTES]
    )
    assert fresh_plots == committed_plots != set()


@pytest.mark.parametrize(
    ("old", "new", "tolerance", "expected"),
    [
        ("0.10 s", "12 s", EXACT, []),
        ("  ", "\n", EXACT, []),
        ("-0.95", "-0.96", EXACT, []),
        ("-0.95", "-0.97", EXACT, ["NUMBER"]),
        ("-0.95", "0.95", EXACT, ["NUMBER"]),
        ("5,760", "5,761", EXACT, ["NUMBER"]),
        ("-0.95", "-0.99", {"abs_tol": 0.05}, []),
        ("-0.95", "-1.01", {"abs_tol": 0.05}, ["NUMBER"]),
        ("r01", "r02", {"abs_tol": 5}, ["TEXT"]),
        ("ratings", "scores", EXACT, ["TEXT"]),
        ("-0.95", "NaN", EXACT, ["TEXT"]),
        (".\nr01  -0.95", " (1 note).\nr01  -0.55", EXACT, ["NUMBER", "TEXT"]),
    ],
)
def test_comparison_distinguishes_changed_numbers_from_changed_text(old, new, tolerance, expected):
    committed = "5,760 ratings, fitted in 0.10 s.\nr01  -0.95"
    messages = find_differences(committed, committed.replace(old, new), **tolerance)
    assert [message.partition(":")[0] for message in messages] == expected
