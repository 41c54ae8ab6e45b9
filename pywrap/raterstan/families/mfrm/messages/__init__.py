"""The sentences of a many-facet fit's printout, report and methods paragraph."""
