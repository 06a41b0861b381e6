"""Compiling in other processes, since Numba compiles one function at a time in each."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def precompiling(*tasks: Callable[[], object]) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Run each module-level function in a process of its own, for the kernels that it caches.

    One that fails costs only time: whoever needs its kernels then compiles them.
    """
    quiet = subprocess.DEVNULL
    with ExitStack() as stack:
        processes = []
        for task in tasks:
            script = f"from {task.__module__} import {task.__name__} as task; task()"
            command = sys.executable, "-P", "-c", script
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            stack.callback(stack.enter_context(process).kill)
            processes.append(process)
        yield processes
