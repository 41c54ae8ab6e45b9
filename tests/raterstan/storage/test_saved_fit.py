import json
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest

import raterstan as rs
from factories import fit_small_dataset, get_estimates, simulate_ratings
from raterstan.reporting.overview import describe_model_fit
from raterstan.storage import saved_fit

FIXTURE_DIRECTORY = Path(__file__).parent / "saved_fits"


@pytest.fixture
def disable_cmdstan(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))


def save_and_load(fit, directory):
    fit.save(directory / "fit.nc")
    return rs.load(directory / "fit.nc")


def test_loaded_fit_has_the_same_results_without_cmdstan(each_fit, tmp_path, disable_cmdstan):
    disable_cmdstan()
    loaded = save_and_load(each_fit, tmp_path)
    assert (loaded.model, loaded.seed, str(loaded)) == (each_fit.model, 1, str(each_fit))
    assert (loaded.tables(), loaded.plots()) == (each_fit.tables(), each_fit.plots())
    for name in each_fit.tables():
        pd.testing.assert_frame_equal(
            loaded.table(name), each_fit.table(name), check_index_type=False
        )
    assert describe_model_fit(loaded.state) == describe_model_fit(each_fit.state)
    assert loaded.methods_paragraph() == each_fit.methods_paragraph()
    assert len(rs.compare({"a": loaded, "b": each_fit})) == 2
    assert "email" not in loaded.state.inputs["data"]


def test_arviz_opens_a_saved_fit(tmp_path):
    for case in ["cct-ml", "rim"]:
        fit_small_dataset(case).save(tmp_path / f"{case}.nc")
        tree = arviz.from_netcdf(tmp_path / f"{case}.nc")
    utility = tree.posterior["utility"].sel(statement="s2").to_numpy()
    np.testing.assert_array_equal(utility, fit_small_dataset("rim").draws("utility")[..., 1])


def test_options_and_labels_of_every_type_round_trip(tmp_path):
    model = rs.MFRM(scale="partial_credit", facets=["a/b"])
    data = simulate_ratings(model).rename(columns={"rater": "Judge"})
    data["person"] = data["person"].str[1:].astype("Int64")
    data["a/b"] = pd.to_datetime(data["a/b"].str[-1].astype(int), unit="D")
    data.index = pd.MultiIndex.from_arrays([data["item"], range(len(data))], names=[None, "n"])
    options = {
        "columns": {"rater": "judge"},
        "missing": {np.int64(9)},
        "scores": {f"i{n}": (0, 3) for n in range(1, 4)},
        "anchors": {"rater": pd.Series({"r1": 0.5}), "threshold": {("i1", 1): -1.0}},
    }
    fit = model.fit(data, **options)
    data["score"] = 0  # the fit has its own copy
    loaded = save_and_load(fit, tmp_path)
    for name in ["persons", "raters", "categories"]:
        pd.testing.assert_frame_equal(loaded.table(name), fit.table(name))


@pytest.mark.parametrize("file", sorted(FIXTURE_DIRECTORY.glob("*.nc")), ids=lambda file: file.stem)
def test_fit_saved_by_an_earlier_release_loads_completely(file, tmp_path, disable_cmdstan):
    disable_cmdstan()
    fit, expected = (
        rs.load(file),
        json.loads((FIXTURE_DIRECTORY / "estimates.json").read_text())[file.stem],
    )
    actual = get_estimates(fit)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name][: len(values)], values, rtol=1e-6, atol=1e-9)
    fit.report(tmp_path / "report.html")
    suffix = file.stem.rpartition("-")[2]
    assert fit.method == (suffix if suffix in fit.model.methods else "mcmc")
    assert fit.state.is_edited == (suffix == "edited")
    if suffix == "groups":  # it has one trait, so no scores
        assert "functioning" in fit.tables()
    else:
        assert len(fit.score(fit.state.inputs["data"]))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: content[:3000] + bytes([content[3000] ^ 1]) + content[3001:], "damaged"),
        (lambda content: b"", "not a saved fit"),
        (lambda content: b"person,rater\n", "not a saved fit"),
    ],
)
def test_damaged_file_is_rejected(damage, cause, tmp_path):
    fit_small_dataset("cct-ml").save(file := tmp_path / "fit.nc")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(rs.DataError, match=cause):
        rs.load(file)


def test_newer_format_is_rejected(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved_fit, "FORMAT_VERSION", saved_fit.FORMAT_VERSION + 1)
        fit_small_dataset("cct-ml").save(tmp_path / "fit.nc")
    with pytest.raises(rs.DataError, match="newer raterstan"):
        rs.load(tmp_path / "fit.nc")


def test_interrupted_save_preserves_the_existing_file(tmp_path, monkeypatch):
    fit_small_dataset("cct-ml").save(file := tmp_path / "fit.nc")
    before = file.read_bytes()

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_small_dataset("mfrm-jml").save(file)
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_unread_columns_and_index_are_not_saved(tmp_path):
    anchors = pd.DataFrame({"facet": "rater", "element": ["r1"], "measure": 0, "email": "secret"})
    data = simulate_ratings()
    fit = rs.MFRM().fit(data.set_index("secret " + data["person"]), anchors=anchors)
    inputs = save_and_load(fit, tmp_path).state.inputs
    assert "secret" not in inputs["data"].to_csv() + inputs["anchors"].to_csv()


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_facet_may_share_its_name_with_an_axis(tmp_path):
    model = rs.CDM("dina", facets=["attribute"])
    simulation = model.simulate(persons=20, raters=2, levels=2, seed=1)
    fit = model.fit(simulation.data, draws=50, max_draws=50, progress=False, **simulation.options)
    fit.save(tmp_path / "fit.nc")
    loaded = rs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.estimates("attribute"), fit.estimates("attribute"))
