import subprocess

import pytest

from raterstan.backend.toolchain import find_cmdstan, get_toolchain
from raterstan.utils.errors import StanError


def get_modification_times(directory):
    return {path: path.stat().st_mtime for path in directory.rglob("*")}


def test_cmdstan_variable_selects_an_installation_that_is_not_modified(
    cmdstan_toolchain, tmp_path, monkeypatch
):
    monkeypatch.setenv("CMDSTAN", str(cmdstan_toolchain.cmdstan))
    monkeypatch.setenv("RATERSTAN_CACHE", str(tmp_path))
    expected = get_modification_times(cmdstan_toolchain.cmdstan / "src")
    assert get_toolchain() == cmdstan_toolchain
    assert get_modification_times(cmdstan_toolchain.cmdstan / "src") == expected
    assert list(tmp_path.iterdir()) == []


def test_old_cmdstan_is_rejected(tmp_path, monkeypatch):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.33.1\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(StanError, match=r"2\.33\.1 is too old"):
        get_toolchain()


def test_missing_make_is_reported_with_a_remedy(tmp_path, monkeypatch):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.39.0\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    monkeypatch.setenv("MAKE", str(tmp_path / "absent-make"))
    with pytest.raises(StanError, match=r"requires '.*absent-make'\. Install it"):
        get_toolchain()


def test_partial_installation_is_not_used_and_is_retried(tmp_path, monkeypatch, capsys):
    def install_partially(command, **options):
        (tmp_path / "cmdstan-2.39" / "bin" / "cmdstan").mkdir(parents=True)
        return subprocess.CompletedProcess(command, 1)

    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("RATERSTAN_CACHE", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", install_partially)
    for _ in range(2):
        with pytest.raises(StanError, match="could not be installed"):
            get_toolchain()
    assert capsys.readouterr().err.count("Installing CmdStan") == 2
    assert find_cmdstan() is None
