"""Columns as the plain arrays that a model file holds, and back again with checks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.errors import ForetasteError

Arrays = dict[str, NDArray[Any]]
State = tuple[dict[str, Any], Arrays]  # JSON values, and arrays


def packed(name: str, column: pl.Series) -> tuple[str, Arrays]:
    """A column's kind, and its arrays under names that start with `name`."""
    if isinstance(column.dtype, pl.Array):
        return "vector", {name: vectors_of(column)}
    if column.dtype == pl.List:
        sizes = column.list.len().cast(pl.Int32).fill_null(-1).to_numpy()
        return "list", packed(name, flattened(column))[1] | {f"{name}.sizes": sizes}
    if column.dtype == pl.String:
        words = column.drop_nulls().unique().sort().to_list()
        codes = column.rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
        text = json.dumps(words, ensure_ascii=False, separators=(",", ":")).encode()
        return "text", {name: codes, f"{name}.words": np.frombuffer(text, np.uint8)}
    return ("integer" if column.dtype.is_integer() else "number"), {name: column.to_numpy()}


def unpacked(name: str, kind: str, arrays: Arrays) -> pl.Series:
    if kind == "vector":
        return vector_column(array(arrays, name, np.float32, 2))
    if kind == "list":
        sizes, values = array(arrays, f"{name}.sizes", np.int32), unpacked(name, "text", arrays)
        filled = np.flatnonzero(sizes > 0)
        expect(sizes[filled].sum() == len(values) and not values.has_nulls())
        parts = pl.DataFrame({"row": filled.repeat(sizes[filled]), "value": values})
        lists = parts.group_by("row", maintain_order=True).agg("value")["value"]
        places = np.where(sizes > 0, 1 + np.cumsum(sizes > 0), sizes == 0)
        return pl.concat([pl.Series([None, []], dtype=lists.dtype), lists]).gather(places)
    if kind == "text":
        words = json.loads(array(arrays, f"{name}.words", np.uint8).tobytes())
        codes = array(arrays, name, np.int32)
        expect(type(words) is list and set(map(type, words)) <= {str})
        expect(((codes >= -1) & (codes < len(words))).all())
        return pl.Series([*words, None], dtype=pl.String).gather(codes % (len(words) + 1))
    dtype = {"integer": np.int64, "number": np.float64}[kind]
    return pl.Series(array(arrays, name, dtype), nan_to_null=True)


def array(arrays: Arrays, name: str, dtype: type, ndim: int = 1) -> NDArray[Any]:
    found = arrays[name]
    expect(found.dtype == dtype and found.ndim == ndim and 0 not in found.shape[1:])
    expect(not np.isinf(found).any())
    return found


def expect(condition: Any) -> None:
    if not condition:
        raise ValueError


@contextmanager
def restoring(what: str) -> Iterator[None]:
    try:
        yield
    except LookupError, TypeError, ValueError, RecursionError, pl.exceptions.PolarsError:
        raise ForetasteError(f"{what} is damaged") from None


def flattened(lists: pl.Series) -> pl.Series:
    """The elements of all lists, end to end."""
    return lists.filter(lists.list.len() > 0).explode()


def vectors_of(column: pl.Series) -> NDArray[np.float32]:
    """An embedding column as a matrix, with NaN in the rows that have none."""
    assert isinstance(column.dtype, pl.Array)
    matrix = np.full((len(column), column.dtype.size), np.nan, np.float32)
    if column.null_count() < len(column):
        matrix[column.is_not_null().to_numpy()] = column.drop_nulls().to_numpy()
    return matrix


def vector_column(matrix: NDArray[np.float32]) -> pl.Series:
    """The rows of a matrix as embeddings. One that is not finite throughout counts as none."""
    known = pl.Series(np.asarray(np.isfinite(matrix).all(axis=1)))
    column = pl.Series(matrix, dtype=pl.Array(pl.Float32, matrix.shape[1]))
    return pl.select(pl.when(known).then(column)).to_series()
