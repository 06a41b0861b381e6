"""The fitting loops' operations, on blocks that workers hold. Only factors and sums travel."""

from operator import getitem

import numpy as np
from distributed import Future

from foretaste.cluster.blocks import BlockedRows, SpreadRatings, transposed
from foretaste.cluster.workers import Workers
from foretaste.data.training import ITEMS, USERS
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge, squared_errors
from foretaste.kernels.jit import Array
from foretaste.kernels.simd import pad, zeros
from foretaste.kernels.sums import moments, row_sums
from foretaste.models.training import (
    RowSolver,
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
        by_user: BlockedRows,
        n_items: int,
        centre: float,
        spread: float,
        by_item: BlockedRows | None = None,
    ) -> None:
        """The blocks are already standardised."""
        self.workers, self.centre, self.spread = workers, centre, spread
        self._held: dict[int, tuple[Array, list[Future], list[Future]]] = {}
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
    def of(cls, ratings: SpreadRatings, centre: float | None) -> ClusterTraining:
        workers, (cuts, blocks), n = ratings.workers, ratings.by_user, len(ratings)
        if centre is None:
            centre = sum(workers.results(workers.each(_power_sum, blocks, 0.0, 1))) / n
        squares = sum(workers.results(workers.each(_power_sum, blocks, centre, 2)))
        spread = spread_of(squares, n, centre)
        by_user = BlockedRows(cuts, workers.each(standardise, blocks, centre, spread))
        return cls(workers, by_user, len(ratings.items), centre, spread)

    def product(self, side: int, by_column: Array) -> Array:
        summing = self.workers.each(row_sums, self.sides[side].blocks, self.workers.hold(by_column))
        return np.concatenate(self.workers.results(summing))

    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        solver: RowSolver,
    ) -> tuple[float, float]:
        """Solved factors stay on the workers, which pass them to one another."""
        starting, others = self._pieces(side, own), self._on_each_worker(1 - side, other)
        solving = [
            self.workers.run(
                _solve,
                block,
                starting[at],
                own.bias[rows].copy(),
                others[at % len(others)],
                Ridge(ridge.factors[rows], ridge.bias[rows]),
                factors,
                solver,
                at=at,
            )
            for at, (block, rows) in enumerate(self._blocks(side))
        ]
        results = self.workers.results(self.workers.each(getitem, solving, slice(1, None)))
        biases, errors, penalties = zip(*results, strict=True)
        own.bias[:] = np.concatenate(biases)
        # With the step before still held, a lost worker costs one step and not all of them.
        self._held[side] = own.factors, solving, starting
        return sum(errors), sum(penalties)

    def fetch(self, side: int, own: Embeddings) -> None:
        pieces = self.workers.in_order(self._pieces(side, own))
        for (_, rows), piece in zip(self._blocks(side), pieces, strict=True):
            own.factors[rows] = piece[0]

    def squared_error(self, users: Embeddings, items: Embeddings) -> float:
        pieces, others = self._pieces(USERS, users), self._on_each_worker(ITEMS, items)
        summing = [
            self.workers.run(
                _squared_error, block, pieces[at], users.bias[rows], others[at % len(others)], at=at
            )
            for at, (block, rows) in enumerate(self._blocks(USERS))
        ]
        return sum(self.workers.results(summing))

    def holdout(self, share: float, seed: int) -> tuple[ClusterTraining, ClusterTraining]:
        """Both sides work out the same choice of pairs, so no ratings move."""

        def part(held: bool) -> ClusterTraining:
            by_user, by_item = (
                BlockedRows(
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

    def _blocks(self, side: int) -> list[tuple[Future, slice]]:
        cuts, blocks = self.sides[side]
        return [(block, slice(*cuts[at : at + 2])) for at, block in enumerate(blocks)]

    def _pieces(self, side: int, embeddings: Embeddings) -> list[Future]:
        """For each block, a tuple that starts with its factors. They are sent only if new."""
        if side not in self._held or self._held[side][0] is not embeddings.factors:
            pieces = [
                self.workers.hold((embeddings.factors[rows].copy(),), at)
                for at, (_, rows) in enumerate(self._blocks(side))
            ]
            self._held[side] = embeddings.factors, pieces, []
        return self._held[side][1]

    def _on_each_worker(self, side: int, embeddings: Embeddings) -> list[Future]:
        """The whole side's embeddings, once for each worker."""
        pieces, seats = self._pieces(side, embeddings), self.workers.seats
        bias = embeddings.bias.copy()
        joined = {
            seat: self.workers.run(_join, pieces, bias, at=seats.index(seat)) for seat in set(seats)
        }
        return [joined[seat] for seat in seats]


def _power_sum(block: CSR, centre: float, power: int) -> float:
    return float((np.subtract(block.data, centre, dtype=np.float64) ** power).sum())


def _moments(block: CSR, n_items: int) -> tuple[Array, Array, Array, Array, float]:
    return block.counts, *moments(block, n_items, 0.0)


def _join(pieces: list[tuple], bias: Array) -> Embeddings:
    factors = [piece[0] for piece in pieces]
    return Embeddings(np.concatenate(factors, out=zeros(len(bias), factors[0].shape[1])), bias)


def _solve(
    block: CSR,
    piece: tuple,
    bias: Array,
    other: Embeddings,
    ridge: Ridge,
    factors: int,
    solver: RowSolver,
) -> tuple[Array, Array, float, float]:
    """Solves a copy, so that running the task twice does no harm."""
    own = Embeddings(pad(piece[0]), bias.copy())
    return *own, *solve_rows(block, own, other, ridge, factors, solver)


def _squared_error(block: CSR, piece: tuple, bias: Array, items: Embeddings) -> float:
    return float(squared_errors(block, Embeddings(piece[0], bias), items).sum())


def _holdout(block: CSR, side: int, first: int, share: float, seed: int, held: bool) -> CSR:
    owners = block.owners() + np.uint32(first)
    users, items = (owners, block.indices) if side == USERS else (block.indices, owners)
    return taken_apart(block, is_held_out(users, items, share, seed))[held]
