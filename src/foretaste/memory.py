"""A quick refusal for work that plainly cannot fit in memory."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from foretaste.errors import ForetasteError

ALWAYS_FITS = 256 << 20


def check_memory(needed: float, what: str) -> None:
    if needed > ALWAYS_FITS and needed > _installed():
        raise ForetasteError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and this process may use "
            f"{_installed() / 2**30:,.1f} GiB. Ask for less, or use a larger machine."
        )


@cache
def _installed() -> int:
    import psutil

    limit = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit
