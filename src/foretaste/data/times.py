"""Times in any usual form, as Unix seconds."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def to_seconds(times: Any) -> NDArray[np.int64]:
    """One time or many as a one-dimensional array of Unix seconds."""
    if not isinstance(times, pl.Series):
        array = np.atleast_1d(np.asarray(times))
        if array.dtype.kind == "M":
            return array.astype("datetime64[s]").astype(np.int64)
        if array.dtype.kind in "iuf":
            return np.where(np.abs(array) > 1e11, array // 1000, array).astype(np.int64)
        times = pl.Series(array.tolist())
    if times.dtype == pl.String:
        times = times.str.to_datetime(time_zone="UTC")
    return (
        times.dt.epoch("s").to_numpy()
        if times.dtype.is_temporal()
        else to_seconds(times.to_numpy())
    )
