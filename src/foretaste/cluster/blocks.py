"""The shuffle: from parts in any order to blocks that each hold all the ratings of some rows."""

from dataclasses import dataclass, replace
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from distributed import Future

from foretaste.cluster.parts import Census, Read, add_up, find_parts, read_part, take_census
from foretaste.cluster.workers import Workers
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.interactions import Interactions
from foretaste.data.ratings import Ratings
from foretaste.data.report import Report
from foretaste.data.sorting import pair_keys, sort_pairs
from foretaste.errors import ForetasteError, Setting
from foretaste.io.columns.scales import checked_scale, scale_of_tally
from foretaste.io.limits import MOST_IDS, check_count
from foretaste.io.repeats import merge_repeats, repeated
from foretaste.kernels.csr import CSR, group, indptr_from, transpose
from foretaste.kernels.jit import Array

RATINGS_PER_BLOCK, MOST_BLOCKS = 4_000_000, 256
FAN_IN = 8


class BlockedRows(NamedTuple):
    """Block b holds the rows `cuts[b]:cuts[b + 1]`, with the column numbers of the whole."""

    cuts: list[int]
    blocks: list[Future]  # of `CSR`


@dataclass(frozen=True, eq=False)
class SpreadRatings:
    """Ratings that workers hold by user. Only their ids and counts are here."""

    workers: Workers
    users: Ids
    items: Ids
    by_user: BlockedRows
    user_counts: Array
    scale: tuple[float, float] | None  # None for events, whose blocks hold their weights
    report: Report
    times: list[Future]  # for each block, its ratings' times or `None`

    @property
    def column(self) -> str:
        """What the blocks' data are."""
        return "weights" if self.scale is None else "ratings"

    def __len__(self) -> int:
        return int(self.user_counts.sum())

    def sample(self, every: int) -> Interactions:
        """Fetch the ratings of every so-manyth user. The other users' rows are empty."""
        (cuts, blocks), kept = self.by_user, np.arange(len(self.users)) % every == 0
        picking = [
            self.workers.run(
                take_rows,
                blocks[at],
                self.times[at],
                len(self.items),
                np.flatnonzero(kept[first:last]),
                self.column,
                at=at,
            )
            for at, (first, last) in enumerate(pairwise(cuts))
        ]
        parts = [
            {"indices": part.indices, **part.columns} for part in self.workers.results(picking)
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Interactions(
            indptr_from(self.user_counts * kept), n_items=len(self.items), **columns
        )


def take_rows(
    block: CSR, times: Array | None, n_items: int, rows: Array, column: str
) -> Interactions:
    columns = {column: block.data, "times": times}
    return Interactions(block.indptr, block.indices, n_items, **columns).take(rows)


class _Entries(NamedTuple):
    users: Array
    items: Array
    values: Array
    times: Array | None

    def take(self, chosen: Array | slice) -> _Entries:
        """A copy, since a view would keep the whole in memory."""
        users, items, values = (column[chosen].copy() for column in self[:3])
        times = None if self.times is None else self.times[chosen].copy()
        return _Entries(users, items, values, times)


class _Merged(NamedTuple):
    counts: Array
    repeats: int
    repeated_pair: tuple[int, int] | None


def read_ratings(
    source: Any, *, ids: tuple[Ids, Ids] | None = None, **settings: Any
) -> SpreadRatings:
    """Have the workers read a Dask DataFrame, or files, with `read_ratings`' settings.

    Given `ids`, ratings are numbered by those, and any of other users or items are left out.
    """
    for setting, usual in {"weight": None, "order": None, "unrated": "skip"}.items():
        if settings.get(setting, usual) != usual:
            raise ForetasteError(
                "A cluster reads ratings and their times alone. Leave out ",
                Setting(setting),
                ", or fit on one machine.",
            )
    return _spread(source, "ratings", ids, settings)


def read_events(
    source: Any, *, ids: tuple[Ids, Ids] | None = None, **settings: Any
) -> SpreadRatings:
    """The same for events, with `read_events`' settings. A pair's repeats add up their weights."""
    return _spread(source, "events", ids, settings)


def _spread(
    source: Any, subject: str, ids: tuple[Ids, Ids] | None, settings: dict[str, Any]
) -> SpreadRatings:
    workers = Workers()
    name, parts = find_parts(workers, source, subject)
    reads = [workers.run(read_part, p, subject, settings, at=at) for at, p in enumerate(parts)]
    census = _census(workers, reads, name, subject)
    if subject == "events":
        scale = None
    elif settings.get("scale") is None:
        values, counts = census.ratings.sort("value").to_numpy().T
        scale = scale_of_tally(
            values, counts.astype(np.int64), census.report.columns["rating"], name
        )
    else:
        scale = checked_scale(settings["scale"])
    users, items = ids or (Ids.encode(table["value"])[0] for table in census[:2])
    check_count(name, "users or items", max(len(users), len(items)), MOST_IDS)
    cuts = balanced_cuts(_counts(users, census.users), len(workers.seats))
    if not (len(cuts) > 1 and _counts(items, census.items).any()):
        raise ForetasteError(f"The model knows none of the users or items in {name}.")
    senders = workers.each(_by_block, reads, workers.hold((users, items)), cuts)
    policy = census.report.duplicates
    pairs = workers.exchange(senders, len(cuts) - 1, _sort, cuts, len(items), policy, scale)
    blocks, notes, times = (workers.each(getitem, pairs, place) for place in range(3))
    del reads, senders, pairs, parts  # so that workers may let go of them
    merged: list[_Merged] = workers.results(notes, "Sorting by user")
    repeats = sum(each.repeats for each in merged)
    if repeats and policy == "error":
        user, item = next(filter(None, (each.repeated_pair for each in merged)))
        raise ForetasteError(
            f"{name}: ", *repeated(users.values[user], items.values[item], repeats)
        )
    counts = np.concatenate([each.counts for each in merged])
    report = replace(census.report, source=name, merged=repeats)
    return SpreadRatings(
        workers, users, items, BlockedRows(cuts, blocks), counts, scale, report, times
    )


def transposed(workers: Workers, by_user: BlockedRows, item_counts: Array) -> BlockedRows:
    """The same ratings in blocks of items. Values are float32."""
    cuts = balanced_cuts(item_counts, len(workers.seats))
    senders = [
        workers.run(_by_item_block, block, by_user.cuts[at], cuts, at=at)
        for at, block in enumerate(by_user.blocks)
    ]
    return BlockedRows(cuts, workers.exchange(senders, len(cuts) - 1, _interleave))


def balanced_cuts(counts: Array, seats: int) -> list[int]:
    """Blocks of about equal work, and equally many for each of the workers' threads."""
    if not counts.any():
        return [0]
    n = min(-(-int(counts.sum()) // RATINGS_PER_BLOCK), MOST_BLOCKS)
    n, work = -(-n // seats) * seats, indptr_from(counts + 8)
    return sorted({*np.searchsorted(work, np.arange(n) * work[-1] // n).tolist(), len(counts)})


def _census(workers: Workers, reads: list[Future], name: str, subject: str) -> Census:
    """Added up in a tree, since each part may name most of the ids."""
    censuses = workers.each(take_census, reads)
    sums = censuses
    while len(sums) > 1:
        sums = [workers.run(add_up, sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)]
    workers.results(workers.each(bool, censuses), "Reading")
    if (census := workers.results(sums)[0]) is None:
        raise ForetasteError(f"There are no {subject} in {name}.")
    return census


def _counts(ids: Ids, table: pl.DataFrame) -> Array:
    rows = ids.rows(table["value"]) + 1
    return np.bincount(rows, table["count"].to_numpy(), len(ids) + 1)[1:].astype(np.int64)


def _by_block(read: Read | None, ids: tuple[Ids, Ids], cuts: list[int]) -> list[_Entries | None]:
    if read is None:
        return [None] * (len(cuts) - 1)
    users = np.repeat(ids[0].rows(read.users), read.by_user.counts)
    items = ids[1].rows(read.items)[read.by_user.indices]
    values = read.by_user.data
    times = read.times
    entries = _Entries(users, items, values, times)
    if UNKNOWN in (users.min(), items.min()) or (users[1:] < users[:-1]).any():
        known = np.flatnonzero((users != UNKNOWN) & (items != UNKNOWN))
        entries = entries.take(known[np.argsort(users[known], kind="stable")])
    ends = np.searchsorted(entries.users, np.array(cuts, np.int32)).tolist()
    return [entries.take(slice(*span)) for span in pairwise(ends)]


def _sort(
    number: int,
    pieces: list[_Entries | None],
    cuts: list[int],
    n_items: int,
    policy: str,
    scale: tuple[float, float] | None,
) -> tuple[CSR, _Merged, Array | None]:
    """Pieces come in the order of the input, which decides between repeats."""
    columns = [*zip(*filter(None, pieces), strict=True)]
    users, items, values = map(np.concatenate, columns[:3])
    first, n_users = cuts[number], cuts[number + 1] - cuts[number]
    times = None if any(each is None for each in columns[3]) else np.concatenate(columns[3])
    if scale is None:
        shape = n_users, n_items
        events = Interactions.from_pairs(users - first, items, shape, weights=values, times=times)
        return events.csr(events.weights), _Merged(events.counts, 0, None), events.times
    indptr, indices, positions, repeats = sort_pairs(
        pair_keys(users - first, items, n_items), n_users, n_items
    )
    order = slice(None) if positions is None else positions
    rows, pair = CSR(indptr, indices, values[order]), None
    times = None if times is None else times[order]
    if len(repeats):
        pair = int(users[order][repeats[0]]), int(indices[repeats[0]])
        numbers = Ids(np.arange(n_users)), Ids(np.arange(n_items))
        merged = merge_repeats(Ratings(*numbers, rows, scale, times), repeats, policy)
        rows, times = merged.by_user, merged.times
    return rows, _Merged(rows.counts, len(repeats), pair), times


def _by_item_block(block: CSR, first_user: int, cuts: list[int]) -> list[CSR]:
    indptr, users, values = transpose(block, cuts[-1])
    return [
        CSR(
            indptr[first : last + 1] - indptr[first],
            users[indptr[first] : indptr[last]] + np.uint32(first_user),
            values[indptr[first] : indptr[last]].copy(),
        )
        for first, last in pairwise(cuts)
    ]


def _interleave(_: int, pieces: list[CSR]) -> CSR:
    owners = np.concatenate([piece.owners() for piece in pieces])
    indices, values = (np.concatenate([piece[n] for piece in pieces]) for n in (1, 2))
    return group(owners, pieces[0].n_rows, indices, values)
