"""The kinds of command-line options, and the parsers of their values."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from raterstan.utils.errors import DataError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"


class TablePath(Path):
    """The file of an option that the library takes as a DataFrame."""


PATH, TABLE = click.Path(path_type=Path), click.Path(path_type=TablePath)


def make_option(declarations: str, description: str, **settings: Any) -> click.Option:
    """Return an option. `declarations` is its flag, then the library's name if that differs."""
    return click.Option(declarations.split(), help=description, **settings)


def make_list_option(
    declarations: str, metavar: str, description: str, **settings: Any
) -> click.Option:
    return make_option(declarations, description, metavar=metavar, multiple=True, **settings)


def make_pairs_option(
    declarations: str, metavar: str, description: str, *, has_json_values: bool = False
) -> click.Option:
    """Return a repeatable NAME=VALUE option, whose value is a dict."""

    def parse_pairs(context: object, option: click.Option, texts: Sequence[str]) -> dict[str, Any]:
        pairs = {}
        for name, separator, value in (text.partition("=") for text in texts):
            if not separator:
                raise DataError(f"{option.opts[0]} takes NAME=VALUE; got {name!r}.")
            pairs[name.strip()] = _parse_json_or_text(value) if has_json_values else value
        return pairs

    return make_list_option(declarations, metavar, description, callback=parse_pairs)


def parse_ranges(context: object, option: click.Option, texts: Sequence[str]) -> object:
    """Parse one LOW:HIGH for all items, or ITEM=LOW:HIGH for each."""
    ranges = {}
    for text in texts:
        match = re.fullmatch(rf"(?:(.+)=)?\s*({_NUMBER})\s*[:,-]\s*({_NUMBER})", text)
        if not match or (len(texts) > 1 and not match[1]):
            raise DataError(f"{option.opts[0]} takes one LOW:HIGH, or ITEM=LOW:HIGH; got {text!r}.")
        ranges[match[1]] = float(match[2]), float(match[3])
    return ranges.get(None, ranges)


def drop_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user set. Passing only these to the library preserves its
    defaults, and lets it reject by name those that a model lacks."""
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def _parse_json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
