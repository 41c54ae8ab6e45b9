"""Translation of a Facets specification into a many-facet model, ratings and fit options."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from raterstan.api.fit import Fit
from raterstan.data.ratings.scores import ScoreRange
from raterstan.data.ratings.table import PARTNER_PREFIXES, PLURALS
from raterstan.families.mfrm.data.anchors import ANCHOR_COLUMNS
from raterstan.families.mfrm.data.conventions import Conventions
from raterstan.families.mfrm.facets_files import convention_keywords, responses, scale_groups
from raterstan.families.mfrm.facets_files.labels import Facets, read_labels
from raterstan.families.mfrm.facets_files.model_statements import (
    ModelTerms,
    read_models,
    resolve_terms,
)
from raterstan.families.mfrm.facets_files.roles import (
    assign_roles,
    find_noncentered_facet,
    select_facets,
)
from raterstan.families.mfrm.facets_files.selection import RatingSelection, select_ratings
from raterstan.families.mfrm.facets_files.sources import SourceReader
from raterstan.families.mfrm.facets_files.syntax import Specification, parse_specification
from raterstan.families.mfrm.model import MFRM
from raterstan.utils.errors import DataError
from raterstan.utils.files import PathLike
from raterstan.utils.formatting import format_list

PLACEHOLDER_RATER = "all"  # of paired comparisons that have no other facet


@dataclass(frozen=True)
class FacetsAnalysis:
    """A Facets specification in raterstan's terms, as `read_facets` returns it.

    Parameters
    ----------
    model : MFRM
        The model that Models= defines.
    data : DataFrame
        The ratings that the specification includes, in long form.
    options : dict
        The options of `MFRM.fit` that the specification sets, such as `anchors`.
    notes : list of str
        The facets' roles, the files' encodings, and the counts of excluded ratings.
    files : list of Path
        All the files that were read.
    """

    model: MFRM
    data: pd.DataFrame
    options: dict[str, Any]
    notes: list[str]
    files: list[Path]

    def fit(self, **options: Any) -> Fit[Any]:
        """Fit the model, by default by joint maximum likelihood, as Facets does.

        Parameters
        ----------
        **options
            Options of `MFRM.fit`, such as ``method="mml"``. They override the specification's,
            except that `columns` and `conventions` are merged with them.

        Returns
        -------
        Fit
            The many-facet fit. Its `remarks` include `notes`.

        Raises
        ------
        DataError
            If an option is invalid, if the design does not identify the model, or if the method
            does not support a feature of the specification, such as weights.
        """
        options["method"] = options.get("method") or ("mcmc" if options.get("program") else "jml")
        for name in options.keys() & {"columns", "conventions"}:
            options[name] = {**self.options.get(name, {}), **(options[name] or {})}
        if options.get("drop") and set(self.options.get("columns", {})) - {"weight", "scale"}:
            raise DataError(
                "drop is not supported with a facet entered twice. Remove the element from Labels=."
            )
        fit: Fit[Any] = self.model.fit(self.data, **self.options | options)
        return replace(fit, state=fit.state.prepend_notes(self.notes))


def read_facets(
    path: PathLike,
    *,
    data: PathLike | None = None,
    roles: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> FacetsAnalysis:
    """Read a Facets specification, with its data and anchors.

    Parameters
    ----------
    path : str or path-like
        The specification, or an anchor file that Facets wrote.
    data : str or path-like, optional
        A data file to read in place of those that Data= names.
    roles : dict, optional
        The name or number of the facet that is the "person", "rater" or "item". By default the
        roles are inferred from Inter-rater= and the facets' names.
    encoding : str, optional
        The encoding of all the text files, such as "cp1251". By default each one's is detected.

    Returns
    -------
    FacetsAnalysis
        The `model`, `data` and `options`. Its `fit` method runs the analysis.

    Raises
    ------
    DataError
        If a file is unreadable or malformed, if a role cannot be inferred, or if the specification
        uses an unsupported feature that would change the results. The message names the line or
        the keyword.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import raterstan as rs
    >>> specification = '''
    ... Facets = 3
    ... Inter-rater = 2
    ... Models = ?,?,?,R3
    ... Data =
    ... 1,1,1-3,0,1,2
    ... 1,2,1-3,2,1,3
    ... 2,1,1-3,2,3,1
    ... 2,2,1-3,3,2,2
    ... '''
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "essays.txt")
    ...     _ = path.write_text(specification)
    ...     analysis = rs.read_facets(path)
    >>> analysis.model.name, analysis.data.columns.tolist()
    ('RS-MFR', ['person', 'rater', 'item', 'score'])
    >>> analysis.fit().table("raters")["total"].tolist()
    [9, 13]
    """
    reader = SourceReader(encoding)
    specification = parse_specification(Path(path), reader)
    convention_options = convention_keywords.read_conventions(specification)
    conventions = Conventions(**convention_options)
    order = responses.read_entry_order(specification)
    facets = read_labels(specification, order.facet_count, conventions)
    statements = read_models(specification, len(order.term_facets), conventions)
    listed_lines = responses.iterate_data_lines(specification, reader)  # lazy, so read only if used
    lines = reader.expand_includes(reader.read_file(Path(data)) if data else listed_lines)
    table = responses.read_responses(lines, specification, order, facets)
    term_facets = [facets[number] for number in order.term_facets]
    selection = select_ratings(table, term_facets, statements, specification)
    terms = resolve_terms(selection.statements, order.term_facets)
    facets = {number: facets[number] for number in terms.by_facet}

    positive = select_facets(specification, "Positive", "Negative", facets)
    inter_rater = specification.get_value("Inter-rater")
    columns = assign_roles(facets, roles or {}, inter_rater, positive, terms.compared_facet)
    model, ratings, options = _build_inputs(specification, selection, terms, facets, columns)
    options["positive"] = [columns[number] for number in positive]
    if agreement_facets := convention_keywords.read_agreement_facets(inter_rater, columns):
        convention_options["agreement_facets"] = agreement_facets
    if convention_options:
        options["conventions"] = convention_options
    assignments = format_list(f"{facets[n].name} as {name}" for n, name in columns.items())
    notes = [f"Roles of the facets: {assignments}.", *reader.notes, *selection.notes]
    notes += convention_keywords.describe_point_biserial(specification)
    return FacetsAnalysis(model, ratings, options, notes, reader.paths)


def _build_inputs(
    specification: Specification,
    selection: RatingSelection,
    terms: ModelTerms,
    facets: Facets,
    columns: dict[int, str],
) -> tuple[MFRM, pd.DataFrame, dict[str, Any]]:
    """Return the model, ratings and fit options. `columns` maps facet numbers to column names."""
    table, partner = selection.table, terms.partner
    term_columns = {term: columns[number] for number, term in terms.by_facet.items()}
    facet_terms = {number: [term] for number, term in terms.by_facet.items()}
    if partner:
        term_columns[partner.term] = PARTNER_PREFIXES[partner.sign] + columns[partner.facet]
        facet_terms[partner.facet].append(partner.term)
    ratings, anchors, anchored = table[["score"]], list[tuple[object, ...]](), set()
    for number, term_indices in facet_terms.items():
        elements = pd.Index(pd.unique(table[term_indices].to_numpy().ravel()))
        names = facets[number].build_element_names(elements)
        for term in term_indices:
            ratings.insert(ratings.shape[1] - 1, term_columns[term], table[term].map(names).array)
        if element_anchors := facets[number].list_anchors(names):
            anchors += [(columns[number], *anchor, None) for anchor in element_anchors]
            anchored.add(number)
    if "rater" not in ratings:
        ratings["rater"] = PLACEHOLDER_RATER
        anchors.append(("rater", PLACEHOLDER_RATER, 0.0, None, None))

    paired_column = columns[partner.facet] if partner else None
    groups = scale_groups.group_scales(selection, ratings, term_columns, paired_column)
    anchors += [
        ("threshold", score, measure, None, label if groups.facet else None)
        for label, scale in groups.scales.items()
        for score, measure in scale.thresholds.items()
    ]
    if ratings["score"].nunique() == 1 and not any(x.thresholds for x in groups.scales.values()):
        anchors.append(("threshold", 1, 0.0, None, None))  # a dichotomy keeps both categories
    if groups.facet and not groups.is_per_element:
        ratings["scale"] = groups.label.array
    if (table["weight"] != 1).any():
        ratings["weight"] = table["weight"].array
    noncentered = find_noncentered_facet(specification, facets, anchored, terms.compared_facet)
    options: dict[str, Any] = {
        "noncentered": columns[noncentered] if noncentered else None,
        "unused": scale_groups.choose_unused_option(selection.statements),
        "scores": _compute_ranges(ratings, groups),
    }
    if named_roles := [x for x in ratings if x not in {*columns.values(), "rater", "score"}]:
        options["columns"] = {role: role for role in named_roles}
    if anchors:
        options["anchors"] = pd.DataFrame(anchors, columns=ANCHOR_COLUMNS[:5], dtype=object)
    model = MFRM(
        scale="partial_credit" if groups.facet else "rating",
        facets=[name for name in columns.values() if name not in PLURALS],
        thresholds_by=groups.facet or "item",
    )
    return model, ratings, options


def _compute_ranges(
    ratings: pd.DataFrame, groups: scale_groups.ScaleGroups
) -> ScoreRange | dict[object, ScoreRange]:
    """Return the observed range as `scores`, since Models= has already excluded invalid scores."""
    score = ratings["score"]
    if score.nunique() == 1:
        return 0, 1
    if groups.facet != "item":
        return float(score.min()), float(score.max())
    by_scale = score.groupby(groups.label.to_numpy())
    bounds = pd.DataFrame({"low": by_scale.transform("min"), "high": by_scale.transform("max")})
    return {
        item: (low, high if high > low else low + 1)
        for item, low, high in bounds.groupby(ratings["item"].to_numpy()).first().itertuples()
    }
