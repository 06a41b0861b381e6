"""The immutable table of ratings that every model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data import splits
from foretaste.data.blocks import gather
from foretaste.data.ids import Ids
from foretaste.data.sorting import narrowed, pair_keys, sort_pairs
from foretaste.io.report import Report
from foretaste.kernels.csr import CSR, count_keys, indptr_from


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Ratings of items by users, each pair at most once. `read_ratings` makes them.

    They are held sorted by user and then item, so the order of the input cannot change a result.
    """

    users: Ids
    items: Ids
    by_user: CSR  # values are float32 where that is exact, and float64 otherwise
    scale: tuple[float, float]
    times: NDArray[np.int64] | None = None  # Unix seconds, in the order of by_user
    positions: NDArray[np.uint32] | None = None  # ranks the entries in input order, if it differs
    report: Report | None = None  # what the reader did

    @classmethod
    def from_rows(
        cls,
        users: Ids,
        items: Ids,
        user_rows: NDArray[Any],
        item_rows: NDArray[Any],
        values: NDArray[Any],
        scale: tuple[float, float],
        times: NDArray[np.int64] | None = None,
    ) -> "Ratings":
        """Sort distinct pairs, given as 32-bit row numbers."""
        keys = pair_keys(user_rows, item_rows, len(items))
        starts, partners, positions, _ = sort_pairs(keys, len(users), len(items))
        rows = CSR(starts, partners, gather(narrowed(values), positions))
        times = None if times is None else gather(times, positions)
        return cls(users, items, rows, scale, times, positions)

    def __len__(self) -> int:
        return len(self.by_user.data)

    def __repr__(self) -> str:
        return (
            f"<Ratings: {len(self):,} ratings, {self.n_users:,} users, {self.n_items:,} items, "
            f"scale {self.scale[0]:g} to {self.scale[1]:g}>"
        )

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def item_counts(self) -> NDArray[np.int64]:
        return count_keys(self.by_user.indices, self.n_items)

    def to_frame(self) -> pl.DataFrame:
        """The columns user, item, rating and, if known, time (Unix seconds), in input order."""
        order = slice(None) if self.positions is None else np.argsort(self.positions)
        columns = [
            self.users.series("user", self.by_user.owners()[order]),
            self.items.series("item", self.by_user.indices[order]),
            pl.Series("rating", self.by_user.data[order].astype(np.float64)),
        ]
        if self.times is not None:
            columns.append(pl.Series("time", self.times[order]))
        return pl.DataFrame(columns)

    def split(
        self,
        kind: str = "random",
        *,
        test_size: float = 0.1,
        seed: int = 0,
        n: int | None = None,
        at: Any = None,
    ) -> tuple["Ratings", "Ratings"]:
        """A training part and a test part, which together hold every rating once.

        The test part of each kind:

        - `random`: a share `test_size` of all ratings.
        - `user`: that share of each user's ratings.
        - `last`: each user's latest `n` ratings (1 by default).
        - `time`: everything from the time `at` on, or else the latest share `test_size`.

        `user` and `last` leave every user at least one training rating.
        """
        test = splits.held_out(self, kind, test_size, seed, n, at)
        return self.subset(~test), self.subset(test)

    def folds(self, n: int = 5, *, seed: int = 0) -> list[tuple["Ratings", "Ratings"]]:
        """`n` pairs of training and test parts. Every rating is in exactly one test part."""
        numbers = splits.fold_numbers(self, n, seed)
        return [(self.subset(numbers != fold), self.subset(numbers == fold)) for fold in range(n)]

    def where(self, kept: NDArray[np.bool_]) -> "Ratings":
        """The entries marked in a mask over `by_user`. Ids stay, even those left with nothing."""
        starts, partners, values = self.by_user
        entries = np.flatnonzero(kept)
        return replace(
            self,
            by_user=CSR(
                np.searchsorted(entries, starts), gather(partners, entries), gather(values, entries)
            ),
            times=None if self.times is None else gather(self.times, entries),
            positions=None if self.positions is None else gather(self.positions, entries),
            report=None,
        )

    def subset(self, kept: NDArray[np.bool_]) -> "Ratings":
        """The entries marked in a mask over `by_user`, with only the ids that they use."""
        part = self.where(kept)
        counts, used_items = part.by_user.counts, part.item_counts > 0
        partners = (np.cumsum(used_items) - 1).astype(np.uint32)[part.by_user.indices]
        return replace(
            part,
            users=self.users.take(counts > 0),
            items=self.items.take(used_items),
            by_user=CSR(indptr_from(counts[counts > 0]), partners, part.by_user.data),
        )
