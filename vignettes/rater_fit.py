# %%
# # Which raters need retraining?
#
# Twelve raters score 120 essays on four criteria. We want fair measures of the students, and the
# names of any raters whose scores do not follow the essays' quality. The method is that of Guo and
# Wind (2021).
#
# The data are simulated. The first rater scores nearly at random.
import raterstan as rs

simulation = rs.MFRM().simulate(persons=120, raters=12, misfitting=1, seed=1)
simulation.data.to_csv("ratings.csv", index=False)

# %%
# ## Fit the model
#
# The file has one row per score. The printed fit echoes what was read, so check its counts.
ratings = rs.read("ratings.csv")
fit = rs.model("RS-MFR").fit(ratings, seed=1)
print(ratings.head(3), fit, sep="\n\n")

# %%
# ## Severity is not the problem
#
# The model adjusts the measures for severity. Infit and outfit show something else: how far a
# rater's scores deviate from their expected values. Both should be near 1.
raters = fit.table("raters")
print(raters[["observed_average", "measure", "se", "infit", "outfit"]].round(2))

# %%
# One rater is far above 1, which lowers the others' mean squares. A fixed rule or a single
# bootstrap therefore gives false positives. The iterative bootstrap removes the misfitting rater,
# refits the model, and then tests the others.
for method in ["rule_of_thumb", "traditional", "iterative"]:
    is_flagged = fit.rater_fit(method)["flagged"]
    print(f"{method:14}", *is_flagged.index[is_flagged])
fit.plot("rater_fit").savefig("rater_fit.png", dpi=90)

# %%
# ## Decide
#
# With twelve raters and two statistics, about one flag is expected by chance. For a decision about
# a person, use `p_adjusted`, which is adjusted for multiple testing.
rater_fit = fit.rater_fit()
misfitting_raters = rater_fit.index[rater_fit["p_adjusted"] <= 0.05]
print("Retrain:", *misfitting_raters)

# %%
# Then measure the students without that rater, and save the calibration for the next
# administration.
final_fit = rs.model("RS-MFR").fit(ratings[~ratings["rater"].isin(misfitting_raters)], seed=1)
persons = final_fit.table("persons")
print(persons[["observed_average", "fair_average", "measure", "se"]].head().round(2))
final_fit.save("essays.nc")
final_fit.report("essays.html")
