# %%
# # Building and scoring a forced-choice inventory
#
# A careers service asks clients to choose between pairs of statements about four interests. It
# wants to tell each client their strongest interest, but only where the answers support that. The
# model is the Rasch ipsative model of Wang, Qiu, Chen, Ro and Jin (2017).
#
# ## Design the form
#
# Statements share a scale only if a chain of pairs links them. A cyclic design does that with
# the fewest pairs that use each statement equally often.
import numpy as np

import raterstan as rs

plan = {"persons": 300, "traits": 4, "statements_per_trait": 8, "linking": "minimum"}
values = {"covariance": np.diag([1.0, 1.3, 1.6, 1.9])}
simulation = rs.RIM().simulate(seed=1, values=values, **plan)
key = simulation.options["statements"]
form = rs.RIM.design(key, "minimum")
print(len(form), "pairs;", "scales:", rs.RIM.linking(form, key)["scale"].nunique())

# %%
# ## Calibrate it
#
# The answers are simulated. We calibrate on all but the last client, and score that one later.
simulation.data.to_csv("pairs.csv", index=False)
pairs = rs.read("pairs.csv")
is_new_client = pairs["person"] == "p300"
fit = rs.RIM().fit(pairs[~is_new_client], statements=key, seed=1, progress=False)
print(pairs.head(3), fit, fit.table("traits").drop(columns="note").round(2), sep="\n\n")

# %%
# Each profile sums to 0. It orders one person's interests, and does not say that one person is more
# interested than another. Some profiles are more differentiated than others.
fit.plot("profiles").savefig("profiles.png", dpi=90)

# %%
# ## Decide
#
# Report a strongest interest only if it exceeds each of the others with probability above 0.9.
max_probability = fit.table("exceeds").min(axis=1).groupby("person").max()
print(f"{(max_probability > 0.9).mean():.0%} of the clients have a clear strongest interest.")

# %%
# A new client is scored from the saved calibration, with no new fit.
fit.save("interests.nc")
print(rs.load("interests.nc").score(pairs[is_new_client]).round(2))
