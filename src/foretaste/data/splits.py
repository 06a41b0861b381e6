"""Ways to hold ratings out. Each marks the test entries in the order of `Ratings.by_user`.

That order is by user and item, so the order of the input cannot change a split.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from foretaste.checks import check_choice, check_seed, check_share, check_whole
from foretaste.errors import ForetasteError
from foretaste.io.columns.times import to_seconds

if TYPE_CHECKING:
    from foretaste.data.ratings import Ratings

KINDS = ("random", "user", "last", "time")

Mask = NDArray[np.bool_]


def held_out(
    ratings: "Ratings", kind: str, test_size: float, seed: int, n: int | None, at: Any
) -> Mask:
    """The test entries of one split. Neither part is empty."""
    check_choice("split", kind, KINDS)
    check_share("test_size", test_size)
    check_seed(seed)
    for name, value, owner in (("n", n, "last"), ("at", at, "time")):
        if value is not None and kind != owner:
            raise ForetasteError(f"{name} belongs to the {owner!r} split, not to {kind!r}.")
    if kind in ("last", "time") and ratings.times is None:
        raise ForetasteError(
            f"The {kind!r} split needs the ratings' times, and these have none. "
            "Name their column with time= (--time-column), or use the 'random' or 'user' split."
        )
    random = np.random.default_rng(seed)
    size = max(1, min(round(len(ratings) * test_size), len(ratings) - 1))
    counts = ratings.by_user.counts
    if kind == "random":
        test = np.zeros(len(ratings), bool)
        test[:size] = True
        random.shuffle(test)
    elif kind == "user":
        # Rounding at random keeps the overall share right when most users have few ratings.
        sizes = np.round(counts * test_size, 9) + random.random(len(counts))
        test = _last_of_each_user(ratings, sizes.astype(np.int64), random, None)
    elif kind == "last":
        check_whole("n", n := 1 if n is None else n, 1, 2**31)
        test = _last_of_each_user(ratings, np.full_like(counts, n), random, ratings.times)
    else:
        assert ratings.times is not None
        test = ratings.times >= (_cut(ratings.times, size) if at is None else to_seconds(at)[0])
    if test.all() or not test.any():
        raise ForetasteError(
            f"The {kind!r} split of these {len(ratings):,} ratings leaves nothing to "
            f"{'train' if test.all() else 'test'} on. {_WHY_EMPTY[kind]}"
        )
    return test


def fold_numbers(ratings: "Ratings", n: int, seed: int) -> NDArray[Any]:
    """Each entry's fold. The folds' sizes differ by one at most."""
    check_whole("folds", n, 2)
    check_seed(seed)
    if n > len(ratings):
        raise ForetasteError(f"{len(ratings):,} ratings are too few for {n:,} folds.")
    numbers = np.resize(np.arange(n, dtype=np.min_scalar_type(n)), len(ratings))
    np.random.default_rng(seed).shuffle(numbers)
    return numbers


_WHY_EMPTY = {
    "random": "It takes two ratings or more.",
    "user": "Users have too few ratings each: raise test_size, or use the 'random' split.",
    "last": "Every user has one rating, which stays in training. Use the 'random' split.",
    "time": "The ratings all fall on one side of the cut.",
}


def _last_of_each_user(
    ratings: "Ratings",
    sizes: NDArray[np.int64],
    random: np.random.Generator,
    times: NDArray[np.int64] | None,
) -> Mask:
    """Each user's latest entries, leaving at least one. Chance orders what times do not."""
    rows = ratings.by_user
    order = random.permutation(len(ratings))
    if times is not None:
        order = order[np.argsort(times[order], kind="stable")]
    order = order[np.argsort(rows.owners()[order], kind="stable")]
    first_held = rows.indptr[1:] - np.minimum(sizes, rows.counts - 1)
    test = np.empty(len(ratings), bool)
    test[order] = np.arange(len(ratings)) >= np.repeat(first_held, rows.counts)
    return test


def _cut(times: NDArray[np.int64], size: int) -> int:
    """The first test time. Ratings of one instant stay together, on the side that suits `size`."""
    cut = int(np.partition(times, -size)[-size])
    later, tied = np.count_nonzero(times > cut), np.count_nonzero(times == cut)
    ties_train = later + tied == len(times) or 0 < size - later < later + tied - size
    return cut + 1 if ties_train and later else cut
