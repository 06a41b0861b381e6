"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from foretaste.kernels.cache import KernelCache
from foretaste.progress import announce

Array = NDArray[Any]

f32 = np.float32
# An unsigned index spares Numba its check for negative positions.
unsigned = np.uint64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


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


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, happening: Any) -> None:
        if not self.said and happening.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            announce("Compiling for this processor. This happens once, for up to a minute.")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
