import threading
import time

import psutil
import pytest

from raterstan.backend.processes import run_commands, run_sequences
from raterstan.utils.errors import StanError


def test_sequence_can_read_the_output_of_its_previous_command(tmp_path):
    def generate_commands(name):
        count = 0
        while count < 3:
            yield ["sh", "-c", f"echo {count + 1} > {name}"]
            count = int((tmp_path / name).read_text())

    run_sequences([generate_commands(name) for name in "abc"], cwd=tmp_path, core_count=2)
    assert [(tmp_path / name).read_text() for name in "abc"] == ["3\n"] * 3


def test_failure_ends_its_sequence(tmp_path):
    with pytest.raises(StanError, match="false failed with status 1"):
        run_sequences([iter([["false"], ["touch", "later"]])], cwd=tmp_path, core_count=2)
    assert not (tmp_path / "later").exists()


def test_only_the_ignored_error_is_ignored(tmp_path):
    command = ["sh", "-c", "echo expected error; exit 1"]
    run_commands([command], tmp_path, 1, ignored_error=b"expected error")
    with pytest.raises(StanError, match="expected error"):
        run_commands([command], tmp_path, 1, ignored_error=b"another error")


def test_failure_kills_the_descendants_of_other_commands(tmp_path):
    parent = ["sh", "-c", "sh -c 'sleep 60 & echo $! > pid; wait'; true"]
    failure = ["sh", "-c", "until [ -s pid ]; do sleep 0.01; done; exit 3"]
    start_time = time.monotonic()
    with pytest.raises(StanError, match="status 3"):
        run_sequences([iter([parent]), iter([failure])], cwd=tmp_path, core_count=2)
    # The descendant holds the pipe open, so the call returns early only if it has exited.
    assert time.monotonic() - start_time < 30


def test_interrupt_while_a_reader_starts_kills_its_command(tmp_path, monkeypatch):
    start_thread = threading.Thread.start

    def start_and_interrupt(thread):
        start_thread(thread)
        raise KeyboardInterrupt

    expected = psutil.Process().children()
    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_commands([["sleep", "10"]], tmp_path, 1)
    assert psutil.Process().children() == expected


def test_output_larger_than_the_pipe_buffer_is_read_completely(tmp_path):
    chunks = []
    sequences = [iter([["head", "-c", "300000", "/dev/zero"]]) for _ in range(3)]
    run_sequences(sequences, cwd=tmp_path, core_count=2, on_output=chunks.append)
    assert sum(map(len, chunks)) == 900_000


@pytest.mark.parametrize(
    "script",
    [
        "echo Iteration: 1; echo basic_ios::clear: iostream error; exit 1",
        "echo Iteration: 1; ulimit -f 1; exec head -c 9000 /dev/zero > draws.csv",
    ],
)
def test_failed_write_is_reported_in_one_line(script, tmp_path):
    with pytest.raises(StanError, match=r"\Ash could not write a file.*\Z"):
        run_sequences([iter([["sh", "-c", script]])], cwd=tmp_path, core_count=1)
