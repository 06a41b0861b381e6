"""Pairs put in order of user and then item, by one sort of 64-bit keys."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretaste.data.blocks import BLOCK, each_block, from_blocks, gather
from foretaste.kernels.threads import run_all, thread_count


class Order(NamedTuple):
    indptr: NDArray[np.int64]  # each user's first entry
    indices: NDArray[np.uint32]  # each entry's item
    positions: NDArray[np.uint32] | None  # each entry's input row; None if nothing moved
    repeats: NDArray[np.int64]  # the entries with the same pair as the next


def pair_keys(user_rows: NDArray[Any], item_rows: NDArray[Any], n_items: int) -> NDArray[np.uint64]:
    def pack(block: slice) -> NDArray[np.int64]:
        return user_rows[block].astype(np.int64) << _bits(n_items) | item_rows[block]

    return from_blocks(len(user_rows), np.int64, pack).view(np.uint64)


def sort_pairs(keys: NDArray[np.uint64], n_users: int, n_items: int) -> Order:
    """Sort `pair_keys`, which are used up. Equal pairs stay in input order."""
    n, item_bits = len(keys), _bits(n_items)
    positions = None
    if not _is_sorted(keys):
        if _bits(n_users) + item_bits + _bits(n) <= 64:
            positions = _sort_in_place(keys)
        else:
            positions = np.argsort(keys, kind="stable").astype(np.uint32)
            keys = gather(keys, positions)
    indptr = np.searchsorted(keys, np.arange(n_users + 1, dtype=np.uint64) << item_bits)
    indices = from_blocks(n, np.uint32, lambda block: keys[block] & (1 << item_bits) - 1)
    repeats = each_block(
        n - 1, lambda block: block.start + np.flatnonzero(keys[block] == keys[1:][block])
    )
    return Order(indptr, indices, positions, np.concatenate([np.empty(0, np.int64), *repeats]))


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Ratings as float32 where that is exact, and as float64 otherwise."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32, copy=False)
    exact = all(each_block(len(values), lambda block: (narrow[block] == values[block]).all()))
    return narrow if exact else values.astype(np.float64, copy=False)


def _bits(n: int) -> int:
    return max(n - 1, 0).bit_length()


def _is_sorted(keys: NDArray[np.uint64]) -> bool:
    blocks = (keys[first : first + BLOCK + 1] for first in range(0, len(keys), BLOCK))
    return all((block[:-1] <= block[1:]).all() for block in blocks)


def _sort_in_place(keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """Each key carries its position in its low bits, since `sort` is far faster than `argsort`."""
    n, bits = len(keys), _bits(len(keys))

    def tag(block: slice) -> None:
        keys[block] <<= bits
        keys[block] |= np.arange(block.start, block.stop, dtype=np.uint64)

    def untag(block: slice) -> NDArray[Any]:
        positions = keys[block] & (1 << bits) - 1
        keys[block] >>= bits
        return positions

    def halve(part: NDArray[np.uint64]) -> list[NDArray[np.uint64]]:
        part.partition(len(part) // 2)
        return np.split(part, [len(part) // 2])

    each_block(n, tag)
    parts = [keys]
    while len(parts) < thread_count() and len(parts[0]) > 4 * BLOCK:
        parts = [half for halves in run_all(halve, zip(parts)) for half in halves]
    run_all(np.ndarray.sort, zip(parts))
    return from_blocks(n, np.uint32, untag)
