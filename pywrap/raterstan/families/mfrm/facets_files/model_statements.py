"""The Models= and Rating scale= of a specification, and the terms that the models share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterstan.data.columns import normalize_name
from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.families.mfrm.facets_files.lines import Line, normalize_score
from raterstan.families.mfrm.facets_files.syntax import Setting, Specification
from raterstan.utils.arrays import FloatArray, IntArray

_SCALE_CODE = re.compile(r"([DRMBP])(\d{0,9})([KH]*)", re.IGNORECASE)


@dataclass
class ScaleDefinition:
    code: str  # D, R or M
    limit: int | None  # the highest score, or the lowest that D counts as 1
    has_keep_flag: bool  # K: unobserved intermediate categories are kept
    shared_name: str = ""  # if the models that name it have the same thresholds
    recodes: dict[str, int] = field(default_factory=dict)
    thresholds: dict[int, float] = field(default_factory=dict)  # anchored values, in logits

    @classmethod
    def from_code(cls, text: str, line: Line) -> ScaleDefinition:
        if not (match := _SCALE_CODE.fullmatch("D" if text.upper() == "B1" else text)):
            line.raise_error(f"no Rating scale= defines '{text}'.")
        if match[1].upper() in "BP":
            line.raise_unsupported(f"the binomial or Poisson scale {text}")
        return cls(match[1].upper(), int(match[2]) if match[2] else None, "K" in match[3].upper())

    def parse_scores(self, texts: pd.Series) -> FloatArray:
        """Convert `texts` to scores, with NaN for any that is not a number in the scale's range."""
        recoded = texts.map(lambda text: self.recodes.get(text, text))
        score = pd.to_numeric(recoded, errors="coerce").to_numpy(float)
        score = np.where((score >= 0) & np.isfinite(score), score, np.nan)
        if self.code == "D" and self.limit:
            return np.where(np.isnan(score), np.nan, score >= self.limit)
        max_score = {"D": 1, "R": self.limit or 9, "M": -1}[self.code]
        return np.where(score <= max_score, score, np.nan)


@dataclass
class ModelStatement:
    """One entry of Models=. Its terms are indexed in the order of a line of data."""

    line: Line
    number: int  # in Models=, from 1
    scale: ScaleDefinition
    weight: float
    elements: dict[int, range] = field(default_factory=dict)  # by term, unless it matches all
    signs: dict[int, int] = field(default_factory=dict)  # by term, unless it is ignored (X)
    partial_credit_term: int | None = None  # the term marked #

    def match_rows(self, table: pd.DataFrame) -> IntArray:
        masks = [table[term].between(x[0], x[-1]).to_numpy() for term, x in self.elements.items()]
        return np.all([np.ones(len(table), bool), *masks], axis=0)


def read_models(
    specification: Specification, term_count: int, conventions: Conventions
) -> list[ModelStatement]:
    scales = dict(_parse_scale(x, conventions) for x in specification.select_settings("Rating"))
    default = Line("?," * term_count + "D", "The default model")
    return [
        _parse_statement(line, number, term_count, scales)
        for number, line in enumerate(specification.list_entries("Models") or [default], 1)
    ]


def _parse_scale(setting: Setting, conventions: Conventions) -> tuple[str, ScaleDefinition]:
    heading, name = setting.value, setting.value.get_field(0)
    scale = ScaleDefinition.from_code(heading.get_field(1) or "R", heading)
    initials = [word[:1].upper() for word in heading.fields[2:]]
    scale.shared_name = "" if "S" in initials else name
    scale.has_keep_flag |= "K" in initials
    for line in setting.lists[0] if setting.lists else []:
        category_text, _, threshold, anchor_code, recodes, *_ = [*line.fields, *[""] * 4]
        if not (category := line.parse_number(category_text)).is_integer():
            line.raise_error("a category must be an integer.")
        if anchor_code.upper().startswith("A") and threshold:
            logits = line.parse_number(threshold) / conventions.units_per_logit
            scale.thresholds[int(category)] = logits
        for text in map(str.strip, recodes.split("+") if recodes else []):
            is_range = re.fullmatch(r"\d+-\d+", text)
            codes = map(str, line.parse_range(text)) if is_range else [normalize_score(text)]
            scale.recodes |= dict.fromkeys(codes, int(category))
    return normalize_name(name), scale


def _parse_statement(
    line: Line, number: int, term_count: int, scales: dict[str, ScaleDefinition]
) -> ModelStatement:
    name = line.get_field(term_count)
    if not name or re.match(r"[-?#$]", name):
        line.raise_error(f"expected a term for each of the {term_count} facets, then a scale.")
    scale = scales.get(normalize_name(name)) or ScaleDefinition.from_code(name, line)
    weight = line.parse_weight(line.get_field(term_count + 1))
    statement = ModelStatement(line, number, scale, weight)
    for index, text in enumerate(line.fields[:term_count]):
        term = text.upper().replace(" ", "").removesuffix("B")
        if term == "0":
            line.raise_unsupported(f"the term {text}")
        if "#" in term:
            if statement.partial_credit_term is not None:
                line.raise_unsupported("a second #")
            statement.partial_credit_term = index
        if term not in {"", "X"}:
            statement.signs[index] = -1 if term.startswith("-") else 1
            if elements := term.removeprefix("-").strip("#?$"):
                statement.elements[index] = line.parse_range(elements)
    return statement


class PartnerTerm(NamedTuple):
    facet: int
    term: int
    sign: int


class ModelTerms(NamedTuple):
    """One term per facet, and a second, `partner`, for a facet that is entered twice."""

    by_facet: dict[int, int]  # in the order of the facets' numbers; ignored facets are absent
    partner: PartnerTerm | None

    @property
    def compared_facet(self) -> int | None:
        """The facet whose elements oppose each other, if any."""
        return self.partner.facet if self.partner and self.partner.sign < 0 else None


def resolve_terms(statements: list[ModelStatement], term_facets: Sequence[int]) -> ModelTerms:
    line, signs, by_facet, partner = statements[0].line, statements[0].signs, dict[int, int](), None
    for statement in statements:
        if statement.signs != signs:
            statement.line.raise_unsupported("a mixture of models that differ in X or in a sign")
    for term, sign in sorted(signs.items(), key=lambda item: -item[1]):
        if (facet := term_facets[term]) in by_facet:
            partner = PartnerTerm(facet, term, sign)
        elif sign < 0:
            line.raise_unsupported("the term -? on a facet that has no positive term")
        else:
            by_facet[facet] = term
    return ModelTerms(dict(sorted(by_facet.items())), partner)
