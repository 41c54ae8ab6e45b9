"""Measuring time and memory, for all the benchmarks."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from typing import NamedTuple

import psutil


def get_cpu_seconds():
    """Return the CPU time of this process and its terminated children."""
    return sum(sum(getrusage(scope)[:2]) for scope in [RUSAGE_SELF, RUSAGE_CHILDREN])


def time_call(function, *arguments, **options):
    """Return the function's result and its elapsed seconds."""
    start_time = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start_time


@contextmanager
def pin_to_one_core():
    """Threads that busy-wait for each other would inflate the CPU time."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


class StageTimer:
    """Elapsed and CPU seconds by stage, excluding those of nested stages."""

    def __init__(self):
        self.wall_seconds, self.cpu_seconds, self._stack = Counter(), Counter(), []

    @contextmanager
    def measure_stage(self, name):
        """Use it as a context manager or a decorator."""
        wall_start, cpu_start = time.perf_counter(), get_cpu_seconds()
        self._stack.append(name)
        yield
        self._stack.pop()
        durations = time.perf_counter() - wall_start, get_cpu_seconds() - cpu_start
        for totals, seconds in zip([self.wall_seconds, self.cpu_seconds], durations, strict=True):
            totals[name] += seconds
            if self._stack:
                totals[self._stack[-1]] -= seconds


class ProcessResult(NamedTuple):
    stdout: str
    seconds: float
    peak_mb: float  # including its children


def run_python(*arguments, **options):
    """Run and measure a new Python process."""
    start_time, peak_mb = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=stdout, stderr=stderr, **options)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.2)
                break
            with suppress(psutil.Error, OSError, TypeError):  # it may have exited meanwhile
                peak_mb = max(peak_mb, _measure_megabytes(process))
        seconds = time.perf_counter() - start_time
        stdout.seek(0), stderr.seek(0)
        if status not in {0, 3}:  # 3 means not converged
            raise subprocess.SubprocessError(stderr.read()[-2000:])
        return ProcessResult(stdout.read(), seconds, peak_mb)


def _measure_megabytes(process):
    """Add the process's peak RSS to its children's current RSS. getrusage would include the peak
    of its parent."""
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    child_bytes = sum(child.memory_info().rss for child in process.children(recursive=True))
    return peak_kb / 2**10 + child_bytes / 2**20
