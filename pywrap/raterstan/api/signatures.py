"""Giving each family's `fit` and `simulate` the signature and docstring of their real options.

The options are declared once, where they are used: in `prepare`, in the estimators and in the
simulation design. This copies them to the methods that `help` shows.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from raterstan.utils.validation import get_signature

_SECTION_HEADING = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
# `prepare` describes the data too, so the generic entry for them goes with that of the options.
_OPTIONS_ENTRY = re.compile(r"^(?:data :.*\n(?: .*\n)*)?\*\*options\n(?: .*\n)*", re.MULTILINE)


def expand_options(
    method: Callable[..., Any], sources: Iterable[Callable[..., Any]], example: str = ""
) -> Callable[..., Any]:
    """Return a wrapper of `method` that documents its `**options` as the optional parameters of
    `sources`, and has `example` as its doctest."""
    signature = get_signature(method)
    parameters = {n: x for n, x in signature.parameters.items() if x.kind is not x.VAR_KEYWORD}
    entries = ""
    for source in sources:
        for name, parameter in get_signature(source).parameters.items():
            if parameter.default is not parameter.empty:
                parameters.setdefault(name, parameter.replace(kind=parameter.KEYWORD_ONLY))
        entries += get_section(source, "Parameters")

    @wraps(method)
    def call_method(*arguments: Any, **options: Any) -> Any:
        return method(*arguments, **options)

    call_method.__doc__ = _OPTIONS_ENTRY.sub(lambda _: entries, inspect.getdoc(method) or "")
    if example:
        call_method.__doc__ += f"\n\nExamples\n--------\n{example}"
    call_method.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    return call_method


def get_section(documented: object, title: str) -> str:
    """Return a section of a NumPy-style docstring. A class inherits it from its bases."""
    for source in getattr(documented, "__mro__", [documented]):
        _, *parts = _SECTION_HEADING.split(inspect.getdoc(source) or "")
        if title in parts:
            return parts[parts.index(title) + 1].rstrip() + "\n"
    return ""
