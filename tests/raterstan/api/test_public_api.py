"""The documentation of every name that users reach from `import raterstan`."""

import inspect
import re

import pytest

import raterstan as rs
from raterstan.api.comparison import Comparison
from raterstan.api.signatures import get_section
from raterstan.evaluation.criteria import DIC, InformationCriterion
from raterstan.evaluation.loo import LOO
from raterstan.evaluation.predictive import PPP
from raterstan.experiments import StudyResult
from raterstan.families.registry import FAMILIES
from raterstan.utils.validation import get_signature

EXPORTS = {name: getattr(rs, name) for name in rs.__all__ if name != "__version__"}
RESULT_CLASSES = [Comparison, DIC, InformationCriterion, LOO, PPP, StudyResult]
RESULT_CLASSES += [family.fit_class for family in FAMILIES.values()]
CLASSES = [x for x in EXPORTS.values() if inspect.isclass(x)] + RESULT_CLASSES
FUNCTIONS = {name: x for name, x in EXPORTS.items() if inspect.isfunction(x)} | {
    f"{cls.__name__}.{name}": method
    for cls in CLASSES
    for name, method in inspect.getmembers(cls, inspect.isroutine)
    if not name.startswith("_") and str(getattr(method, "__module__", "")).startswith("raterstan")
    if not isinstance(method, property) and callable(method)
    if getattr(method, "__qualname__", "").split(".")[0] != "DataFrame"
}


def list_documented_parameters(documented):
    entries = re.findall(r"^[*\w][*\w, ]*", get_section(documented, "Parameters"), re.MULTILINE)
    return sorted(name.strip("* ") for entry in entries for name in entry.split(","))


@pytest.mark.parametrize("name", [*FUNCTIONS, *(x.__name__ for x in FAMILIES.values())])
def test_docstring_lists_exactly_the_parameters(name):
    function = FUNCTIONS.get(name) or EXPORTS[name]
    expected = sorted(get_signature(function).parameters.keys() - {"self"})
    assert list_documented_parameters(function) == expected


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_describes_the_return_value(name):
    returns_value = get_signature(FUNCTIONS[name]).return_annotation != "None"
    assert bool(get_section(FUNCTIONS[name], "Returns")) == returns_value


@pytest.mark.parametrize("name", EXPORTS)
def test_exported_name_has_an_example_unless_it_is_an_exception(name):
    is_exception = inspect.isclass(EXPORTS[name]) and issubclass(EXPORTS[name], Exception)
    assert is_exception or ">>>" in get_section(EXPORTS[name], "Examples")


@pytest.mark.parametrize(
    ("family", "option", "foreign_option"),
    [(rs.MFRM, "anchors", "q"), (rs.CDM, "q", "anchors"), (rs.RIM, "groups", "bound")],
)
def test_help_on_fit_shows_only_the_options_of_the_family(family, option, foreign_option):
    parameters = inspect.signature(family().fit).parameters
    assert {option, "seed", "chains"} <= parameters.keys()
    assert not {foreign_option, "options"} & parameters.keys()
    assert f"rs.{family.__name__}" in get_section(family.fit, "Examples")


def test_convergence_warning_points_to_the_caller():
    with pytest.warns(rs.ConvergenceWarning) as warnings:
        rs.CCT().fit(rs.CCT().simulate(raters=3, seed=1).data, method="ml")
    assert warnings[0].filename == __file__
