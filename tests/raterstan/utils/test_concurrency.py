import threading
from itertools import count, islice

import numpy as np
import pytest

import raterstan as rs
from raterstan.utils import concurrency


@pytest.fixture
def always_threaded(monkeypatch):
    monkeypatch.setattr(concurrency, "MIN_TASK_DURATION", 0)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(concurrency, "get_core_count", lambda: 3)


@pytest.mark.parametrize("size", [0, 1, 4, 5, 50])
def test_results_keep_the_input_order(always_threaded, size):
    assert list(concurrency.map_adaptively(str, range(size))) == list(map(str, range(size)))


def test_threads_are_used_with_a_bounded_buffer(always_threaded):
    items = count()
    thread_ids = set(islice(concurrency.map_adaptively(lambda _: threading.get_ident(), items), 20))
    assert len(thread_ids) > 1
    assert next(items) < 30


def test_omp_num_threads_limits_the_thread_count(always_threaded, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    thread_ids = set(concurrency.map_adaptively(lambda _: threading.get_ident(), range(20)))
    assert thread_ids == {threading.get_ident()}


def test_exception_in_a_thread_propagates(always_threaded):
    with pytest.raises(ZeroDivisionError):
        list(concurrency.map_adaptively(lambda x: 1 / (x - 10), range(20)))


@pytest.mark.filterwarnings("ignore::raterstan.ConvergenceWarning")
def test_fit_statistics_do_not_depend_on_the_thread_count(always_threaded, monkeypatch):
    def compute_results():
        fit = model.fit(simulation.data, seed=1, progress=False, **options)
        return [fit.dic().value, fit.loo().value, fit.ppp().replicated, fit.draws("mastery")]

    model = rs.model("facets-DINA")
    simulation = model.simulate(seed=1, persons=40, raters=4)
    options = simulation.options | {"warmup": 100, "draws": 100, "max_draws": 100}
    threaded_results = compute_results()
    monkeypatch.setattr(concurrency, "MAX_THREAD_COUNT", 1)
    np.testing.assert_equal(compute_results(), threaded_results)
