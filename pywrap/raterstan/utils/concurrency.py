"""Core counts, thread limits and threaded maps."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice

from threadpoolctl import ThreadpoolController

MIN_TASK_DURATION = 5e-4  # seconds; with shorter tasks, threads mostly wait for the GIL
MAX_THREAD_COUNT = 4

_get_threadpool_controller = cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread: it is faster on small matrices, and makes sums reproducible."""
    with _get_threadpool_controller().limit(limits=1):
        yield


def get_core_count() -> int:
    return os.process_cpu_count() or 1


def get_thread_count() -> int:
    """Return the core count, limited by OMP_NUM_THREADS, which joblib and Dask set per worker."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(get_core_count(), int(limit) or 1) if limit.isdecimal() else get_core_count()


def map_adaptively[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], core_count: int = MAX_THREAD_COUNT
) -> Iterator[Result]:
    """Map in order, in threads if the first calls take at least `MIN_TASK_DURATION` on average."""
    items, thread_count = iter(items), min(core_count, get_thread_count(), MAX_THREAD_COUNT)
    yield from map(function, islice(items, 1))  # not timed, because it fills any caches
    start_time = time.perf_counter()
    yield from map(function, islice(items, 3))
    if thread_count == 1 or time.perf_counter() - start_time < 3 * MIN_TASK_DURATION:
        yield from map(function, items)
    else:
        yield from map_in_threads(function, items, thread_count)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Map in order. Buffering only `thread_count` calls bounds memory and the latency of Ctrl-C."""
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, items, buffersize=thread_count)
