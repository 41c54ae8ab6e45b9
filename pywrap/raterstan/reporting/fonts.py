"""Finding installed fonts for labels that matplotlib's own font cannot show."""

import warnings
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@cache
def _load_code_points(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except OSError, RuntimeError:  # a file that FreeType cannot read
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@cache
def _list_system_fonts() -> list[str]:
    """Regular sans-serif faces come first. Unlike matplotlib's cached list, this has new fonts."""
    from matplotlib.font_manager import findSystemFonts

    def rank_font(path: str) -> tuple[bool, bool, str]:
        name = path.casefold()
        is_styled = any(
            word in name for word in ["bold", "italic", "oblique", "light", "thin", "mono"]
        )
        return is_styled, "serif" in name, name

    return sorted(findSystemFonts(), key=rank_font)


@cache
def _find_families(code_points: frozenset[int]) -> tuple[list[str], frozenset[int]]:
    """Return font families that cover `code_points`, and those that no installed font has."""
    from matplotlib.font_manager import fontManager, get_font

    families, paths = [], _list_system_fonts()
    while code_points and paths:
        path = max(paths, key=lambda x: len(code_points & _load_code_points(x)))
        if not code_points & _load_code_points(path):
            break
        fontManager.addfont(path)
        families.append(get_font(path).family_name)
        code_points -= _load_code_points(path)
    return families, code_points


def add_fallback_fonts(figure: Figure) -> None:
    """Give the figure's texts fallback fonts for the characters that their own font lacks."""
    from matplotlib.font_manager import FontProperties, findfont
    from matplotlib.text import Text

    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    code_points = frozenset(ord(x) for text in texts for x in text.get_text() if x.isprintable())
    if not (missing := code_points and code_points - _load_code_points(findfont(FontProperties()))):
        return
    families, uncovered = _find_families(missing)
    for text in texts:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    if uncovered:
        sample = "".join(map(chr, sorted(uncovered)[:5]))
        message = f"Plots show boxes for characters such as {sample}: no installed font has them."
        warnings.warn(message, stacklevel=1)
