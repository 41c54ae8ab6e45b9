"""The keywords of the Facets manual, and how an abbreviated or extended one is recognized."""

import re

from raterstan.families.mfrm.facets_files.lines import Line

# Each keyword, with its stems. A longer spelling must start with one of them.
APPLIED_KEYWORDS = {
    "Bias": "bias",
    "Center": "cent",
    "Convergence": "conv",
    "Data": "data",
    "Delements": "delem",
    "Dvalues": "dval",
    "Entered": "enter entry",
    "Facets": "facet",
    "Fair": "fair",
    "Inter-rater": "interr",
    "Iterations": "iter",
    "Keepasnull": "keepas null",
    "Labels": "label",
    "Missing": "miss",
    "Models": "model",
    "Negative": "negat",
    "Noncenter": "noncen",
    "Positive": "posit",
    "Pt-biserial": "ptbis pointbis",
    "Rating": "rating responsemodel",
    "Replication": "replic",
    "Totalscore": "total",
    "Umean": "umean",
    "Unexpected": "unexp",
    "Uscale": "uscal",
    "WHexact": "whex",
    "Xtreme": "xtrem extreme",
}
# These select, order or format Facets' output, or change only its path to the same maximum.
OUTPUT_KEYWORDS = {
    "Anchorfile": "anchor",
    "Arrange": "arrang",
    "ASCII": "ascii",
    "Barcharts": "barch",
    "Batch": "batch",
    "Beep": "beep",
    "Boxshow": "box",
    "CSV": "csv",
    "General": "general",
    "Glabel": "glab",
    "Graphfile": "graph",
    "Gstats": "gstat",
    "Hardware": "hardw",
    "Heading": "head",
    "Juxtapose": "juxt",
    "Lefthand": "left",
    "Newton": "newton",
    "Omit": "omit",
    "Output": "output",
    "Plots": "plot",
    "QM": "qm",
    "Query": "query",
    "Residuals": "resid",
    "Scorefile": "score",
    "Simulated": "simul",
    "Subset": "subset",
    "T3onscreen": "t3",
    "T4maximum": "t4",
    "T8NB": "t8",
    "Tables": "table",
    "Title": "tit",
    "Udecimals": "udec",
    "Usort": "usort",
    "UTF8Encode": "utf",
    "Vertical": "vert",
    "Winstepsfile": "winsteps",
    "Write": "write",
    "Yardstick": "yard",
    "Zscore": "zscore",
}


def identify_keyword(name: str, line: Line) -> str:
    """Return the keyword that `name` abbreviates or extends, ignoring case and punctuation."""
    if re.match(r"[-?#$\d]", name):
        line.raise_error("expected a keyword. A list must start on the line after its keyword.")
    letters = _extract_letters(name)
    candidates = [
        keyword
        for keyword, stems in (APPLIED_KEYWORDS | OUTPUT_KEYWORDS).items()
        if any(
            spelling.startswith(letters) or letters.startswith(spelling)
            for spelling in [_extract_letters(keyword), *stems.split()]
        )
    ]
    if letters == "t":  # an abbreviation that the manual defines
        return "Title"
    if len(letters) < 2 or len(candidates) != 1:
        line.raise_error(
            f"unknown keyword '{name.strip()}'. If it does not affect the results, comment it out "
            "with a semicolon."
        )
    return candidates[0]


def _extract_letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
