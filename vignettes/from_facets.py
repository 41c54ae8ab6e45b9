# %%
# # Coming from Facets
#
# raterstan runs a Facets specification unchanged. This one is for simulated ratings: four judges
# score 40 candidates on three criteria, from 0 to 4.
from pathlib import Path

import raterstan as rs

Path("speaking.txt").write_text("""\
Title = Speaking test, simulated
Facets = 3
Inter-rater = 2
Models = ?,?B,?B,R4
Labels =
1, Candidates
1-40
*
2, Judges
1-4
*
3, Criteria
1 = Fluency
2 = Accuracy
3 = Range
*
Data = speaking.dat
""")
ratings = rs.MFRM().simulate(persons=40, raters=4, items=3, seed=1).data
ratings.replace("[a-z]", "", regex=True).to_csv("speaking.dat", index=False, header=False)

# %%
# ## Run it
#
# On the command line this is `raterstan facets speaking.txt --out results`. A keyword that would
# change the estimates, and that raterstan does not support, raises an error that names it.
analysis = rs.read_facets("speaking.txt")
fit = analysis.fit(seed=1)
print(fit)

# %%
# ## Where the tables are
#
# | In Facets | Here |
# | --- | --- |
# | Table 4, unexpected responses | `fit.table("unexpected")` |
# | Table 6, the vertical rulers | `fit.plot("wright_map")` |
# | Table 7, measures | `fit.table("raters")`, `"persons"`, `"items"` |
# | Its separation and chi-square | `fit.table("facets")` |
# | Table 8, categories | `fit.table("categories")` |
# | Tables 13 and 14, bias | `fit.bias("rater", "item")`, and with `pairwise=True` |
# | The anchor file | `fit.table("anchors")` |
print(fit.table("raters")[["total", "count", "fair_average", "measure", "se", "infit"]].round(2))
print(fit.table("facets")[["separation", "strata", "reliability", "chi_square", "p"]].round(2))
fit.plot("wright_map").savefig("wright_map.png", dpi=90)

# %%
# ## What is new
#
# In place of fixed limits such as 0.8 to 1.2, each judge's fit gets limits from a parametric
# bootstrap of this design.
print(fit.rater_fit()[["infit", "infit_lower", "infit_upper", "flagged"]].round(2))

# %%
# ## Decide
#
# To pass, a candidate needs a measure of 0. Those whose interval includes 0 go to a second panel.
ability = fit.estimates("ability")
print("Pass:", (ability["lower"] > 0).sum(), " Fail:", (ability["upper"] < 0).sum())
print("Second panel:", *ability.index[(ability["lower"] < 0) & (ability["upper"] > 0)])
