# %%
# # Judging projects without a halo effect
#
# Rating scales are prone to halo effects: a rater who likes a project scores it high on all traits.
# Here raters instead rank triplets of statements by how well each describes the project. Three
# raters rank eight triplets for each of 150 projects, on three traits. The models are those of Hung
# and Huang (2022).
#
# The data are simulated, with one severe rater and one lenient.
import raterstan as rs

values = {"leniency": [-0.8, 0, 0.8], "latitude": [1.6, 1.0, 0.5]}
simulation = rs.FCRM().simulate(persons=150, raters=3, blocks=8, keyed=True, values=values, seed=1)
simulation.data.to_csv("rankings.csv", index=False)

# %%
# ## Fit the model
#
# Rank 1 is the statement that fits best. `keying` says whether a statement describes the high or
# the low end of its trait; rankings alone cannot show that.
rankings = rs.read("rankings.csv")
fit = rs.model("2P-FCRM-L").fit(rankings, seed=1, progress=False)
print(rankings.head(3), fit, sep="\n\n")

# %%
# ## Do the raters differ?
#
# A lenient rater accepts statements that lie further from the project.
print(fit.table("raters")[["leniency", "lower", "upper"]].round(2))
fit.plot("raters").savefig("raters.png", dpi=90)

# %%
# We compare the model with one that has no leniency.
reduced_fit = rs.model("2P-FCRM").fit(rankings, seed=1, progress=False)
print(rs.compare([fit, reduced_fit])[["dic", "elpd_diff", "elpd_diff_se"]].round(1))

# %%
# A posterior predictive p-value near 0 would mean that the model does not reproduce the rankings.
print(fit.ppp())

# %%
# ## Decide
#
# The scores are reliable enough for a shortlist.
print(fit.table("traits")[["statements", "reliability"]].round(2))

# %%
# The intervals of adjacent projects overlap, however. So we shortlist the projects that are among
# the top ten on the first trait with a posterior probability above 0.75.
estimates = fit.estimates("trait", mixing=False).xs("trait1", level="trait")
ranks = (-fit.draws("trait")[..., 0]).argsort().argsort()
estimates["top_ten"] = (ranks < 10).mean(axis=(0, 1))
print(estimates.query("top_ten > 0.75").round(2))
