"""Plots take the glyphs of labels in any script from the installed fonts."""

import warnings

import pytest
from matplotlib.figure import Figure

from raterstan.reporting import fonts


@pytest.fixture
def bundled_fonts(monkeypatch):
    """Treat matplotlib's own STIX font as the only installed one."""
    from matplotlib.font_manager import findfont

    monkeypatch.setattr(fonts, "_list_system_fonts", lambda: [findfont("STIXGeneral")])
    fonts._find_families.cache_clear()
    yield
    fonts._find_families.cache_clear()


def create_figure(label):
    figure = Figure()
    figure.text(0.5, 0.5, label)
    return figure


def test_installed_font_supplies_missing_glyphs(bundled_fonts, tmp_path):
    figure = create_figure("\N{HIRAGANA LETTER NO}")
    with pytest.warns(UserWarning, match="missing from font"):
        figure.savefig(tmp_path / "before.png")
    with warnings.catch_warnings(action="error"):
        fonts.add_fallback_fonts(figure)
        figure.savefig(tmp_path / "after.png")


def test_script_without_a_font_is_reported(bundled_fonts):
    with pytest.warns(UserWarning, match="no installed font has them"):
        fonts.add_fallback_fonts(create_figure("王老师"))
