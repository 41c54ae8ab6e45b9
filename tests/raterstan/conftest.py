import signal

import pytest

from factories import CASES, fit_small_dataset
from raterstan.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty directory. Return its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as caught:
            main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        return caught.value.code, output.out + output.err

    return run


@pytest.fixture(params=CASES)
def each_fit(request):
    """A fit of every family and method."""
    return fit_small_dataset(request.param)
