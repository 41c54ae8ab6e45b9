import pytest

import raterstan as rs

MODEL = rs.CCT(bias=None)
DATA = MODEL.simulate(raters=6, seed=1).data


def fit_edited_program(directory, replacements, **options):
    code = MODEL.stan_code()
    for old, new in replacements.items():
        assert old in code
        code = code.replace(old, new, 1)
    (directory / "edited.stan").write_text(code)
    return MODEL.fit(DATA, program=directory / "edited.stan", seed=1, progress=False, **options)


@pytest.mark.slow
def test_edit_can_add_data_and_parameters(tmp_path):
    replacements = {
        "data {": "data {\n  real extra_mean;",
        "parameters {": "parameters {\n  real extra;\n  matrix[2, 3] more;",
        "model {": "model {\n  extra ~ normal(extra_mean, 2);\n  to_vector(more) ~ std_normal();",
    }
    fit_edited_program(tmp_path, replacements, program_data={"extra_mean": 5}).save(
        tmp_path / "fit.nc"
    )
    fit = rs.load(tmp_path / "fit.nc")
    assert fit.converged
    assert fit.estimates("extra").iloc[0, :2].tolist() == pytest.approx([5, 2], abs=0.2)
    assert fit.estimates("more").index[-1] == (2, 3)
    assert "real extra;" in fit.state.posterior.edited_program
    assert fit.score(DATA).index.equals(fit.estimates("consensus").index)
    assert "was edited" in str(fit) and "a modified version" in fit.methods_paragraph()


def test_change_of_comments_is_not_an_edit(tmp_path):
    fit = fit_edited_program(tmp_path, {"// CCT-Basic": "/* Notes */ //", "model {": "model  {"})
    assert fit.method == "mcmc" and not fit.state.is_edited


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({"model {": "model { oops"}, "not valid Stan"),
        ({"data {": "data { int more;"}, "additional data: more"),
        (
            {
                "[R] competence;": "[R] d;",
                "  competence ~": "  d ~",
                "competence[rater]": "d[rater]",
            },
            "lacks competence",
        ),
    ],
)
def test_invalid_edit_is_rejected_before_compilation(replacements, message, tmp_path):
    with pytest.raises(rs.DataError, match=message):
        fit_edited_program(tmp_path, replacements)
