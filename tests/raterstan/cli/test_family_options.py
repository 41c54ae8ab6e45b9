import pytest

from raterstan.cli import command_group, family_options
from raterstan.families.registry import FAMILIES
from raterstan.utils.validation import get_option_names

# The constructors' options that a model's name determines
NAME_OPTIONS = {"process", "leniency", "tasks", "rule", "raters"}
NAME_OPTIONS |= {"scale", "slopes", "easiness", "bias"}


def parse_fit_options(*arguments):
    command = command_group.commands["fit"]
    return command.make_context("fit", ["MODEL", "FILE", "--out=out", *arguments]).params


@pytest.mark.parametrize("family", FAMILIES.values())
def test_every_option_of_a_family_is_on_the_command_line(family):
    constructor_names = {option.name for option in family_options.CONSTRUCTOR}
    assert set(get_option_names(family)) <= {*constructor_names, *NAME_OPTIONS, "priors"}
    assert set(get_option_names(family.prepare)) <= set(parse_fit_options())


@pytest.mark.parametrize(
    ("arguments", "name", "expected"),
    [
        ("--scores=-1:4", "scores", (-1, 4)),
        ("--scores=a=0-4 --scores=b=1,2.5", "scores", {"a": (0, 4), "b": (1, 2.5)}),
        ("--convention=a=50 --convention=b=true", "conventions", {"a": 50, "b": True}),
        ("--rater-fit=method=slope", "rater_fit", {"method": "slope"}),
        ("--column=person=1", "columns", {"person": "1"}),
    ],
)
def test_values_are_parsed_as_the_library_takes_them(arguments, name, expected):
    assert parse_fit_options(*arguments.split())[name] == expected
