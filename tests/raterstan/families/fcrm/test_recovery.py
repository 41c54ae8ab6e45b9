"""Default fits against generating values."""

import numpy as np
import pytest

import raterstan as rs
from factories import get_reference_directory, read_reference_truth


def compute_errors(fit, truth):
    """Return each parameter's errors and posterior SDs, after reflecting traits to the truth."""
    item_trait = fit.table("items")["trait"]
    location = fit.estimates("location")["estimate"]
    sign = np.sign((location * truth["location"]).groupby(item_trait).sum())
    tables = {}
    for name, true_values in truth.items():
        table = fit.estimates(name, mixing=False)
        factor = {
            "location": lambda rows: sign[item_trait[rows]].to_numpy(),
            "trait": lambda rows: sign[rows.get_level_values("trait")].to_numpy(),
            "task_difficulty": lambda rows: sign.iloc[0],
        }.get(name, lambda rows: 1)(table.index)
        tables[name] = table.assign(
            error=table["estimate"] * factor - true_values.loc[table.index].array
        )
    return tables


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    "dataset, name, paper_rmse",
    [
        ("rankings_fcrm_sim", "2P-FCRM-L", 0.299),  # the largest trait RMSE in the paper's Table 4
        ("rankings_fcrm_tasks_random_sim", "2P-MF-FCRM-RL", 0.453),
    ],
)
def test_independently_simulated_sets_are_recovered(dataset, name, paper_rmse):
    fit = rs.model(name).fit(
        rs.read(get_reference_directory(dataset) / "rankings.csv"), seed=1, progress=False
    )
    assert fit.converged
    tables = compute_errors(fit, read_reference_truth(dataset))
    persons = tables.pop("trait")
    assert np.sqrt((persons["error"] ** 2).mean()) < paper_rmse
    assert 0.92 < (persons["error"].abs() < 1.96 * persons["sd"]).mean() < 0.98
    for parameter, table in tables.items():
        assert (table["error"].abs() < 4 * table["sd"]).all(), parameter
        assert table["sd"].mean() < 0.15, parameter
    assert 0.05 < fit.ppp().value < 0.95


@pytest.mark.slow
@pytest.mark.extended
def test_unbalanced_design_with_free_trait_variances_is_recovered():
    model = rs.model("1P-MF-FCRM-L")
    data, truth = model.simulate(
        persons=150,
        raters=4,
        raters_per_person=2,
        tasks=2,
        traits=4,
        blocks=8,
        block_size=[2, 4, 3, 5],
        statements_per_trait=5,
        ranks="most_least",
        keyed=True,
        values={"trait_sd": [0.8, 1.0, 1.2, 1.4]},
        seed=1,
    )
    fit = model.fit(
        data.drop(index=data.index[data["person"].eq("p001") & data["block"].eq("b2")]),
        seed=1,
        progress=False,
    )
    assert fit.converged
    for name in model.priors:
        table = fit.estimates(name)
        assert ((table["estimate"] - truth[name]).abs() <= 4 * table["sd"] + 1e-9).all(), name
    assert fit.ppp().value > 0.05


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
@pytest.mark.parametrize("generating_name", ["2P-FCRM-L", "2P-FCRM-RL"])
def test_dic_prefers_generating_model_among_six(generating_name):
    data = rs.model(generating_name).simulate(persons=200, blocks=6, seed=1).data
    names = [f"{prefix}-FCRM{suffix}" for prefix in ["1P", "2P"] for suffix in ["", "-L", "-RL"]]
    # From 400 draws, pV's Monte Carlo error is about as large as these two models' difference.
    draw_counts = {"2P-FCRM": 1600, "2P-FCRM-L": 1600} if generating_name == "2P-FCRM-L" else {}
    fits = []
    for name in names:
        count = draw_counts.get(name, 400)
        fits.append(rs.model(name).fit(data, seed=1, draws=count, max_draws=count, progress=False))
    table = rs.compare(fits)
    assert table["dic_pv"].idxmin() == generating_name
    dic_difference = table["dic"].drop(generating_name) - table["dic"][generating_name]
    margin = 3 * np.hypot(
        table["dic_mcse"].drop(generating_name), table["dic_mcse"][generating_name]
    )
    # With its SDs near 0, random leniency reduces to fixed leniency, so their DICs tie.
    is_equivalent = dic_difference.index == "2P-FCRM-RL"
    assert (dic_difference > np.where(is_equivalent, -margin, margin)).all()
