"""Tables and options as JSON and numeric arrays, so that loading them executes no code."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from raterstan.core.table_notes import attach_notes
from raterstan.utils.arrays import ParameterValues


def serialize(value: Any, arrays: ParameterValues) -> Any:
    """Return a JSON-compatible form of `value`. Each array is added to `arrays`, and referenced."""
    match value:
        case str():  # first, since there may be a million labels
            return value
        case pd.DataFrame():
            levels = map(value.index.get_level_values, range(value.index.nlevels))
            columns: list[Any] = [*levels, *(column for _, column in value.items())]
            return {
                "table": [_serialize_column(column, arrays) for column in columns],
                "names": serialize(
                    [list(value.index.names), list(value.columns), value.attrs], arrays
                ),
            }
        case np.ndarray() if value.dtype.kind in "biuf" and value.size and value.ndim:
            arrays[name := f"array_{len(arrays)}"] = value
            return {"array": name}
        case np.generic() | np.ndarray():
            return serialize(value.tolist(), arrays)
        case Mapping() | pd.Series():
            return {
                "pairs": [
                    [serialize(key, arrays), serialize(x, arrays)] for key, x in value.items()
                ]
            }
        case tuple():
            return {"tuple": serialize(list(value), arrays)}
        case None | bool() | int() | float():
            return value
        case Iterable() if not isinstance(value, bytes):
            return [serialize(x, arrays) for x in value]
    return str(value)  # such as a date


def _serialize_column(column: pd.Series | pd.Index, arrays: ParameterValues) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return serialize(column.to_numpy(), arrays)
    codes, labels = pd.factorize(column)
    return {
        "codes": serialize(codes.astype(np.int32), arrays),
        "labels": serialize(labels.tolist(), arrays),
    }


def deserialize(record: Any, arrays: Mapping[str, Any]) -> Any:
    match record:
        case {"table": columns, "names": names}:
            (levels, headings, attrs), columns = (
                deserialize(names, arrays),
                deserialize(columns, arrays),
            )
            index = pd.MultiIndex.from_arrays(columns[: len(levels)], names=levels)
            table = pd.DataFrame(dict(enumerate(columns[len(levels) :])), range(len(index)))
            table = table.set_axis(headings, axis=1)
            table.index = index if len(levels) > 1 else index.get_level_values(0)
            return attach_notes(table, **attrs) if "notes" in attrs else table
        case {"codes": codes, "labels": labels}:
            values = np.fromiter([*deserialize(labels, arrays), np.nan], object)
            return values[np.asarray(deserialize(codes, arrays), int)]
        case {"array": name}:
            return np.asarray(arrays[name])
        case {"pairs": pairs}:
            return dict(deserialize(pairs, arrays))
        case {"tuple": elements}:
            return tuple(deserialize(elements, arrays))
        case list():
            return [deserialize(x, arrays) for x in record]
    return record
