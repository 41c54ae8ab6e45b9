import re
import subprocess

import pytest

from factories import ROOT
from stanmodels import VARIANTS, render

parametrize_variants = pytest.mark.parametrize("variant", VARIANTS.values(), ids=list(VARIANTS))


# For each family, a function from the switches to {substring: whether the code must contain it}
EXPECTED_SUBSTRINGS = {
    "fcrm": lambda process, slopes, leniency, tasks: {
        "leniency": leniency,
        "leniency_sd": leniency == "random",
        "task": tasks,
        "discrimination": slopes and process == "ideal_point",
        "latitude": process == "ideal_point",
        "loading": process == "dominance",
    },
    "cdm": lambda rule, raters: {
        "severity": raters,
        "severity_sd": raters == "random",
        "variability": raters == "hrm",
    },
    "rim": lambda: {},
    "cct": lambda easiness, bias: {
        "easiness": easiness,
        "shift": bias in {"additive", "both"},
        "scale": bias in {"multiplicative", "both"},
    },
    "mfrm": lambda scale, slopes: {"log_slope": slopes},
}


def test_committed_programs_match_rendered_templates():
    committed = {file.stem: file.read_text() for file in (ROOT / "stan").iterdir()}
    rendered = {variant.stem: render(variant) for variant in VARIANTS.values()}
    assert committed == rendered, "stan/ is out of date; run: python -m stanmodels stan"


@parametrize_variants
def test_stanc_uses_struct_of_arrays_for_long_vectors(variant, cmdstan_toolchain, tmp_path):
    program = ROOT / "stan" / f"{variant.stem}.stan"
    command = [
        cmdstan_toolchain.stanc,
        "--O1",
        "--debug-mem-patterns",
        f"--o={tmp_path / 'out.hpp'}",
        program,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    aos_variables = set(re.findall(r"(\w+): AoS$", result.stdout, re.MULTILINE))
    small_variables = {
        "conditional_factor",
        "correlation",
        "correlation_factor",
        "covariance_factor",
        "factor_below",
        "factor_diagonal",
        "latitude_contrast",
        "loadings",
        "mixing",
        "trait_sd",
    }
    unexpected_variables = {
        name
        for name in aos_variables - small_variables
        if not re.search("whitening_matrix|triangle", name)
    }
    assert unexpected_variables == set()
    assert ": SoA" in result.stdout


@parametrize_variants
def test_program_is_self_contained_and_omits_unused_features(variant):
    code = re.sub(r"//.*", "", render(variant))
    assert "#include" not in code
    for substring, expected in EXPECTED_SUBSTRINGS[variant.family](**variant.switches).items():
        assert (substring in code) == bool(expected), substring


@parametrize_variants
def test_program_lines_do_not_exceed_100_columns(variant):
    assert max(map(len, render(variant).splitlines())) <= 100
