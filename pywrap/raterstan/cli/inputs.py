"""Building a model and reading data from a command's arguments."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import raterstan as rs
from raterstan.api.model import Model
from raterstan.cli import family_options
from raterstan.cli.option_types import TablePath, drop_unset
from raterstan.core.spec import ModelSpec
from raterstan.data.columns import merge_options
from raterstan.io.text_files import read_text

type Options = dict[str, Any]


def build_model(name: str, options: Options) -> tuple[Model[Any], Options]:
    """Return the model, and the remaining options that the user set."""
    options = drop_unset(options)
    names = [str(option.name) for option in family_options.CONSTRUCTOR]
    arguments = {name: options.pop(name) for name in names if name in options}
    priors = rs.model(name, priors=options.pop("priors", "default"), **arguments).priors
    overrides = options.pop("prior_overrides", {})
    return rs.model(name, priors={**priors, **overrides}, **arguments), options


def read_data(
    file: Path, spec: ModelSpec, options: Options, saved_options: Mapping[str, Any] | None = None
) -> tuple[pd.DataFrame, Options]:
    """Return the data in long form, and the remaining options with their files read.

    For a wide file, a fit's `saved_options` supply those that `options` lacks.
    """
    options = dict(options)
    encoding = options.pop("encoding", None)
    across, keep = options.pop("across", ()), options.pop("keep", ())
    if keep and not across:
        raise rs.DataError("--keep applies to a wide file, and requires --across.")
    options, data = read_option_files(options, encoding), _read_table(file, encoding)
    if not across:
        return data, options
    id_columns = [*spec.facets, *keep, *(options[x] for x in spec.column_options if options.get(x))]
    names = ["columns", "missing", *(str(option.name) for option in family_options.WIDE_INPUT)]
    arguments = {name: options[name] for name in names if name in options}
    arguments = merge_options(arguments, saved_options or {}, names, data)
    arguments |= {name: options.pop(name, ()) for name in ["drop", "accept"]}
    data = rs.from_wide(data, across, keep=[x for x in id_columns if x not in across], **arguments)
    # The file's column names are restored, so that the saved fit records them.
    return data.rename(columns=arguments.get("columns", {})), options


def read_option_files(options: Options, encoding: str | None = None) -> Options:
    """Return the options, with the contents of any table file or `program_data` file."""
    contents: Options = {
        name: _read_table(x, encoding) for name, x in options.items() if isinstance(x, TablePath)
    }
    if path := options.get("program_data"):
        try:
            contents["program_data"] = dict(json.loads(read_text(path)))
        except (TypeError, ValueError) as error:
            raise rs.DataError(f"{path} must contain a JSON object: {error}") from error
    return options | contents


def list_input_files(*arguments: object) -> list[Path]:
    """Return the files that `arguments` name."""
    return [_split_sheet_name(x)[0] for x in arguments if isinstance(x, Path)]


def _read_table(file: Path, encoding: str | None) -> pd.DataFrame:
    path, sheet = _split_sheet_name(file)
    return rs.read(path, sheet=sheet, encoding=encoding)


def _split_sheet_name(file: Path) -> tuple[Path, str | None]:
    """Split 'book.xlsx#Ratings' into the workbook and its sheet."""
    match = re.fullmatch(r"(.+\.(?:xls.?|ods))#(.+)", file.name, re.IGNORECASE)
    return (file.with_name(match[1]), match[2]) if match else (file, None)
