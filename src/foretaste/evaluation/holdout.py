"""Which ratings a model learns from, and which it is judged on."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.data.splits import fold_numbers
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.io.columns.scales import LARGEST_RATING
from foretaste.io.reading import read_ratings
from foretaste.kernels.jit import Array

# The range of this many training ratings is the scale, but for a rare rating just beyond it.
FEWEST_TO_KNOW_SCALE = 100
RARE, JUST_BEYOND = 0.02, 0.2


@dataclass(frozen=True)
class Holdout:
    """The arguments of `Ratings.split`, or a number of folds, or given test ratings."""

    test: Any = None
    split: str = "random"
    test_size: float = 0.1
    folds: int | None = None
    seed: int = 0
    n: int | None = None
    at: Any = None

    def __post_init__(self) -> None:
        if self.test_size != 0.1 and (self.split == "last" or self.at is not None):
            raise ForetasteError(
                "A share (--test-size) does not apply to this split. Leave it out."
            )
        own_split = (self.split, self.test_size, self.n, self.at) != ("random", 0.1, None, None)
        ways = {
            "test (--test)": self.test is not None,
            "folds (--folds)": self.folds is not None,
            "a split's settings (--split, --test-size)": own_split,
        }
        if len(given := [way for way, used in ways.items() if used]) > 1:
            raise ForetasteError(
                f"{given[0]} and {given[1]} each choose the test ratings. Give only one."
            )

    def parts(self, ratings: Ratings) -> Iterator[tuple[Ratings, Ratings]]:
        """Training and test parts that share no pair. Only one fold is in memory at a time."""
        if self.test is not None:
            test = read_test(self.test)
            _check_scale(ratings, test)
            yield _without_pairs_of(test, ratings), test
        elif self.folds is not None:
            numbers = fold_numbers(ratings.by_user, self.folds, self.seed)
            for fold in range(self.folds):
                yield ratings.subset(numbers != fold), ratings.subset(numbers == fold)
        else:
            yield ratings.split(
                self.split, test_size=self.test_size, seed=self.seed, n=self.n, at=self.at
            )

    def __str__(self) -> str:
        if self.test is not None:
            return "the given test set"
        if self.folds is not None:
            return f"{self.folds} random folds"
        share = f"{100 * self.test_size:g}%"
        return {
            "random": f"a random {share}",
            "user": f"a random {share} of each user's",
            "last": f"each user's last {self.n or 1}",
            "time": f"the latest {share}" if self.at is None else f"all from {self.at} on",
        }[self.split]


def read_test(source: Any, **options: Any) -> Ratings:
    """Read test ratings, which may well be all the same or cover only a part of the scale."""
    if isinstance(source, Ratings):
        return source
    scale = options.pop("scale", None) or (-LARGEST_RATING, LARGEST_RATING)
    test = read_ratings(source, scale=scale, **options)
    values = test.by_user.data
    return replace(test, scale=(float(values.min()), float(values.max())))


def rows_in(train: Ratings, test: Ratings) -> tuple[Array, Array]:
    """Each test entry's user and item, as the training part numbers them."""
    users = train.users.rows(test.users.series("user"))
    items = train.items.rows(test.items.series("item"))
    return np.repeat(users, test.by_user.counts), items[test.by_user.indices]


def entries_of(ratings: Ratings, users: Array, items: Array) -> Array:
    """Where each pair of rows stands in `by_user`, or `UNKNOWN` if it is not rated."""
    width = np.int64(ratings.n_items)
    rated, asked = (
        ratings.by_user.owners() * width + ratings.by_user.indices,
        users * width + items,
    )
    places = np.searchsorted(rated, asked).clip(max=len(rated) - 1)
    return np.where((rated[places] == asked) & (items != UNKNOWN), places, UNKNOWN)


def _check_scale(train: Ratings, test: Ratings) -> None:
    low, high = train.scale
    values = test.by_user.data
    beyond = np.maximum(low - values, values - high)
    if len(train) >= FEWEST_TO_KNOW_SCALE and (
        np.count_nonzero(beyond > 0) > max(RARE * len(test), 1)
        or beyond.max() > JUST_BEYOND * (high - low)
    ):
        raise ForetasteError(
            f"The training ratings run from {low:g} to {high:g}, but the test ratings hold "
            f"{values[beyond.argmax()]:g}. If that means not rated, list it in missing "
            "(--missing). If it is a rating, give the whole scale (--scale LOW HIGH)."
        )


def _without_pairs_of(test: Ratings, train: Ratings) -> Ratings:
    users, items = rows_in(train, test)
    known_users, known_items = users != UNKNOWN, items != UNKNOWN
    if not known_users.any() and not known_items.any():
        raise ForetasteError(
            f"No id of the test ratings is among the training ratings: one has "
            f"{_first_pair(test)}, the other {_first_pair(train)}. "
            "Check that both have the same columns, in the same order."
        )
    for side, known in ("user", known_users), ("item", known_items):
        if not known.any():
            _warn(f"No test {side} is in the training ratings, so every pair gets a fallback.")
    shared = entries_of(train, users, items)
    shared = shared[shared != UNKNOWN]
    if len(shared) == len(train):
        raise ForetasteError(
            "Every training pair is also a test pair, which leaves nothing to learn from. "
            "Give other test ratings, or none to have them held out."
        )
    if not len(shared):
        return train
    _warn(f"{len(shared):,} test pairs were also in the training ratings, and were left out there.")
    kept = np.ones(len(train), bool)
    kept[shared] = False
    return train.subset(kept)


def _first_pair(ratings: Ratings) -> str:
    user, item = ratings.users.values[:1], ratings.items.values[ratings.by_user.indices[:1]]
    return f"user {user.item()!r} and item {item.item()!r}"


def _warn(message: str) -> None:
    warnings.warn(message, ForetasteWarning, stacklevel=6)
