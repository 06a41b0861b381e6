"""What ratings and events share: entries sorted by user and item, and ways to part them."""

from dataclasses import Field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data import splits
from foretaste.data.blocks import gather
from foretaste.data.ids import Ids
from foretaste.data.report import Report
from foretaste.data.splits import Mask
from foretaste.kernels.csr import CSR, count_keys, indptr_from


class Entries:
    """They are held sorted by user and item, so the order of the input cannot change a result."""

    users: Ids
    items: Ids
    by_user: CSR

    # Each array is in the order of `by_user`.
    times: NDArray[np.int64] | None  # Unix seconds
    order: NDArray[np.float64] | None  # rises within each user; it settles what times do not
    positions: NDArray[np.uint32] | None  # ranks the entries in input order, if that differs
    report: Report | None  # what the reader did

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]  # a subclass is a dataclass
    noun: ClassVar[str]
    _per_entry: ClassVar[tuple[str, ...]] = ("times", "order", "positions")

    def __len__(self) -> int:
        return len(self.by_user.data)

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def item_counts(self) -> NDArray[np.int64]:
        return count_keys(self.by_user.indices, self.n_items)

    def split(
        self,
        kind: str = "random",
        *,
        test_size: float = 0.1,
        seed: int = 0,
        n: int | None = None,
        at: Any = None,
    ) -> tuple[Self, Self]:
        """A training part and a test part, which together hold every entry once.

        The test part of each kind:

        - `random`: a share `test_size` of all pairs.
        - `user`: that share of each user's pairs.
        - `last`: each user's latest `n` entries (1 by default), by time or by order.
        - `time`: everything from the time `at` on, or else the latest share `test_size`.

        `user` and `last` leave every user at least one training entry.
        """
        plan = splits.Plan.of(kind, test_size, seed, n, at)
        return self.parted(plan.held_out(self.by_user, self.times, self.order, self.noun), plan)

    def folds(self, n: int = 5, *, seed: int = 0) -> list[tuple[Self, Self]]:
        """`n` pairs of training and test parts. Every pair is in exactly one test part."""
        numbers = splits.fold_numbers(self.by_user, n, seed)
        return [self.parted(numbers == fold) for fold in range(n)]

    def where(self, kept: Mask) -> Self:
        """The entries marked in a mask over `by_user`. Ids stay, even those left with nothing."""
        indptr, indices, data = self.by_user
        entries = np.flatnonzero(kept)
        rows = CSR(
            np.searchsorted(entries, indptr), gather(indices, entries), gather(data, entries)
        )
        columns: dict[str, Any] = {"report": None} | {
            name: gather(column, entries)
            for name in self._per_entry
            if (column := getattr(self, name)) is not None
        }
        return replace(self, by_user=rows, **columns)

    def subset(self, kept: Mask) -> Self:
        """The entries marked in a mask over `by_user`, with only the ids that they use."""
        part = self.where(kept)
        counts, used_items = part.by_user.counts, part.item_counts > 0
        indices = (np.cumsum(used_items) - 1).astype(np.uint32)[part.by_user.indices]
        return replace(
            part,
            users=self.users.take(counts > 0),
            items=self.items.take(used_items),
            by_user=CSR(indptr_from(counts[counts > 0]), indices, part.by_user.data),
        )

    def parted(self, test: Mask, plan: splits.Plan | None = None) -> tuple[Self, Self]:
        """The training and the test part, given a mask of the second."""
        return self.subset(~test), self.subset(test)

    def _frame(self, **columns: NDArray[Any] | None) -> pl.DataFrame:
        rows = slice(None) if self.positions is None else np.argsort(self.positions)
        ids = [
            self.users.series("user", self.by_user.owners()[rows]),
            self.items.series("item", self.by_user.indices[rows]),
        ]
        others = [pl.Series(name, c[rows]) for name, c in columns.items() if c is not None]
        return pl.DataFrame(ids + others).cast({pl.Float32: pl.Float64})
