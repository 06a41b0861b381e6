"""The tables that the signals read, learned from who had what.

The powers, penalties and spans here were chosen on cuts of the training parts of MovieLens, Douban,
Gowalla, Book-Crossing and Amazon Beauty. The learned weights make up for much of their error.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from foretaste.data.blocks import gather
from foretaste.data.interactions import Interactions
from foretaste.data.sorting import pair_keys, sort_pairs
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.links import WHOLE_HISTORY, Pairs, strongest
from foretaste.kernels.randomized_svd import leading_vectors
from foretaste.kernels.sums import column_sums, moments, row_sums
from foretaste.kernels.threads import fixed_spans, over_spans, single_threaded_blas
from foretaste.rankers.blend.tables import Vectors
from foretaste.rankers.catalogue import Catalogue
from foretaste.rankers.history import lateness, strengths
from foretaste.rankers.links import (
    cooccurrences,
    gram_diagonal,
    regress_in_gram,
    regress_on_nearest,
    ridge_inverse,
    shuffled,
)

MOST_LINKS, LINKS_PER_TABLE = 300, 6_000_000
NEIGHBORS, NEIGHBORS_BESIDE_DENSE, OCCURRENCES_PER_NEIGHBOR = 100, 48, 60
# The dense regressions cover the items with enough users, if those hold enough of the entries.
MOST_DENSE, FEWEST_USERS, LEAST_SHARE = 4096, 15, 0.6
MOST_FACTORS, FINE_POWER = 32, 0.45
# The fine SVD needs this many users and items. With more than the most, it would be slow to score
# or large to fit.
FINE_FACTORS, FEWEST_FOR_FINE, MOST_FINE_ITEMS, MOST_FINE_USERS = 112, 2500, 12_000, 500_000
SEQUENCE_SPAN, SEQUENCE_AHEAD, SEQUENCE_REACH = 12, 3, 50
BIAS_PRIOR = 5  # ratings at the mean, counted in each user's and item's bias


def _lags(span: float, reach: int, before: float, after: float) -> Array:
    steps = np.arange(-reach, reach + 1)
    return (np.exp(-abs(steps) / span) * np.where(steps < 0, before, after)).astype(f32)


LAGS = {"next": _lags(1.5, 4, 0.5, 1), "later": _lags(8, 20, 0.5, 1), "earlier": _lags(8, 20, 1, 0)}


class Learner:
    """Takes entries whose items are columns, and whose `order`, if any, is `with_steps`'."""

    def __init__(self, entries: Interactions) -> None:
        self.entries = entries
        self.sample = shuffled(
            Interactions(*entries.csr()[:2], entries.n_items, order=entries.order)
        )
        self.lengths = np.maximum(self.sample.counts, 1).astype(f32)
        self.counts = np.maximum(self.sample.item_counts, 1).astype(f32)
        self.pairs = cooccurrences(self.sample, self.lengths**-0.3)
        self.k = min(MOST_LINKS, LINKS_PER_TABLE // entries.n_items)

    def links(self, name: str) -> CSR:
        if name in LAGS:
            return self._follows(name)
        learn = {"ease": self._ease, "neighbors": self._neighbors, "walk": self._walk}
        return learn.get(name, self._sequence)()

    def support(self, name: str) -> Pairs:
        """The pairs of entries that a table's link between two items rests on."""
        lags = _lags(1, SEQUENCE_REACH, 0, 1) > 0 if name == "sequence" else WHOLE_HISTORY
        lags = LAGS.get(name, lags)
        return self._in_order._replace(lags=lags) if len(lags) else self.pairs

    def prior(self, name: str) -> Array:
        entries = self.entries
        if name == "well rated":
            return _item_biases(entries.rated())
        if name == "popular":
            return np.sqrt(entries.item_counts)
        if name == "repeated":
            weights = strengths(entries)
        else:
            weights = np.exp(-self._lateness / (0.1 if name == "popular lately" else 0.01))
        return np.sqrt(np.bincount(entries.indices, weights, entries.n_items))

    def svd(self, rank: int | None = None, power: float = 0.25) -> Vectors:
        """PureSVD's vectors, where items are first divided by this power of their counts."""
        size = min(np.count_nonzero(self.sample.counts), np.count_nonzero(self.sample.item_counts))
        rank = rank or int(np.clip(0.6 * np.sqrt(size), 1, MOST_FACTORS))
        by_user, by_item = self.sample.csr(), self.pairs.occurrences.by_item
        basis, back = leading_vectors(by_user, by_item, rank, 0.5, power)[0], min(power, 0.35)
        return Vectors.of(basis * self.counts[:, None] ** back, self.counts ** -(power + back))

    def _walk(self) -> CSR:
        """RP3β (Paudel, Christoffel, Newell and Bernstein 2016)."""
        pairs = self.pairs._replace(user_weights=self.lengths**-0.7)
        return self._rows_scaled(pairs.strongest(self.counts**-0.35, self.k), -0.7)

    def _follows(self, name: str) -> CSR:
        k = self.k * 2 // 3 if name == "later" else self.k // 2
        return self._rows_scaled(self.support(name).strongest(self.counts**-0.3, k), -0.5)

    def _neighbors(self) -> CSR:
        diagonal = gram_diagonal(self.pairs)
        k = NEIGHBORS_BESIDE_DENSE if has_dense_head(self.sample.item_counts) else NEIGHBORS
        if self.entries.n_items > MOST_DENSE:
            budget = k * OCCURRENCES_PER_NEIGHBOR
            return regress_on_nearest(self.pairs, _penalty(diagonal), k, budget)
        near = strongest(self._gram.copy(), diagonal**-0.5, k)
        return regress_in_gram(self._gram, near, _penalty(diagonal))

    def _ease(self) -> CSR:
        """EASE (Steck 2019), with a penalty that grows with the item's count."""
        head = self._head
        if self.entries.n_items > MOST_DENSE:
            gram = cooccurrences(head.narrowed(self.sample), self.pairs.user_weights).dense(
                lower=True
            )
        else:
            columns = head.padded(16).items
            gram = self._gram[columns].take(columns, axis=1)
            gram[len(head) :] = gram[:, len(head) :] = 0
        inverse = ridge_inverse(gram, 2 * _penalty(gram_diagonal(self.pairs))[head.items])
        return head.widened(strongest(inverse, -1 / inverse.diagonal()[: len(head)], 2 * self.k))

    @single_threaded_blas()
    def _sequence(self) -> CSR:
        """A ridge regression from each prefix of a history, by recency, to the items that followed.

        After TALE (Park et al. 2025). The weights decay geometrically, so the sums over all
        prefixes are sums over pairs of entries, by their lag.
        """
        head, reach, steps = self._head, SEQUENCE_REACH, np.arange(SEQUENCE_REACH)
        pairs = _in_order(head.narrowed(self.sample))
        gram = pairs._replace(lags=_lags(SEQUENCE_SPAN, reach, 1, 1)).dense()
        ahead = np.convolve(np.exp(-steps / SEQUENCE_SPAN), np.exp(-steps / SEQUENCE_AHEAD))
        cross = pairs._replace(lags=np.r_[np.zeros(reach + 1), ahead[:reach]].astype(f32)).dense()
        inverse = ridge_inverse(gram, _penalty(np.maximum(gram.diagonal()[: len(head)], 1)))
        spans = fixed_spans(len(inverse), 512)
        over_spans(lambda a, b: np.matmul(inverse[a:b], cross, out=inverse[a:b]), spans)
        return head.widened(strongest(inverse, self.counts[head.items] ** -0.3, self.k))

    def _rows_scaled(self, links: CSR, power: float) -> CSR:
        links.data[:] *= np.repeat(self.counts**power, links.counts)
        return links

    @cached_property
    def _head(self) -> Catalogue:
        counts = self.sample.item_counts
        return Catalogue.most_had(counts, MOST_DENSE, min(FEWEST_USERS, counts.max()))

    @cached_property
    def _gram(self) -> Array:
        return self.pairs.dense()

    @cached_property
    def _in_order(self) -> Pairs:
        return _in_order(self.sample)

    @cached_property
    def _lateness(self) -> Array:
        assert self.entries.times is not None
        return lateness(self.entries.times)


def has_dense_head(counts: Array) -> bool:
    head = Catalogue.most_had(counts, MOST_DENSE, FEWEST_USERS)
    return len(head) > 1 and counts[head.items].sum() >= LEAST_SHARE * counts.sum()


def fine_rank(entries: Interactions) -> int:
    """0 if there is to be no fine SVD."""
    n_items = len(Catalogue.most_had(entries.item_counts))
    is_affordable = n_items <= MOST_FINE_ITEMS and entries.n_users <= MOST_FINE_USERS
    return FINE_FACTORS * (is_affordable and min(entries.n_users, n_items) >= FEWEST_FOR_FINE)


def _penalty(diagonal: Array) -> Array:
    return diagonal + 8 * np.sqrt(diagonal[diagonal > 1e-6].mean())


def _in_order(entries: Interactions) -> Pairs:
    assert entries.order is not None
    steps = entries.order - entries.order.min(initial=0)
    n_steps = int(steps.max(initial=0)) + 1
    keys = pair_keys(entries.users(), steps, n_steps)
    positions = sort_pairs(keys, entries.n_users, n_steps).positions
    return cooccurrences(replace(entries, indices=gather(entries.indices, positions)))


def _item_biases(rated: Interactions) -> Array:
    """How far above the mean each item is rated, once harsh and generous users are allowed for."""
    biases: Array = np.zeros(rated.n_items)
    if len(rated) and rated.ratings is not None:
        rows, mean = rated.csr(rated.ratings), float(rated.ratings.mean(dtype=float))
        by_user, by_item, counts, _ = moments(rows, rated.n_items, mean)
        for _ in range(2):
            own = (by_user - row_sums(rows, biases)) / (rated.counts + BIAS_PRIOR)
            biases = (by_item - column_sums(rows, own, rated.n_items)) / (counts + BIAS_PRIOR)
    return biases
