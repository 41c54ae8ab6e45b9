"""Statistics of a fitted many-facet model: elements, categories, bias and rater fit."""
