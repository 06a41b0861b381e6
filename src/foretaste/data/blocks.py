"""Work in blocks, which stay in cache, need no large temporaries and share the CPUs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from foretaste.kernels.threads import run_all

BLOCK = 2**17


def each_block[Result](n: int, task: Callable[[slice], Result], size: int = BLOCK) -> list[Result]:
    """Call `task` on consecutive slices of `range(n)`."""
    return run_all(task, [(slice(first, min(first + size, n)),) for first in range(0, n, size)])


def from_blocks(n: int, dtype: DTypeLike, make: Callable[[slice], Any]) -> NDArray[Any]:
    """An array whose every slice holds what `make` gives for it."""
    out = np.empty(n, dtype)
    each_block(n, lambda block: out.__setitem__(block, make(block)))
    return out


def streamed(column: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of `pl.first()`. Polars shares it among threads only in a streaming query."""
    if len(column) < BLOCK // 4:
        return column.to_frame().select(expression).to_series()
    return column.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def to_array(column: pl.Series) -> NDArray[Any]:
    """A column of numbers without nulls as one array."""
    if column.n_chunks() == 1:
        return column.to_numpy()
    dtype = column[:0].to_numpy().dtype
    return from_blocks(len(column), dtype, lambda block: column[block].to_numpy())


def gather(values: NDArray[Any], entries: NDArray[Any] | None) -> NDArray[Any]:
    """`values[entries]`, where `None` stands for all. The result shares no caller's memory."""
    if entries is None:
        return values if values.flags.owndata else values.copy()
    out = np.empty(len(entries), values.dtype)
    # Only the default mode goes through a buffer.
    each_block(len(out), lambda block: values.take(entries[block], out=out[block], mode="wrap"))
    return out
