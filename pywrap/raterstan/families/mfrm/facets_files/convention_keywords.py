"""The keywords that set a fit's `Conventions`."""

import re
from typing import Any

from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.families.mfrm.facets_files.lines import Line
from raterstan.families.mfrm.facets_files.syntax import Specification
from raterstan.utils.errors import DataError

# By keyword: the option that each of its numbers sets
_NUMERIC_KEYWORDS = {
    "Umean": ["origin", "units_per_logit"],
    "Uscale": ["units_per_logit"],
    "Xtreme": ["extreme_adjustment", "bias_adjustment"],
    "Unexpected": ["unexpected_z"],
}
# By keyword: the option, and for each of its values the pattern that starts the keyword's text
_CHOICE_KEYWORDS = {
    "Fair": ("fair_average", {"mean": "m", "zero": "z"}),
    "Totalscore": ("totals", {"all": "y", "used": "n"}),
    "Bias": ("bias_direction", {"ability": "[aelpo+]", "difficulty": "[dsnmh-]"}),
}


def read_conventions(specification: Specification) -> dict[str, Any]:
    """Return the options of `Conventions` that the specification sets."""
    options: dict[str, Any] = {}
    for setting in specification:
        line = setting.value
        texts = zip(_NUMERIC_KEYWORDS.get(setting.keyword, []), line.fields, strict=False)
        options |= {name: line.parse_number(text) for name, text in texts if text}
        if setting.keyword in _CHOICE_KEYWORDS and line.text:
            name, patterns = _CHOICE_KEYWORDS[setting.keyword]
            values = [x for x, start in patterns.items() if re.match(start, line.text.lower())]
            if not values:
                line.raise_unsupported(f"this value of {setting.keyword}=")
            options[name] = values[0]
        try:
            Conventions(**options)
        except DataError as error:
            line.raise_error(f"under {setting.keyword}=, {error}")
    if (line := specification.get_value("WHexact")).text[:1].upper() == "N":
        line.raise_unsupported("WHexact=No")
    criteria = [
        f"{keyword}={text}"
        for keyword in ["Convergence", "Iterations"]
        if (text := specification.get_value(keyword).text).strip("0")
    ]
    return options | ({"stopping_rule": " or ".join(criteria)} if criteria else {})


def read_agreement_facets(inter_rater: Line, columns: dict[int, str]) -> list[str]:
    """Return the columns of the facets that Inter-rater= lists after the rater facet."""
    numbers = [inter_rater.parse_integer(word) for word in inter_rater.words[1:]]
    names = [columns[number] for number in numbers if number in columns]
    if numbers and (len(names) < len(numbers) or "person" not in names):
        inter_rater.raise_unsupported(
            "an Inter-rater= list that omits the persons, or has a facet that is not modeled,"
        )
    return names


def describe_point_biserial(specification: Specification) -> list[str]:
    value = specification.get_value("Pt-biserial").text
    if value[:1].upper() in {"", "M", "N"}:
        return []
    return [
        f"Pt-biserial={value} requests point-biserial correlations, which raterstan does not "
        "compute. The column point_measure corresponds to Pt-biserial=Measure."
    ]
