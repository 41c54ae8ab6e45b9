"""Running subprocesses in parallel, and terminating them on an error or Ctrl-C."""

import re
import signal
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from raterstan.utils.errors import StanError

Command = Sequence[str | Path]
OUTPUT_TAIL_SIZE = 3000  # bytes of a failed command's output that its error includes
# How CmdStan (with libstdc++ or libc++) and the compilers report a full disk
WRITE_FAILURE = re.compile(rb"clear: .*iostream|No space left on device|Disk quota exceeded")
WAIT_TIMEOUT = 0.2  # seconds; on Windows, Ctrl-C does not interrupt a wait for a lock


class _Job:
    """The running command of a sequence."""

    def __init__(self, command: Command, cwd: Path, remaining_commands: Iterator[Command]) -> None:
        self.name, self.remaining_commands = Path(command[0]).name, remaining_commands
        self.process = subprocess.Popen(
            command,
            bufsize=0,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # the terminal's Ctrl-C then reaches only Python
        )

    def read_output(self, on_output: Callable[[bytes], object]) -> bytes:
        """Read the process's output to its end, and return the last `OUTPUT_TAIL_SIZE` bytes."""
        assert self.process.stdout is not None
        tail = b""
        with self.process.stdout as pipe:
            while output := pipe.read(65536):
                tail = (tail + output)[-OUTPUT_TAIL_SIZE:]
                on_output(output)
        return tail

    def kill(self) -> None:
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                _kill_tree(psutil.Process(self.process.pid))
        self.process.wait()


def _kill_tree(process: psutil.Process) -> None:
    with suppress(psutil.Error):  # it has exited
        process.suspend()  # so that it starts no more children
        try:
            for child in process.children():
                _kill_tree(child)
        finally:
            process.kill()


def capture_output(command: Command, cwd: Path, remedy: str, stdin_text: str = "") -> str:
    """Return a command's standard output. `remedy` ends the error if it is not installed."""
    try:
        result = subprocess.run(
            command,
            cwd=cwd,
            input=stdin_text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError as error:
        raise StanError(f"CmdStan requires '{command[0]}'. {remedy}") from error
    if result.returncode:
        raise StanError(f"'{command[0]}' failed in {cwd}:\n{result.stderr}")
    return result.stdout


def run_commands(
    commands: Iterable[Command], cwd: Path, core_count: int, ignored_error: bytes | None = None
) -> None:
    """Run independent commands, as `run_sequences` does."""
    sequences = [iter([command]) for command in commands]
    run_sequences(sequences, cwd=cwd, core_count=core_count, ignored_error=ignored_error)


def run_sequences(
    sequences: Sequence[Iterator[Command]],
    *,
    cwd: Path,
    core_count: int,
    on_output: Callable[[bytes], object] = lambda output: None,
    ignored_error: bytes | None = None,
) -> None:
    """Run `core_count` sequences at a time. A sequence is advanced when its previous command has
    finished, so a generator can read that command's output while the other sequences run.

    The first failure kills the others and raises StanError, unless its output has `ignored_error`.
    `on_output` is called from a thread per command, since Windows cannot select on pipes.
    If this process receives SIGKILL, a chain exits when it next writes to the closed pipe.
    """
    pending = deque(sequences)
    running: dict[Future[bytes], _Job] = {}
    with ThreadPoolExecutor(core_count) as readers, ExitStack() as cleanup:
        while pending or running:
            while pending and len(running) < core_count:
                sequence = pending.popleft()
                if (command := next(sequence, None)) is not None:
                    job = _Job(command, cwd, sequence)
                    cleanup.callback(job.kill)  # first, because Ctrl-C can interrupt `submit`
                    running[readers.submit(job.read_output, on_output)] = job
            for future in wait(running, WAIT_TIMEOUT, FIRST_COMPLETED).done:
                output, job = future.result(), running.pop(future)
                if job.process.wait() and not (ignored_error and ignored_error in output):
                    raise StanError(_describe_failure(job, output))
                pending.appendleft(job.remaining_commands)


def _describe_failure(job: _Job, output: bytes) -> str:
    status = job.process.returncode
    if WRITE_FAILURE.search(output) or -status == getattr(signal, "SIGXFSZ", None):
        return (
            f"{job.name} could not write a file. Check the free space in {tempfile.gettempdir()} "
            "(TMPDIR) and in the cache."
        )
    return f"{job.name} failed with status {status}:\n{output.decode(errors='replace')}"
