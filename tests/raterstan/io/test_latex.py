"""Exported tables compile with only booktabs and longtable, and stay within the margins."""

import re
import shutil
import string
import subprocess

import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import make_small_dataset
from raterstan.core.table_notes import attach_notes

DOCUMENT = r"""\documentclass[%s]{article}
\usepackage{booktabs,longtable}
\begin{document}
\input{tables}
\typeout{Table count: \arabic{table}.}
\end{document}
"""
WIDE_TABLE = pd.DataFrame(
    np.arange(90).reshape(3, 30) + 0.125,
    pd.Index(["Ann", "Bo", "Cy"], name="rater"),
    [f"column_{index}" for index in range(30)],
)


def assert_tables_fit(directory, table_count):
    """Compile tables.tex in each standard font size. The second pass has the final widths."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    for font_size in ["10pt", "11pt", "12pt"]:
        (directory / f"{font_size}.tex").write_text(DOCUMENT % font_size)
        for _ in range(2):
            command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", font_size]
            result = subprocess.run(command, cwd=directory, capture_output=True, encoding="latin-1")
            assert result.returncode == 0, result.stdout[-1000:]
        assert re.findall("Overfull.*", result.stdout) == []
        assert f"Table count: {table_count}." in result.stdout


def test_panels_repeat_the_keys_and_hold_each_value_once(tmp_path):
    rs.export_tables(WIDE_TABLE, tmp_path / "tables.tex")
    text = (tmp_path / "tables.tex").read_text()
    assert text.count(r"\begin{longtable}") > 1
    for rater, expected in WIDE_TABLE.iterrows():
        cells = " & ".join(re.findall(rf"(?m)^{rater} & (.*) \\\\$", text)).split(" & ")
        assert list(map(float, cells)) == list(expected)


@pytest.mark.slow
def test_tables_of_every_family_fit_the_page(each_fit, tmp_path):
    each_fit.export(tmp_path / "tables.tex")
    each_fit.export(tmp_path / "csv")
    assert_tables_fit(tmp_path, len(list((tmp_path / "csv").iterdir())))


@pytest.mark.slow
def test_comparison_fits_the_page(tmp_path):
    rs.export_tables(rs.CCT.compare(make_small_dataset("cct-ml")[1]), tmp_path / "tables.tex")
    assert_tables_fit(tmp_path, 1)


@pytest.mark.slow
def test_long_labels_of_every_character_fit_the_page(tmp_path):
    characters = string.ascii_letters + string.digits + string.punctuation + "éüßøÆŒí"
    labels = [character * 90 for character in characters] + ["Maria de la Cruz " * 9]
    keys = pd.MultiIndex.from_arrays([labels, labels[::-1], range(len(labels))], names=list("abc"))
    tables = {
        "keys " + "W" * 90: pd.DataFrame({"huge": -1e120, "W" * 90: labels}, keys),
        "text": attach_notes(pd.DataFrame({"text": labels}), [" ".join(labels)]),
        "empty": WIDE_TABLE[:0],
        "no columns": WIDE_TABLE[[]],
        "wide": WIDE_TABLE,
    }
    # These labels are short enough not to wrap, so an underestimated width overfills the line.
    tables |= {f"{symbol} cells": pd.DataFrame([[symbol * 9] * 14]) for symbol in characters}
    rs.export_tables(tables, tmp_path / "tables.tex")
    assert_tables_fit(tmp_path, len(tables))
