import os
import sys
from pathlib import PureWindowsPath

import pytest

from raterstan.backend import cache
from raterstan.utils.errors import StanError


@pytest.fixture(autouse=True)
def home_with_space(tmp_path, monkeypatch):
    for name in ["RATERSTAN_CACHE", "XDG_CACHE_HOME"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    monkeypatch.setattr(cache, "FALLBACK_CACHE_PARENT", tmp_path)


def test_home_with_a_space_falls_back_to_a_private_directory(tmp_path):
    directory = cache.get_cache_directory()
    assert directory == tmp_path / f"raterstan-{os.getuid()}"
    assert directory.stat().st_mode & 0o777 == 0o700


def test_default_cache_of_another_user_is_rejected(monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    with pytest.raises(StanError, match="belongs to another user"):
        cache.get_cache_directory()


def test_explicit_cache_with_a_space_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("RATERSTAN_CACHE", str(tmp_path / "my cache"))
    with pytest.raises(StanError, match="without spaces"):
        cache.get_cache_directory()


@pytest.mark.parametrize(
    ("user_name", "expected"), [("kim", True), ("Kim Lee", False), ("Müller", False)]
)
def test_windows_path_must_be_ascii_without_spaces(user_name, expected, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert cache.is_valid_make_path(PureWindowsPath(rf"C:\Users\{user_name}\AppData")) is expected


def test_default_cache_on_windows_needs_no_user_id(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delattr(os, "getuid")
    monkeypatch.setattr(cache, "user_cache_path", lambda name, **options: tmp_path / name)
    assert cache.get_cache_directory() == tmp_path / "raterstan"
    monkeypatch.setattr(cache, "user_cache_path", lambda name, **options: tmp_path / "Kim Lee")
    with pytest.raises(StanError, match="Set RATERSTAN_CACHE"):
        cache.get_cache_directory()
