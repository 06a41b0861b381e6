"""Learning the weights: which of each example's best candidates did its person go on to have?"""

from collections.abc import Callable

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.best_columns import best_columns
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import ABSENT, concave
from foretaste.rankers.blend.holdout import Examples, Validation
from foretaste.rankers.blend.tables import Tables
from foretaste.rankers.blend.weights import Choices, Weights, fit_softmax

CANDIDATES = 100
MOST_HITS = 4  # an example counts as the root of its hits, up to this many

Gains = Callable[[Interactions], Array]


def weigh(tables: Tables, holdout: Validation, assumed: Weights, gains_of: Gains) -> Weights:
    """`tables` are learned from the holdout's rest."""
    values, counts = assumed.values.copy(), holdout.rest.item_counts
    for examples, learned in (holdout.usual, values[:2]), (holdout.short, values[2:]):
        used = assumed._replace(shortest=1) if examples is holdout.usual else assumed
        choices = _choices(tables, examples, counts, used, gains_of)
        choices = choices._replace(contexts=choices.contexts[:, : len(learned)])
        if len(choices.gains):
            learned[:] = fit_softmax(choices, learned.reshape(len(learned), -1)).reshape(
                learned.shape
            )
    return assumed._replace(values=values)


def _choices(
    tables: Tables, examples: Examples, counts: Array, assumed: Weights, gains_of: Gains
) -> Choices:
    histories, hits = examples
    catalogue, n, n_signals = tables.catalogue, histories.n_users, len(tables.signals)
    weights = assumed.by_length(tables.signals).take(histories.counts, axis=0, mode="clip")
    batch = tables.batch(histories, counts, weights)
    size, hit_gains = min(CANDIDATES, int(np.count_nonzero(counts))), gains_of(hits)
    features = np.empty((n, n_signals, 2, size), f32)
    gains, offsets = np.zeros((2, n, size), f32)
    hit_users, columns = hits.users(), np.arange(len(catalogue), dtype=np.int32)
    is_known = np.append(counts, 0)[catalogue.items] > 0

    def gather(first: int, last: int) -> None:
        signals = np.empty((last - first, n_signals, len(catalogue)), f32)
        logits = batch.logits(first, last, signals)
        best, scores = np.empty((last - first, size), np.int32), np.empty((last - first, size))
        seen = histories.indptr[first : last + 1], histories.indices
        best_columns(logits, columns, catalogue.column_of, is_known, *seen, best, scores)
        for place, own in enumerate(best):
            features[first + place, :, 0] = signals[place].take(own, axis=1)
        features[first:last, :, 1] = concave(features[first:last, :, 0])
        offsets[first:last][best < 0] = ABSENT
        span = slice(hits.indptr[first], hits.indptr[last])
        found = np.zeros((last - first, len(catalogue) + 1), f32)
        found[hit_users[span] - first, catalogue.column_of[hits.indices[span]]] = hit_gains[span]
        gains[first:last] = np.take_along_axis(found, best, 1) * (best >= 0)

    catalogue.in_blocks(gather, n, 2 * batch.work_each, n_signals // 4)
    features[:, [signal.profile == "theme" for signal in tables.signals]] = 0  # its weight is fixed
    totals = gains.sum(axis=1, keepdims=True)
    useful = np.flatnonzero(totals)
    gains = gains[useful] * np.sqrt(np.minimum(totals[useful], MOST_HITS)) / totals[useful]
    gains *= np.minimum(np.sqrt(totals[useful]), 1)  # a lone lesser hit counts as its own gain
    contexts = np.column_stack([np.ones(n, f32), assumed.length_terms(histories.counts)])
    flat = features[useful].reshape(len(useful), 2 * n_signals, size)
    return Choices(flat, gains, offsets[useful], contexts[useful])
