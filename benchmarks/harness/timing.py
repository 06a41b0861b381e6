"""The one way in which work is timed."""

import os
import subprocess
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

LONG_SECONDS, VERY_LONG_SECONDS = 5, 30
FEWEST_RUNS, MOST_RUNS = 3, 20
ENOUGH_SECONDS = 2


def threads() -> int:
    """How many threads this process was given."""
    return int(os.environ["OMP_NUM_THREADS"])


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = perf_counter()
    result = work(*arguments)
    return perf_counter() - start, result


def best_of(
    work: Callable[..., Any], prepare: Callable[[], Any] | None = None, *, warm_up: bool = False
) -> tuple[float, Any]:
    """The shortest of several runs, or a single long one, with the last run's result.

    `prepare` makes a fresh argument for each run, off the clock, so that none inherits a cache.
    `warm_up` discards a first run, for work that may have to compile, unless that is very long.
    """

    def run() -> tuple[float, Any]:
        return timed(work, prepare()) if prepare else timed(work)

    if warm_up and (first := run())[0] > VERY_LONG_SECONDS:
        return first
    first = None
    times: list[float] = []
    while True:
        seconds, result = run()
        times.append(seconds)
        enough = len(times) >= FEWEST_RUNS and sum(times) > ENOUGH_SECONDS
        if enough or min(times) > LONG_SECONDS or len(times) == MOST_RUNS:
            return min(times), result
        del result  # or peak memory would count two models


def per_call(work: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> float:
    """The mean seconds of one call, in the best of several passes over the arguments."""

    def one_pass() -> None:
        for arguments in calls:
            work(*arguments)

    return best_of(one_pass, warm_up=True)[0] / len(calls)


def best_of_command(*command: Any) -> tuple[float, str]:
    """The seconds that a whole process takes once its bytecode is cached, and what it prints."""
    return best_of(lambda: subprocess.check_output(command, text=True), warm_up=True)
