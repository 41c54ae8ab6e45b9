"""DataFrames that print notes beneath their values."""

import textwrap
from collections.abc import Callable
from functools import wraps
from html import escape
from typing import Any, Self

import pandas as pd


def _preserve_notes(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a DataFrame method that ignores `_constructor`, so that its result shows the notes."""

    @wraps(method)
    def wrapper(table: pd.DataFrame, *args: Any, **kwargs: Any) -> Any:
        result = method(table, *args, **kwargs)
        return (
            attach_notes(result, get_notes(table)) if isinstance(result, pd.DataFrame) else result
        )

    return wrapper


class TableWithNotes(pd.DataFrame):
    """A DataFrame that shows `attrs["notes"]` beneath it, as do the tables derived from it."""

    agg = aggregate = _preserve_notes(pd.DataFrame.aggregate)
    describe = _preserve_notes(pd.DataFrame.describe)  # type: ignore[misc]
    pivot = _preserve_notes(pd.DataFrame.pivot)

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def __finalize__(self, other: Any, method: str | None = None, **kwargs: Any) -> Self:
        """Combine the inputs' notes in a merge or concatenation, where pandas would drop them."""
        super().__finalize__(other, method, **kwargs)  # type: ignore[misc]
        inputs = getattr(other, "input_objs", [])
        if combined := [note for table in inputs for note in get_notes(table)]:
            self.attrs["notes"] = list(dict.fromkeys(combined))
        return self

    def __repr__(self) -> str:
        return "\n".join(
            [super().__repr__(), *(textwrap.fill(note, 100) for note in get_notes(self))]
        )

    def _repr_html_(self) -> str:
        table = super()._repr_html_() or ""  # type: ignore[misc]
        return table + "".join(f"<p>{escape(note)}</p>" for note in get_notes(self))


def attach_notes(table: pd.DataFrame, notes: list[str], **attrs: object) -> pd.DataFrame:
    """Return a copy of `table` that shows `notes`, and has any further `attrs`."""
    result = TableWithNotes(table, copy=True)
    result.attrs = {**table.attrs, "notes": notes}
    result.attrs.update(attrs.items())
    return result


def get_notes(table: pd.DataFrame) -> list[str]:
    return list(table.attrs.get("notes", []))
