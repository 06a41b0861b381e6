"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event
from numpy.typing import NDArray

from foretaste.progress import announce

Array = NDArray[Any]

f32 = np.float32
# An unsigned index spares Numba its check for negative positions.
unsigned = np.uint64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = _cache_folder()
    # Numba reads this setting when a function is decorated, so other code never sees ours.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        return numba.njit(nogil=True, error_model="numpy", cache=folder is not None)(function)
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, as part of its caller."""
    # Without reference counting, threads that share an array don't contend for its counter.
    # The price is that a helper cannot allocate.
    return numba.njit(
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )(function)


@cache
def _cache_folder() -> Path | None:
    """A writable folder named after all of the kernels' source.

    Numba's own key covers one file, and would keep stale code when a helper in another changes.
    """
    here = Path(__file__).parent
    key = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(here.glob("*.py")):
        key.update(source.read_bytes())
    roots = numba.config.CACHE_DIR, platformdirs.user_cache_dir("foretaste"), here / "__pycache__"
    for root in filter(None, roots):
        folder = Path(root, "kernels", key.hexdigest()[:16])
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, happening: Any) -> None:
        if not self.said and happening.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            announce("Compiling for this processor. This happens once and takes a few seconds.")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
