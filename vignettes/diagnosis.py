# %%
# # Which skills should each student practice?
#
# Raters score ten checklist items for each of 300 students, and the items measure five skills. Each
# student has three of ten raters, who differ widely in severity. We estimate each student's skill
# profile, adjusted for severity. The models are those of Li, Wang and Xie (2020).
#
# The data are simulated with that paper's values.
import raterstan as rs

simulation = rs.CDM().simulate(persons=300, design="balanced", seed=1)
simulation.data.to_csv("ratings.csv", index=False)
simulation.options["q"].to_csv("q.csv", index=False)

# %%
# ## Fit it with and without raters
#
# The Q-matrix specifies the skills that each item requires.
ratings, q = rs.read("ratings.csv"), rs.read("q.csv")
fit = rs.model("facets-LCDM").fit(ratings, q=q, seed=1, progress=False)
standard_fit = rs.model("LCDM").fit(ratings, q=q, seed=1, progress=False)
print(q.tail(3), fit, sep="\n\n")

# %%
# Both likelihoods marginalize over the profiles, so they are comparable. A difference in elpd of
# several standard errors is decisive.
print(rs.compare([fit, standard_fit])[["aic", "dic", "elpd_diff", "elpd_diff_se"]].round(1))
fit.plot("raters").savefig("raters.png", dpi=90)

# %%
# ## How accurate are the classifications?
#
# `accuracy` is the expected proportion of students who are classified correctly on that skill.
print(fit.table("attributes")[["items", "prevalence", "accuracy"]].round(2))

# %%
# Because the data are simulated, we can also count the profiles that each model classifies
# correctly.
truth = simulation.truth["mastery"].unstack()
for model_fit in [fit, standard_fit]:
    accuracy = (model_fit.table("profiles")[truth.columns] == truth).all(axis=1).mean()
    print(f"{model_fit.model.name}: {accuracy:.0%}")

# %%
# ## Decide
#
# Assign practice where mastery is improbable. Where it is uncertain, obtain another rating first.
mastery = fit.table("mastery")
advice = mastery.map(lambda p: "practice" if p < 0.2 else "ok" if p > 0.8 else "rate again")
print(advice.head(), advice.apply(lambda skill: skill.value_counts()), sep="\n\n")
