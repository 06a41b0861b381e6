"""`ImplicitALS` on a cluster. Workers hold the events and solve the rows."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from foretaste.cluster.blocks import SpreadRatings, read_events, transposed
from foretaste.data.interactions import sampling_step
from foretaste.data.training import Counts, TrainingData
from foretaste.fitted.state import Fitted
from foretaste.kernels.csr import CSR, count_keys
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad
from foretaste.rankers.history import strength_of
from foretaste.rankers.implicit_als import ImplicitALS, Regressions
from foretaste.recommender import read_described


def fit_implicit(ranker: ImplicitALS, events: Any, items: Any, users: Any) -> ImplicitALS:
    spread = events if isinstance(events, SpreadRatings) else read_events(events)
    workers, ids = spread.workers, (spread.users, spread.items)
    attributes = read_described(ids, users, items)
    blocks = workers.each(_strengths, spread.by_user.blocks, spread.column == "weights")
    by_user = spread.by_user._replace(blocks=blocks)
    counting = workers.each(_item_counts, blocks, len(spread.items))
    item_counts = reduce(np.add, workers.in_order(counting))
    counts = (spread.user_counts, item_counts)
    sides = (by_user, transposed(workers, by_user, item_counts))
    alpha = ranker.alpha_for(counts)

    def solve(side: int, own: Embeddings, other: Embeddings) -> None:
        (cuts, blocks), held = sides[side], workers.hold(other.factors.copy())
        spans = [slice(*span) for span in pairwise(cuts)]
        tasks = (
            workers.run(_improve, blocks[at], own.factors[rows].copy(), held, alpha, at=at)
            for at, rows in enumerate(spans)
        )
        for rows, solved in zip(spans, workers.in_order(tasks), strict=True):
            own.factors[rows] = solved

    ranking, data = ranker.alternate(counts, solve), TrainingData.blank(ids, attributes=attributes)
    if sampling_step(len(spread)) == 1:
        data = replace(data, events=replace(spread.sample(1), ratings=None))
    else:
        data = data.without_entries(Counts(data.counts.ratings, counts))
    return ranker.holding(Fitted(data, None, ranker.with_settings(), ranking))


def _strengths(block: CSR, is_weighted: bool) -> CSR:
    return block.with_data(
        strength_of(block.data) if is_weighted else np.ones(len(block.data), f32)
    )


def _item_counts(block: CSR, n_items: int) -> Array:
    return count_keys(block.indices, n_items)


def _improve(block: CSR, own: Array, other: Array, alpha: float) -> Array:
    """Solves a copy, so that running the task twice does no harm."""
    rows, others = (Embeddings(pad(each), np.zeros(len(each), f32)) for each in (own, other))
    Regressions.of(block, block.data, alpha).improve(rows, others)
    return rows.factors
