# %%
# # Scoring essays with no answer key
#
# Eight raters score 120 essays, with three raters per essay. They differ in consistency and in
# leniency. We estimate a consensus score for each essay, and find those that need another rater.
# The models are those of France and Batchelder (2015).
#
# The data are simulated, and saved in wide form, with one column per rater.
import raterstan as rs

plan = {"persons": 120, "raters": 8, "raters_per_person": 3, "competence_sd": 0.8}
simulation = rs.CCT().simulate(seed=1, **plan)
simulation.data.round().pivot(index="person", columns="rater", values="score").to_csv("scores.csv")

# %%
# ## Fit the model
wide_table = rs.read("scores.csv")
ratings = rs.from_wide(wide_table, "rater")
fit = rs.CCT().fit(ratings)
print(wide_table.head(3).fillna(""), fit, sep="\n\n")

# %%
# ## Is there one standard?
#
# A consensus is meaningful only if the raters share one standard, in which case a single factor
# explains their correlations.
print(*fit.highlights(), sep="\n")
fit.plot("scree").savefig("scree.png", dpi=90)

# %%
# ## The raters
#
# Competence is the inverse of a rater's error variance, and determines the rater's weight. A
# positive shift indicates leniency.
print(fit.table("raters")[["ratings", "competence", "shift", "error_sd", "weight"]].round(2))
fit.plot("raters").savefig("raters.png", dpi=90)

# %%
# Because the data are simulated, we can compare the consensus with the unweighted mean.
essays = fit.table("persons")
errors = essays[["mean", "consensus"]].sub(simulation.truth["consensus"], axis=0)
print("Root mean squared error:", (errors**2).mean().pow(0.5).round(2).to_dict())

# %%
# ## Decide
#
# Suppose that every score must have a standard error of 2 points or less.
required_raters = fit.more_raters(2)
print(required_raters.head().round(2))
