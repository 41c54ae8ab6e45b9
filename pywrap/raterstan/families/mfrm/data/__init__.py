"""The many-facet model's ratings, scales, anchors and constraints, as index arrays."""
