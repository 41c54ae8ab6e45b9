"""The steps of `MFRM.prepare`: selecting the columns, and assigning the rating scales."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raterstan.data.columns import (
    drop_blank_columns,
    encode_labels,
    raise_for_invalid_rows,
    select_columns,
)
from raterstan.data.ratings.table import PARTNER_PREFIXES, Ratings
from raterstan.families.mfrm.spec import MFRMSpec
from raterstan.utils.arrays import IntArray
from raterstan.utils.errors import DataError
from raterstan.utils.formatting import format_list


def select_rating_columns(
    spec: MFRMSpec,
    data: pd.DataFrame,
    columns: Mapping[str, str] | None,
    named_roles: Sequence[str],
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns that the model reads, named by role, and the facets among them."""
    required = ["person", "rater", "score", *spec.facets]
    if spec.scale == "partial_credit" and spec.thresholds_by == "item":
        required.append("item")
    optional = [role for role in ["item", "group"] if role not in required]
    table = select_columns(data, [*required, *named_roles], optional, columns)
    items = ["item"] if "item" in drop_blank_columns(table, optional) else []
    return table, ["person", "rater", *items, *spec.facets]


def validate_named_roles(
    spec: MFRMSpec, named_roles: Sequence[str], ratings: Ratings, noncentered: str | None
) -> None:
    partner = ratings.partner
    if "scale" in named_roles and spec.scale == "rating":
        raise DataError("A scale column needs scale='partial_credit' (the model PC-MFR).")
    if not partner:
        if partner_roles := set(named_roles) - {"weight", "scale"}:
            roles = format_list(partner_roles)
            raise DataError(f"columns names {roles}, but the data have no item column.")
        return
    has_several_scales = spec.scale != "rating" or len(assign_scales(spec, ratings)[0]) > 1
    if has_several_scales and partner.facet == spec.thresholds_by:
        raise DataError(f"With {partner.role}, the {partner.facet}s must share one scale.")
    if partner.sign < 0 and noncentered == partner.facet:
        raise DataError(
            f"With {partner.role}, only differences between {partner.facet}s are identified, "
            "so noncentered must name another facet, or none."
        )


def assign_scales(spec: MFRMSpec, ratings: Ratings) -> tuple[pd.Index, IntArray]:
    """Return the scales' labels, and the scale of each element of `spec.thresholds_by`."""
    if spec.scale == "partial_credit":
        labels = ratings.labels[spec.thresholds_by]
        return labels, np.arange(len(labels))
    if ratings.ranges is None:
        return pd.Index(["all"], name="scale"), np.zeros(ratings.get_codes("item").max() + 1, int)
    ranges, scale = np.unique(ratings.ranges, axis=0, return_inverse=True)
    return pd.Index([f"{low:g} to {high:g}" for low, high in ranges], name="scale"), scale.ravel()


def find_score_limits(spec: MFRMSpec, ratings: Ratings, scale_count: int) -> IntArray | None:
    """Under partial credit, return each scale's lowest and highest possible score. Items may
    differ in their highest score; the elements of another facet share both limits."""
    if spec.scale == "rating":
        return None
    if ratings.ranges is not None and spec.thresholds_by == "item":
        return ratings.ranges
    scores = ratings.score if ratings.ranges is None else ratings.ranges
    limits = np.tile([scores.min(), scores.max()], (scale_count, 1))
    if spec.thresholds_by == "item":
        limits[:, 1] = pd.Series(ratings.score).groupby(ratings.codes["item"]).max()
    return limits


def list_named_roles(columns: Mapping[str, str] | None, facets: Sequence[str]) -> list[str]:
    """Return those of the roles weight, scale, second_FACET and opposing_FACET that `columns`
    names. They are read only if named, so that a column which happens to be called "weight" or
    "scale" changes no fit. A facet with such a name stays a facet."""
    partners = [prefix + facet for prefix in PARTNER_PREFIXES.values() for facet in facets]
    column_names = columns if isinstance(columns, Mapping) else {}
    roles = [x for x in ["weight", "scale", *partners] if x in column_names and x not in facets]
    if len(named_partners := [role for role in roles if role in partners]) > 1:
        raise DataError(f"columns may name only one of {format_list(named_partners)}.")
    return roles


def index_scales(table: pd.DataFrame, ratings: Ratings, facet: str) -> tuple[pd.Index, IntArray]:
    """Return the labels in the `scale` column, and the scale of each element of `facet`."""
    table = table.iloc[ratings.row_position]
    scale, labels = encode_labels(table, "scale")
    element_scale = np.zeros(len(ratings.labels[facet]), int)
    element_scale[ratings.codes[facet]] = scale
    raise_for_invalid_rows(
        table,
        element_scale[ratings.codes[facet]] != scale,
        f"another row gives this {facet} a different scale. Each {facet} must have one scale; "
        "thresholds_by names the facet whose elements the scale column groups.",
    )
    return labels, element_scale
