"""Each facet's role (person, rater or item), direction and origin.

Positive= and Negative= set the directions, and Noncenter= and Center= the origins.
"""

import re
from collections.abc import Collection, Mapping

from raterstan.data.columns import normalize_name
from raterstan.data.ratings.table import PARTNER_PREFIXES, PLURALS, RESERVED_NAMES
from raterstan.families.mfrm.facets_files.labels import Facets
from raterstan.families.mfrm.facets_files.lines import Line
from raterstan.families.mfrm.facets_files.syntax import Specification
from raterstan.families.mfrm.spec import RESERVED_FACET_NAMES
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list
from raterstan.utils.validation import validate_choice

_NAME_PATTERNS = {
    "rater": "rater|judge|reader|marker|examiner|grader|assessor|scorer|referee|coder|senior",
    "person": "person|examinee|student|candidate|subject|ratee|taker|learner|child|junior",
    "item": "item|criteri|trait|question|categor|domain|skill",
}
_RESERVED_NAMES = {*RESERVED_FACET_NAMES, *RESERVED_NAMES, "group", "weight", "scale"}


def assign_roles(
    facets: Facets,
    requested_roles: Mapping[str, str | int],
    inter_rater: Line,
    positive: list[int],
    compared_facet: int | None,
) -> dict[int, str]:
    """Return each facet's column name: person, rater, item, or the facet's name.

    The first rule that selects exactly one facet decides a role. A comparison of one facet's
    elements, with no other facet, has no rater.
    """
    numbers = {normalize_name(key): n for n, facet in facets.items() for key in [facet.name, n]}
    roles: dict[int, str] = {}
    for role, facet in requested_roles.items():
        validate_choice("A role", role, PLURALS)
        validate_choice(f"The {role} facet", normalize_name(facet), numbers)
        if roles.setdefault(numbers[normalize_name(facet)], role) != role:
            raise DataError(f"roles assigns two roles to the facet {facet}.")
    names = {number: normalize_name(facet.name) for number, facet in facets.items()}
    name_matches = {
        role: [n for n in facets if re.search(pattern, names[n])]
        for role, pattern in _NAME_PATTERNS.items()
    }
    is_rater_or_item = any(compared_facet in name_matches[role] for role in ["rater", "item"])
    rules = [
        ("rater", [n for n in facets if str(n) == inter_rater.get_field(0)]),
        ("person", [] if is_rater_or_item else [n for n in facets if n == compared_facet]),
        *((role, [n for n in facets if names[n] in {role, PLURALS[role]}]) for role in PLURALS),
        ("rater", name_matches["rater"]),
        ("person", name_matches["person"]),
        ("person", positive),
        ("rater", list(facets) if compared_facet else []),
        ("item", name_matches["item"]),
        ("item", [n for n in facets if facets[n].anchor_code != "D"]),
    ]
    if len(facets) == 1:
        rules = [("person", list(facets))]
    for role, candidates in rules:
        unassigned = [number for number in candidates if number not in roles]
        if role not in roles.values() and len(unassigned) == 1:
            roles[unassigned[0]] = role
    for role in ["person"] if len(facets) == 1 and compared_facet else ["rater", "person"]:
        if role not in roles.values():
            facet_list = format_list(facet.name for facet in facets.values())
            raise DataError(
                f"Cannot infer which of the facets ({facet_list}) is the {role}. "
                f"Specify it with roles={{'{role}': ...}} or --role {role}=NAME."
            )
    for number, definition in facets.items():
        is_reserved = names[number] in {*_RESERVED_NAMES, *map(normalize_name, roles.values())}
        is_reserved |= names[number].startswith(tuple(PARTNER_PREFIXES.values()))
        roles.setdefault(number, f"{definition.name} {number}" if is_reserved else definition.name)
    return dict(sorted(roles.items()))


def select_facets(
    specification: Specification, keyword: str, opposite: str, facets: Collection[int]
) -> list[int]:
    """Return the facets that `keyword` lists, or that `opposite` omits; by default facet 1.

    If both keywords occur, the first in the specification applies.
    """
    if not (settings := specification.select_settings(keyword, opposite)):
        return [number for number in facets if number == 1]
    line = settings[0].value
    if "Z" in line.text.upper():
        line.raise_unsupported("centering on extreme elements too (Z)")
    listed_facets = {number for word in line.words for number in line.parse_range(word)}
    is_opposite = settings[0].keyword == opposite
    return [number for number in facets if (number in listed_facets) != is_opposite]


def find_noncentered_facet(
    specification: Specification, facets: Facets, anchored: set[int], compared_facet: int | None
) -> int | None:
    """Return the facet that is neither centered nor among the `anchored` facets, if any.

    Only differences within `compared_facet` are identified, so it is always centered. All the
    other facets may then be centered too.
    """
    listed_facets = select_facets(specification, "Noncenter", "Center", facets)
    candidates = [n for n in listed_facets if n not in {*anchored, compared_facet}]
    may_center_all = compared_facet or len(anchored) == len(facets)
    if len(candidates) > 1 or not (candidates or may_center_all):
        names = format_list(facets[number].name for number in candidates) or "none"
        raise DataError(
            f"Noncenter= must name exactly one facet that has no anchors; it names {names}. "
            "With none the measures are overconstrained; with several they are not identified."
        )
    return next(iter(candidates), None)
