from cmdstanpy import CmdStanModel

from factories import ROOT
from raterstan.backend.compiler import compile_program
from stanmodels import VARIANTS


def test_models_lists_every_variant(run):
    assert [line.split()[0] for line in run("models")[1].splitlines()] == list(VARIANTS)


def test_code_prints_the_committed_program(run):
    assert run("code", "2P-FCRM-L") == (0, (ROOT / "stan" / "fcrm_2p_l.stan").read_text())


def test_exported_program_data_and_initial_values_run_in_cmdstanpy(
    run, cmdstan_toolchain, tmp_path
):
    assert run("simulate", "RIM", "--set=persons=30", "--seed=1", "--out=in")[0] == 0
    assert run("code", "RIM", "in/data.csv", "--statements=in/statements.csv", "--out=s")[0] == 0
    executable = compile_program(
        (tmp_path / "s" / "model.stan").read_text(), "RIM", cmdstan_toolchain
    )
    options = {"chains": 1, "iter_warmup": 100, "iter_sampling": 10, "show_progress": False}
    draws = CmdStanModel(exe_file=executable).sample("s/data.json", inits="s/inits.json", **options)
    assert draws.stan_variable("trait").shape == (10, 30, 3)


def test_doctor_lists_a_compiled_model(run, cmdstan_toolchain):
    status, output = run("doctor", "--compile", "2P-FCRM-L")
    assert status == 0
    assert any("Compiled" in line and "2P-FCRM-L" in line for line in output.splitlines())


def test_doctor_reports_a_missing_or_invalid_cmdstan(run, tmp_path, monkeypatch):
    monkeypatch.setenv("RATERSTAN_CACHE", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    assert "CmdStan is not installed" in run("doctor")[1]
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    status, output = run("doctor")
    assert status == 1 and "is not a CmdStan directory" in output
