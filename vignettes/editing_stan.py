# %%
# # Editing a Stan program
#
# Every model is one stand-alone Stan program. Here we give a consensus model heavy-tailed
# errors, so that recording errors have less influence. The data are simulated, and ten scores are
# 15 points too high.
from pathlib import Path

import raterstan as rs

model = rs.model("CCT-Basic+")
data, truth = model.simulate(persons=60, raters=5, seed=1)
data.loc[::31, "score"] += 15
code = model.stan_code()
print(code[code.index("parameters {") :])

# %%
# ## Make the edit
#
# To change only the numbers in a prior, pass `priors=`; those are data, and need no recompilation.
# We add a parameter and change the likelihood. The original parameters must keep their names and
# shapes.
edits = {
    "\nparameters {": "\nparameters {\n  real<lower=2> nu;",
    "score ~ normal(": "nu ~ gamma(2, 0.1);\n  score ~ student_t(nu, ",
}
for old, new in edits.items():
    code = code.replace(old, new)
Path("robust.stan").write_text(code)

# %%
# ## Fit it
#
# The edited program is compiled once. Its data, initial values and convergence checks are
# unchanged.
robust_fit = model.fit(data, program="robust.stan", seed=1, progress=False)
print(robust_fit, robust_fit.estimates("nu", mixing=False).round(2), sep="\n\n")

# %%
# ## Decide
#
# A small `nu` means heavy tails. raterstan's DIC and LOO use the original likelihood, so they
# cannot evaluate this edit; write the log likelihood as a generated quantity if you need them. With
# simulated data we can compare each model's consensus with the generating values.
normal_fit = model.fit(data, method="mcmc", seed=1, progress=False)
for name, fit in {"normal": normal_fit, "Student t": robust_fit}.items():
    error = fit.estimates("consensus")["estimate"] - truth["consensus"]
    print(f"{name}: RMSE {(error**2).mean() ** 0.5:.2f}")
robust_fit.plot("raters").savefig("raters.png", dpi=90)

# %%
# ## Run it elsewhere
#
# `raterstan code CCT-Basic+ ratings.csv --out for-stan` writes the program, its data and initial
# values as files that CmdStan, CmdStanR and RStan read. In Python, the data are a dictionary.
print(*model.stan_data(data))
