"""The thread pool that runs kernels over ranges of rows."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
lazy from joblib import cpu_count  # honours affinity and container limits

from foretaste.checks import check_whole

Span = tuple[int, int]

# Work is counted in rough nanoseconds. Below the first figure a thread costs more than it saves;
# above the second, Ctrl-C would have to wait.
SMALLEST_TASK = 150_000
LARGEST_TASK = 100_000_000
TASKS_PER_THREAD = 4

_cap: int | None = None
_alone = ContextVar("alone", default=False)
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


def set_threads(n: int | None) -> None:
    """Use at most `n` threads. `None` goes back to `FORETASTE_THREADS`, or else every CPU."""
    global _cap
    if n is not None:
        check_whole("threads", n, 1, 1024)
    _cap = n
    _forget_pool()


@cache
def thread_count() -> int:
    if _cap is not None:
        return _cap
    if text := os.environ.get("FORETASTE_THREADS"):
        check_whole("FORETASTE_THREADS", int(text) if text.isdecimal() else text, 1, 1024)
        return int(text)
    return cpu_count()


def run_all[Result](task: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
    """Call `task(*job)` for every job, on this thread and the pool's. Results keep their order."""
    waiting = deque(enumerate(jobs))
    if len(waiting) < 2 or thread_count() == 1 or _alone.get():
        return [task(*job) for _, job in waiting]
    results: list[Any] = [None] * len(waiting)

    def work() -> None:
        try:
            while True:
                try:
                    place, job = waiting.popleft()
                except IndexError:
                    return
                results[place] = task(*job)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    others = [_pool().submit(work) for _ in range(min(thread_count(), len(waiting)) - 1)]
    try:
        work()
    finally:
        # Cancelling what never started lets a task call run_all itself without a deadlock.
        started = [future for future in others if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


def over_spans[Result](
    kernel: Callable[..., Result], spans: list[Span], *args: Any
) -> list[Result]:
    """Call `kernel(first, last, *args)` for every span."""
    if len(spans) == 1:
        return [kernel(*spans[0], *args)]
    return run_all(lambda first, last: kernel(first, last, *args), spans)


def even_spans(n: int, work_each: float) -> list[Span]:
    """Cut `range(n)` into tasks of equal length."""
    if n * work_each < 2 * SMALLEST_TASK:
        return [(0, n)]
    tasks = min(_task_count(n * work_each), max(n, 1))
    return list(pairwise(n * task // tasks for task in range(tasks + 1)))


def fixed_spans(n: int, length: int) -> list[Span]:
    """Cut `range(n)` whatever the threads, for work whose rounding depends on the cuts."""
    if n <= length:
        return [(0, n)]
    tasks = 2 ** round(np.log2(n / length))
    return list(pairwise(n * task // tasks for task in range(tasks + 1)))


def weighted_spans(work: NDArray[Any]) -> list[Span]:
    """Cut `range(len(work))` into tasks of about equal total work."""
    done = np.cumsum(work, dtype=np.float64)
    if len(done) == 0 or (tasks := _task_count(done[-1])) == 1:
        return [(0, len(done))]
    cuts = np.searchsorted(done, np.arange(1, tasks) * done[-1] / tasks)
    return list(pairwise(sorted({0, *cuts.tolist(), len(done)})))


@contextmanager
def on_this_thread() -> Iterator[None]:
    """For work that something else has already shared among the CPUs."""
    before = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(before)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS sums in an order that depends on its threads, and they would fight ours for CPUs."""
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:  # last in, first out, even when fits overlap in several threads
            _blas_limits.pop().restore_original_limits()


def _task_count(work: float) -> int:
    if work < 2 * SMALLEST_TASK:
        return 1
    shared = min(int(work // SMALLEST_TASK), TASKS_PER_THREAD * thread_count())
    return max(shared, int(work // LARGEST_TASK))


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found)

    return ThreadpoolController()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="foretaste")


def _forget_pool() -> None:
    _pool.cache_clear()
    thread_count.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)
