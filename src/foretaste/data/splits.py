"""Ways to hold entries out. Each marks the test entries in the order of `by_user`.

That order is by user and item, so the order of the input cannot change a split.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretaste.checks import check_choice, check_seed, check_share, check_whole
from foretaste.data.times import instant
from foretaste.errors import ForetasteError, Setting
from foretaste.kernels.csr import CSR

KINDS = ("random", "user", "last", "time")

Mask = NDArray[np.bool_]

_WHY_EMPTY = {
    "random": "It takes two {0}s or more.",
    "user": "Users have too few {0}s each: raise test_size, or use the 'random' split.",
    "last": "Every user has one {0}, which stays in training. Use the 'random' split.",
    "time": "The {0}s all fall on one side of the cut.",
}


class Plan(NamedTuple):
    """The checked settings of one split."""

    kind: str
    test_size: float
    seed: int
    n: int
    at: int | None

    @classmethod
    def of(cls, kind: str, test_size: float, seed: int, n: int | None, at: Any) -> Plan:
        check_choice("split", kind, KINDS)
        check_share("test_size", test_size)
        check_seed(seed)
        for name, value, owner in (("n", n, "last"), ("at", at, "time")):
            if value is not None and kind != owner:
                raise ForetasteError(f"{name} belongs to the {owner!r} split, not to {kind!r}.")
        check_whole("n", n := 1 if n is None else n, 1, 2**31)
        return cls(kind, test_size, seed, n, None if at is None else instant(at))

    def held_out(
        self, rows: CSR, times: NDArray[np.int64] | None, order: NDArray[Any] | None, noun: str
    ) -> Mask:
        """The test entries. Neither part is empty."""
        random = np.random.default_rng(self.seed)
        clocks = [clock for clock in (order, times) if clock is not None]
        if self.kind in ("random", "user"):
            indptr, pairs = _distinct_pairs(rows)
            test = self._at_random(indptr, random)[pairs]
        elif self.kind == "last" and clocks:
            test = _last_of_each_user(rows.indptr, self.n, random, clocks)
        elif times is not None:
            test = times >= (_cut(times, self._size(len(times))) if self.at is None else self.at)
        else:
            raise ForetasteError(
                f"The {self.kind!r} split needs the {noun}s' times, and these have none. "
                "Name their column with ",
                Setting("time"),
                *(" or ", Setting("order")) * (self.kind == "last"),
                ", or use the 'random' or 'user' split.",
            )
        if test.all() or not test.any():
            raise ForetasteError(
                f"The {self.kind!r} split of these {len(test):,} {noun}s leaves nothing to "
                f"{'train' if test.all() else 'test'} on. {_WHY_EMPTY[self.kind].format(noun)}"
            )
        return test

    def _size(self, n: int) -> int:
        return max(1, min(round(n * self.test_size), n - 1))

    def _at_random(self, indptr: NDArray[np.int64], random: np.random.Generator) -> Mask:
        if self.kind == "user":
            # Rounding at random keeps the overall share right when most users have few entries.
            sizes = np.round(np.diff(indptr) * self.test_size, 9) + random.random(len(indptr) - 1)
            return _last_of_each_user(indptr, sizes.astype(np.int64), random, [])
        test = np.zeros(indptr[-1], bool)
        test[: self._size(len(test))] = True
        random.shuffle(test)
        return test


def fold_numbers(rows: CSR, n: int, seed: int) -> NDArray[Any]:
    """Each entry's fold. The folds' numbers of pairs differ by one at most."""
    check_whole("folds", n, 2)
    check_seed(seed)
    indptr, pairs = _distinct_pairs(rows)
    if n > indptr[-1]:
        raise ForetasteError(f"{indptr[-1]:,} pairs are too few for {n:,} folds.")
    numbers = np.resize(np.arange(n, dtype=np.min_scalar_type(n)), indptr[-1])
    np.random.default_rng(seed).shuffle(numbers)
    return numbers[pairs]


def _distinct_pairs(rows: CSR) -> tuple[NDArray[np.int64], NDArray[np.int64] | slice]:
    """Where each user's pairs start, and each entry's pair. Repeats are held out together."""
    is_first = np.ones(len(rows.indices) + 1, bool)
    np.not_equal(rows.indices[1:], rows.indices[:-1], out=is_first[1:-1])
    is_first[rows.indptr] = True
    if is_first.all():
        return rows.indptr, slice(None)
    pairs = np.cumsum(is_first) - 1
    return pairs[rows.indptr], pairs[:-1]


def _last_of_each_user(
    indptr: NDArray[np.int64],
    sizes: NDArray[np.int64] | int,
    random: np.random.Generator,
    clocks: list[NDArray[Any]],
) -> Mask:
    """Each user's latest entries, leaving at least one. Chance orders what the clocks do not."""
    n, counts = int(indptr[-1]), np.diff(indptr)
    order = random.permutation(n)
    for key in [*clocks, np.repeat(np.arange(len(counts), dtype=np.uint32), counts)]:
        order = order[np.argsort(key[order], kind="stable")]
    test = np.empty(n, bool)
    test[order] = np.arange(n) >= np.repeat(indptr[1:] - np.minimum(sizes, counts - 1), counts)
    return test


def _cut(times: NDArray[np.int64], size: int) -> int:
    """The first test time. Entries of one instant stay together, on the side that suits `size`."""
    cut = int(np.partition(times, -size)[-size])
    later, tied = np.count_nonzero(times > cut), np.count_nonzero(times == cut)
    ties_train = later + tied == len(times) or 0 < size - later < later + tied - size
    return cut + 1 if ties_train and later else cut
