"""How good top-k lists are: whether they hold the test items that their users liked."""

from typing import NamedTuple

import numpy as np

from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.evaluation.holdout import entries_of
from foretaste.kernels.csr import indptr_from
from foretaste.kernels.jit import Array
from foretaste.models.base import Model


class Lists(NamedTuple):
    """An entry for each place of each list."""

    users: Array  # rows of the liked test ratings
    ranks: Array  # from 1
    items: Array  # rows of the training ratings


class ListMetrics(NamedTuple):
    precision: float
    recall: float
    ndcg: float
    catalogue_coverage: float


def accuracy(
    hit_users: Array, hit_ranks: Array, n_liked: Array, k: int
) -> tuple[float, float, float]:
    """Precision, recall and nDCG at k, each averaged over users who liked `n_liked` items.

    precision = hits / k,  recall = hits / liked,  nDCG = Σ 1 / log₂(1 + rank) over its best
    """
    hits = np.bincount(hit_users, minlength=len(n_liked))
    gains = np.bincount(hit_users, 1 / np.log2(1 + hit_ranks), len(n_liked))
    most_hits = np.minimum(n_liked, k)
    best_gains = np.cumsum(1 / np.log2(2 + np.arange(most_hits.max())))[most_hits - 1]
    return (
        float(hits.mean() / k),
        float((hits / n_liked).mean()),
        float((gains / best_gains).mean()),
    )


class ListJudge:
    """Judges lists of `k` items for everyone who gave a test rating of `liked` or more."""

    def __init__(self, train: Ratings, test: Ratings, k: int, liked: float) -> None:
        is_liked = test.by_user.data >= test.by_user.data.dtype.type(liked)
        if not is_liked.any():
            raise ForetasteError(
                f"No test rating is {liked:g} or more, so no list can have a hit. "
                "Lower liked (--liked)."
            )
        self.train, self.wanted, self.k = train, test.subset(is_liked), k

    def of_model(self, model: Model) -> ListMetrics:
        table = model.recommend(self.wanted.users.series("user"), self.k)
        users, items = self.wanted.users.rows(table["user"]), self.train.items.rows(table["item"])
        return self._judge(Lists(users, table["rank"].to_numpy(), items))

    def of_popularity(self) -> ListMetrics:
        """The baseline: the most rated items, less those that the user has rated."""
        train = self.train
        rows = train.users.rows(self.wanted.users.series("user"))
        n_rated = np.where(rows == UNKNOWN, 0, train.by_user.counts[rows])
        depths = np.minimum(n_rated + self.k, train.n_items)
        starts = indptr_from(depths)[:-1]
        users = np.repeat(np.arange(len(rows)), depths)
        places = np.arange(len(users)) - starts[users]
        items = np.argsort(-train.item_counts, kind="stable")[places]
        is_open = entries_of(train, rows[users], items) == UNKNOWN
        n_open = indptr_from(is_open)
        ranks = n_open[1:] - n_open[starts][users]
        listed = is_open & (ranks <= self.k)
        return self._judge(Lists(users[listed], ranks[listed], items[listed]))

    def _judge(self, lists: Lists) -> ListMetrics:
        as_wanted = self.wanted.items.rows(self.train.items.series("item"))
        hit = entries_of(self.wanted, lists.users, as_wanted[lists.items]) != UNKNOWN
        return ListMetrics(
            *accuracy(lists.users[hit], lists.ranks[hit], self.wanted.by_user.counts, self.k),
            len(np.unique(lists.items)) / self.train.n_items,
        )
