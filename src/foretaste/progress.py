"""Progress bars and notices on standard error, shown only on a terminal."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

QUIET_SECONDS = 0.4


def track[Step](steps: Sequence[Step], description: str) -> Iterator[Step]:
    """Yield the steps, with a bar once the work has run long enough to be noticed."""
    if not _on_terminal() or threading.current_thread() is not threading.main_thread():
        yield from steps
        return
    started = time.monotonic()
    bar = task = None
    with ExitStack() as stack:
        for done, step in enumerate(steps):
            if bar is None and time.monotonic() - started > QUIET_SECONDS:
                bar = Progress(console=_console(), transient=True, redirect_stdout=False)
                task = stack.enter_context(bar).add_task(escape(description), total=len(steps))
            if bar is not None and task is not None:
                bar.update(task, completed=done)
            yield step


def announce(message: str) -> None:
    """Say why there is a wait."""
    if _on_terminal():
        _console().print(message, style="dim", markup=False, highlight=False)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@cache
def _console() -> Console:
    return Console(stderr=True)
