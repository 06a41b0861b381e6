"""How good top-k lists are: whether they hold the test items that their users liked."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError, Setting
from foretaste.evaluation.pairs import holds, shared_with, who_had_what
from foretaste.kernels.jit import Array

LIST_METRICS = "ndcg", "precision", "recall", "hit_rate", "map", "mrr"  # higher is better


class ListQuality(NamedTuple):
    """One model's lists at one cut-off."""

    by_user: dict[str, Array]  # `LIST_METRICS` and novelty
    catalogue_coverage: float


def accuracy(users: Array, ranks: Array, n_wanted: Array, k: int) -> dict[str, Array]:
    """`LIST_METRICS` for each user, from the hits in order of user and then of rank, up to k.

    nDCG is Järvelin and Kekäläinen's (2002), with binary gains. Average precision is divided by
    the number of wanted items, even where that is above k.
    """

    def total(values: Array | None) -> Array:
        return np.bincount(users, values, len(n_wanted))

    hits = total(None)
    hits_so_far = np.arange(1, len(users) + 1) - (np.cumsum(hits) - hits)[users]
    most_hits = np.minimum(n_wanted, k)
    best_gains = np.cumsum(1 / np.log2(2 + np.arange(most_hits.max())))[most_hits - 1]
    return {
        "ndcg": total(1 / np.log2(1 + ranks)) / best_gains,
        "precision": hits / k,
        "recall": hits / n_wanted,
        "hit_rate": (hits > 0).astype(np.float64),
        "map": total(hits_so_far / ranks) / n_wanted,
        "mrr": total((hits_so_far == 1) / ranks),
    }


class ListJudge:
    """Judges the list of everyone who has a hit to find.

    A hit is a test event, or a test rating of `liked` or more, whose item is new to the user.
    """

    def __init__(
        self, train: Ratings | Events, test: Ratings | Events, liked: float | None = None
    ) -> None:
        self._had = who_had_what(train)
        wanted = _liked(test, liked) if isinstance(test, Ratings) else who_had_what(test)
        if (repeats := shared_with(wanted, self._had)).all():
            raise ForetasteError(
                "Every test item is one that its user already had in training, so no list can "
                "have a hit. Choose other test data."
            )
        self._wanted = wanted.subset(~repeats)
        self.users = self._wanted.users.series("user")

    def judge(self, lists: pl.DataFrame, k: int) -> ListQuality:
        """`lists` has the columns user, rank (from 1) and item. A user may be missing from it."""
        wanted, had = self._wanted, self._had
        lists = lists.with_columns(row=wanted.users.rows(lists["user"]))
        lists = lists.filter(pl.col("rank") <= k, pl.col("row") != UNKNOWN).sort("row", "rank")
        users, ranks = lists["row"].to_numpy(), lists["rank"].to_numpy().astype(np.int64)
        hit = holds(wanted, users, wanted.items.rows(lists["item"]))
        by_user = accuracy(users[hit], ranks[hit], wanted.by_user.counts, k)

        # Self-information (Zhou et al. 2010). An item that nobody had counts as had by one user.
        items = had.items.rows(lists["item"])
        bits = np.log2(had.n_users / np.where(items == UNKNOWN, 1, had.item_counts[items]))
        lengths = np.bincount(users, minlength=wanted.n_users).clip(1)
        by_user["novelty"] = np.bincount(users, bits, wanted.n_users) / lengths
        return ListQuality(by_user, len(np.unique(items[items != UNKNOWN])) / had.n_items)


def _liked(test: Ratings, liked: float | None) -> Ratings:
    assert liked is not None
    is_liked = test.by_user.data >= test.by_user.data.dtype.type(liked)
    if not is_liked.any():
        raise ForetasteError(
            f"No test rating is {liked:g} or more, so no list can have a hit. Lower ",
            Setting("liked"),
            ".",
        )
    return test.subset(is_liked)
