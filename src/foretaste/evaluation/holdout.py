"""Which ratings or events a model learns from, and which it is judged on."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foretaste.checks import check_seed
from foretaste.data.entries import Entries
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.data.splits import fold_numbers
from foretaste.errors import ForetasteError, ForetasteWarning, Phrase, Setting, counted
from foretaste.evaluation.metrics import FEWEST_USERS
from foretaste.evaluation.pairs import rows_in, shared_with
from foretaste.io.columns.scales import LARGEST_RATING
from foretaste.io.reading import read_events, read_ratings
from foretaste.kernels.jit import Array

# The range of this many training ratings is the scale, but for a rare rating just beyond it.
FEWEST_TO_KNOW_SCALE = 100
RARE, JUST_BEYOND = 0.02, 0.2
RANDOM_SPLITS = "random", "user"


@dataclass(frozen=True)
class Holdout:
    """The arguments of `Ratings.split`, or a number of folds, or given test data."""

    test: Any = None
    split: str = "random"
    test_size: float = 0.1
    folds: int | None = None
    seed: int = 0
    n: int | None = None
    at: Any = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.test_size != 0.1 and (self.split == "last" or self.at is not None):
            raise ForetasteError(
                Setting("test_size"), " does not apply to this split. Leave it out."
            )
        own_split = (self.split, self.test_size, self.n, self.at) != ("random", 0.1, None, None)
        ways = {
            "test": self.test is not None,
            "folds": self.folds is not None,
            "split" if self.test_size == 0.1 else "test_size": own_split,
        }
        if len(given := [Setting(way) for way, used in ways.items() if used]) > 1:
            raise ForetasteError(
                given[0], " and ", given[1], " each choose what is tested. Give only one."
            )

    @property
    def is_random(self) -> bool:
        return self.test is None and self.split in RANDOM_SPLITS

    def parts(self, data: Ratings | Events) -> Iterator[tuple[Any, Any]]:
        """Training and test parts. Only one fold is in memory at a time."""
        if self.test is not None:
            yield _given_parts(data, self.test)
        elif self.folds is not None:
            numbers = fold_numbers(data.by_user, self.folds, self.seed)
            for fold in range(self.folds):
                yield data.parted(numbers == fold)
        else:
            train, test = data.split(
                self.split, test_size=self.test_size, seed=self.seed, n=self.n, at=self.at
            )
            if self.split == "time":
                is_known = rows_in(train, test)[0] != UNKNOWN
                if note := few_known_users(test.by_user.owners(), is_known, data.noun):
                    _warn(note, " Try ", Setting("split", "last"), ".")
            yield train, test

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


def few_known_users(users: Array, is_known: Array, noun: str) -> str | None:
    """A sentence, if most test entries are by new users or too few are known for an interval."""
    n_known, n_users = len(np.unique(users[is_known])), len(np.unique(users))
    if is_known.mean() >= 0.5 and n_known >= min(FEWEST_USERS, n_users):
        return None
    return (
        f"This split by time leaves {counted(n_known, 'known user')} among {n_users:,} in the "
        f"test, and {1 - is_known.mean():.0%} of the test {noun}s are by new users, so it hardly "
        "compares the models."
    )


def warn_if_not_later(train: Entries, test: Entries) -> None:
    """Lists are of what comes next, and so do badly on a given test set that is not later."""
    if train.times is None or test.times is None:
        return
    users = rows_in(train, test)[0]
    known = users != UNKNOWN
    latest = np.maximum.reduceat(train.times, train.by_user.indptr[:-1].clip(max=len(train) - 1))
    if known.any() and (share := np.mean(test.times[known] < latest[users[known]])) > 0.5:
        _warn(
            f"{share:.0%} of the test {test.noun}s come before their user's last in training, but "
            "rankers that are given times list what comes next. To judge their lists fairly, read "
            "the training data with ",
            Setting("time", False),
            ".",
        )


def read_test(source: Any, **options: Any) -> Ratings:
    """Read test ratings, which may well be all the same or cover only a part of the scale."""
    if isinstance(source, Ratings):
        return source
    scale = options.pop("scale", None) or (-LARGEST_RATING, LARGEST_RATING)
    test = read_ratings(source, scale=scale, **options)
    values = test.by_user.data
    return replace(test, scale=(float(values.min()), float(values.max())))


def _given_parts(train: Ratings | Events, source: Any) -> tuple[Any, Any]:
    if isinstance(train, Ratings):
        test = read_test(source)
        _check_scale(train, test)
        _check_ids(train, test)
        return _without_pairs_of(test, train), test
    events = read_events(source)
    _check_ids(train, events)
    # A pair in both tables is a repeat, such as a second purchase, so it stays in training.
    if 0 < (n_repeats := int(shared_with(events, train).sum())) < len(events):
        _warn(f"Left out {counted(n_repeats, 'test event')} whose user had the item in training.")
    return train, events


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
            f"{values[beyond.argmax()]:g}. If that means not rated, list it in ",
            Setting("missing"),
            ". If it is a rating, give the lowest and the highest as ",
            Setting("scale"),
            ".",
        )


def _check_ids(train: Entries, test: Entries) -> None:
    users, items = ((rows != UNKNOWN).any() for rows in rows_in(train, test))
    if not users and not items:
        raise ForetasteError(
            f"No id of the test {test.noun}s is among the training {train.noun}s: one has "
            f"{_first_pair(test)}, the other {_first_pair(train)}. "
            "Check that both have the same columns, in the same order."
        )
    for side, known in ("user", users), ("item", items):
        if not known:
            _warn(
                f"No test {side} is in the training {train.noun}s, so every pair gets a fallback."
            )


def _without_pairs_of(test: Ratings, train: Ratings) -> Ratings:
    if (events := train.unrated) is not None and (told := shared_with(events, test)).any():
        train = replace(train, unrated=None if told.all() else events.subset(~told))
    shared = shared_with(train, test)
    if shared.all():
        raise ForetasteError(
            "Every training pair is also a test pair, which leaves nothing to learn from. "
            "Give other test ratings, or none to have them held out."
        )
    if not shared.any():
        return train
    _warn(
        f"{shared.sum():,} test pairs were also in the training ratings, and were left out there."
    )
    return train.subset(~shared)


def _first_pair(table: Entries) -> str:
    user, item = table.users.values[:1], table.items.values[table.by_user.indices[:1]]
    return f"user {user.item()!r} and item {item.item()!r}"


def _warn(*phrases: Phrase) -> None:
    warnings.warn(ForetasteWarning(*phrases), stacklevel=2)
