"""A quick refusal for work that plainly cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy import psutil

from foretaste.errors import ForetasteError

ALWAYS_FITS = 256 << 20


def check_memory(needed: float, what: str) -> None:
    if needed > ALWAYS_FITS and needed > memory_limit():
        raise ForetasteError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and this process may use "
            f"{memory_limit() / 2**30:,.1f} GiB. Ask for less, or use a larger machine."
        )


@cache
def memory_limit(root: Path = Path("/")) -> int:
    """The bytes that this process may use: the machine's, or less in a control group."""
    limit = psutil.virtual_memory().total
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # absent, or "max"
            limit = min(limit, int(file.read_text()))
    return limit


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of the process's own group and all above it. A container sees its own at the top."""
    groups = root / "sys/fs/cgroup"
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            for group in own, *own.parents:
                if not controllers:  # version 2
                    yield groups / group / "memory.max"
                elif "memory" in controllers.split(","):
                    yield groups / "memory" / group / "memory.limit_in_bytes"
