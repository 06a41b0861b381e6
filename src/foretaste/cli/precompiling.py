"""Compiling in another process, since Numba compiles one function at a time in each."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def precompiling(task: Callable[[], object] | None) -> Iterator[None]:
    """Run a module-level function in its own process, for the kernels that it caches.

    The block waits for it at its end. If it fails, whoever needs its kernels compiles them.
    """
    if task is None:
        yield
        return
    script = f"from {task.__module__} import {task.__name__} as task; task()"
    command, quiet = (sys.executable, "-P", "-c", script), subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
            process.wait()
        finally:
            process.kill()
