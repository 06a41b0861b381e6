"""The fitting loops' operations, on blocks that workers hold. Only factors and sums travel."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from foretaste.cluster.blocks import Side, SpreadRatings, transposed
from foretaste.cluster.workers import Workers
from foretaste.kernels.grouping import Rows
from foretaste.kernels.jit import Array
from foretaste.kernels.layer import Layer, Ridge, squared_errors
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import moments, sum_partners
from foretaste.models.scorer import ITEMS, USERS
from foretaste.models.training import (
    Training,
    is_held_out,
    solve_rows,
    spread_of,
    standardise,
    taken_apart,
)


class ClusterTraining(Training):
    def __init__(
        self,
        workers: Workers,
        by_user: Side,
        n_items: int,
        centre: float,
        spread: float,
        by_item: Side | None = None,
    ) -> None:
        """The blocks are already standardised."""
        self.workers, self.centre, self.spread = workers, centre, spread
        user_counts, user_sums = [], []
        item_counts, item_sums, self.squares = np.zeros(n_items, np.int64), np.zeros(n_items), 0.0
        tasks = (workers.run(_moments, b, n_items, at=at) for at, b in enumerate(by_user.blocks))
        for counts, sums, sums_by_item, counts_by_item, squares in workers.in_order(tasks):
            user_counts.append(counts)
            user_sums.append(sums)
            item_counts += counts_by_item
            item_sums += sums_by_item
            self.squares += squares
        self.counts = np.concatenate(user_counts), item_counts
        self.sums = np.concatenate(user_sums), item_sums
        self.sides = by_user, by_item or transposed(workers, by_user, item_counts)

    @classmethod
    def of(cls, ratings: SpreadRatings, centre: float | None) -> "ClusterTraining":
        workers, (cuts, blocks), n = ratings.workers, ratings.by_user, len(ratings)
        if centre is None:
            centre = sum(workers.results(workers.each(_power_sum, blocks, 0.0, 1))) / n
        squares = sum(workers.results(workers.each(_power_sum, blocks, centre, 2)))
        spread = spread_of(squares, n, centre)
        by_user = Side(cuts, workers.each(standardise, blocks, centre, spread))
        return cls(workers, by_user, len(ratings.items), centre, spread)

    def partner_sums(self, side: int, by_partner: Array) -> Array:
        summing = self.workers.each(
            sum_partners, self.sides[side].blocks, self.workers.hold(by_partner)
        )
        return np.concatenate(self.workers.results(summing))

    def solve(
        self, side: int, own: Layer, other: Layer, ridge: Ridge, factors: int, steps: int | None
    ) -> float:
        shared, error = self.workers.hold(other), 0.0
        solving = [
            self.workers.run(
                _solve, block, _cut(own, rows), shared, _cut(ridge, rows), factors, steps, at=at
            )
            for at, (block, rows) in enumerate(
                zip(self.sides[side].blocks, self._rows[side], strict=True)
            )
        ]
        for rows, (solved, its_error) in zip(
            self._rows[side], self.workers.results(solving), strict=True
        ):
            own.factors[rows], own.bias[rows] = solved
            error += its_error
        return error

    def squared_error(self, users: Layer, items: Layer) -> float:
        shared, pairs = (
            self.workers.hold(items),
            zip(self.sides[USERS].blocks, self._rows[USERS], strict=True),
        )
        summing = [
            self.workers.run(_squared_error, block, _cut(users, rows), shared, at=at)
            for at, (block, rows) in enumerate(pairs)
        ]
        return sum(self.workers.results(summing))

    def holdout(self, share: float, seed: int) -> tuple["ClusterTraining", "ClusterTraining"]:
        """Both sides work out the same choice of pairs, so no ratings move."""

        def part(held: bool) -> ClusterTraining:
            by_user, by_item = (
                Side(
                    cuts,
                    [
                        self.workers.run(_holdout, block, side, cuts[at], share, seed, held, at=at)
                        for at, block in enumerate(blocks)
                    ],
                )
                for side, (cuts, blocks) in enumerate(self.sides)
            )
            n_items = len(self.counts[ITEMS])
            return ClusterTraining(
                self.workers, by_user, n_items, self.centre, self.spread, by_item
            )

        return part(False), part(True)

    @cached_property
    def _rows(self) -> list[list[slice]]:
        return [[slice(*span) for span in pairwise(side.cuts)] for side in self.sides]


def _cut(arrays: Layer | Ridge, rows: slice) -> tuple[Array, Array]:
    return arrays.factors[rows], arrays.bias[rows]


def _power_sum(block: Rows, centre: float, power: int) -> float:
    return float((np.subtract(block.values, centre, dtype=np.float64) ** power).sum())


def _moments(block: Rows, n_items: int) -> tuple[Array, Array, Array, Array, float]:
    return block.counts, *moments(block, n_items, 0.0)


def _solve(
    block: Rows,
    own: tuple[Array, Array],
    other: Layer,
    ridge: tuple[Array, Array],
    factors: int,
    steps: int | None,
) -> tuple[Layer, float]:
    """Solves a copy, so that running the task twice does no harm."""
    solved = Layer(pad(own[0]), own[1].copy())
    return solved, float(solve_rows(block, solved, other, Ridge(*ridge), factors, steps).sum())


def _squared_error(block: Rows, users: tuple[Array, Array], items: Layer) -> float:
    return float(squared_errors(block, Layer(*users), items).sum())


def _holdout(block: Rows, side: int, first: int, share: float, seed: int, held: bool) -> Rows:
    owners = block.owners() + np.uint32(first)
    users, items = (owners, block.partners) if side == USERS else (block.partners, owners)
    return taken_apart(block, is_held_out(users, items, share, seed))[held]
