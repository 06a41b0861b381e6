"""A blend's tables, and the scores that given weights make of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import (
    ABSENT,
    LINKS,
    ONWARD,
    ONWARD_ITEMS,
    PRIOR,
    THEME,
    VECTORS,
    Program,
    add_signals,
)
from foretaste.kernels.simd import LANES
from foretaste.rankers.blend import signals as defined
from foretaste.rankers.blend.signals import RatingMoments, Signal, profiles
from foretaste.rankers.catalogue import Catalogue

LINKED = "ease", "neighbors", "walk", "next", "later", "earlier", "sequence"
FACTORED = "svd", "fine svd", "attributes"
MOST_RANK = 128
_NO_SIGNALS = np.empty((0, 0, 0), f32)


class Vectors(NamedTuple):
    """A vector for each column, in bytes."""

    codes: Array  # int8 (rank, columns)
    scales: Array  # (2, columns): what 1 stands for in an item that is scored, and in a history

    @classmethod
    def of(cls, vectors: Array, in_history: Array | float = 1.0) -> Vectors:
        units = np.abs(vectors).max(axis=1, initial=0) / 127
        codes = np.rint(vectors / np.maximum(units, 1e-30)[:, None]).astype(np.int8)
        return cls(np.ascontiguousarray(codes.T), np.array([units, units * in_history], f32))

    @property
    def scored(self) -> Array:
        return (self.codes * self.scales[0]).T


@dataclass(frozen=True, eq=False)
class Tables:
    signals: list[Signal]
    catalogue: Catalogue  # the warm columns, then those of items known by their attributes alone
    n_warm: int
    links: CSR  # the warm columns' rows of each table in `linked`, one table under another
    vectors: dict[str, Vectors]
    priors: dict[str, Array]
    moments: RatingMoments

    @cached_property
    def linked(self) -> list[str]:
        return names_in(self.signals, LINKED)

    def links_of(self, name: str) -> CSR:
        first = self.linked.index(name) * self.n_warm
        indptr = self.links.indptr[first : first + self.n_warm + 1]
        span = slice(indptr[0], indptr[-1])
        return CSR(indptr - indptr[0], self.links.indices[span], self.links.data[span])

    @property
    def personal(self) -> list[str]:
        """The tables that are read with a history."""
        return [*self.linked, *self.vectors]

    def terms(self, name: str, sources: Array, targets: Array) -> Array:
        """What each source column adds to each target's signal, by target. −1 is no column."""
        if name in self.vectors:
            codes, scales = self.vectors[name]
            left = codes[:, targets] * (scales[0, targets] * (targets >= 0))
            return np.einsum(
                "ft,fs->ts", left, codes[:, sources] * scales[1, sources] * (sources >= 0)
            )
        linked = np.flatnonzero((sources >= 0) & (sources < self.n_warm))
        rows = self.links.take(self.linked.index(name) * self.n_warm + sources[linked])
        places = np.full(len(self.catalogue) + 1, len(targets), np.int32)
        places[targets] = np.arange(len(targets))
        out = np.zeros((len(targets) + 1, len(sources)), f32)
        out[places[rows.indices], linked[rows.owners()]] = rows.data
        return out[places[targets]]

    @cached_property
    def profile_names(self) -> list[str]:
        return sorted({signal.profile for signal in self.signals} - {defined.ONWARD, ""})

    @cached_property
    def program(self) -> Program:
        dense = [np.where(self.catalogue.items < 0, f32(ABSENT), f32(0))]
        places = {name: (at * self.n_warm, 0, 0) for at, name in enumerate(self.linked)}
        for name, prior in self.priors.items():
            places[name] = 0, 0, len(dense)
            dense.append(prior)
        first = 0
        for name, (codes, scales) in self.vectors.items():
            places[name] = first, len(codes), len(dense)
            dense += [*scales]
            first += len(codes)
        steps = []
        for table, profile, *_ in self.signals:
            if profile in self.profile_names:
                kind = THEME if profile == "theme" else VECTORS if table in self.vectors else LINKS
                steps.append((kind, self.profile_names.index(profile), *places[table]))
            else:
                steps.append((ONWARD if profile else PRIOR, 0, *places[table]))
        codes = np.concatenate([vectors.codes for vectors in self.vectors.values()])
        by_column = np.zeros((codes.shape[1], len(codes) + LANES), np.int8)
        by_column[:, : len(codes)] = codes.T
        rows = np.array(dense, f32)
        return Program(np.array(steps), *self.links, codes, by_column, rows, self.n_warm)

    def batch(self, history: Interactions, item_counts: Array, weights: Array) -> Batch:
        columns = self.catalogue.column_of[history.indices]
        rows = profiles(self.profile_names, history, item_counts, self.moments)
        peaks = np.empty((history.n_users, len(self.signals)), f32)
        return Batch(self, history, columns, rows, weights, peaks)


class Batch(NamedTuple):
    """Some people's histories and weights, ready to be scored."""

    tables: Tables
    history: Interactions
    columns: Array
    profiles: Array
    weights: Array  # float32 (people, signals, 4)
    peaks: Array  # what each person's signals were divided by, once they are scored

    @property
    def work_each(self) -> float:
        length = len(self.columns) / max(len(self.weights), 1)
        return len(self.tables.signals) * (len(self.tables.catalogue) / 3 + 50 * length)

    def logits(self, first: int, last: int, signals: Array = _NO_SIGNALS) -> Array:
        """For these people, the logarithm of each column's chance."""
        width, indptr = len(self.tables.catalogue), self.history.indptr[first : last + 1]
        room = max(int(indptr[-1] - indptr[0]), ONWARD_ITEMS, MOST_RANK) + 1
        out = np.empty((last - first, width), f32)
        scratch = np.empty(width, f32), np.empty(room, f32), np.empty(room, np.int32)
        add_signals(
            *(indptr, self.columns, self.profiles, self.weights[first:last]),
            *self.tables.program,
            *(*scratch, np.empty(room, f32), np.empty(LANES, f32)),
            *(signals, self.peaks[first:last], out),
        )
        if self.history.weights is not None:
            self._add_repeats(indptr, self.history.weights, out)
        return out

    def _add_repeats(self, indptr: Array, weights: Array, logits: Array) -> None:
        """An item that was had w times gains the share w − 1 of all that its person has had."""
        span, people = slice(indptr[0], indptr[-1]), np.repeat(range(len(logits)), np.diff(indptr))
        weights, columns = weights[span], self.columns[span]
        again = np.flatnonzero((weights > 1) & (columns >= 0))
        shares = (weights[again] - 1) / np.bincount(people, weights)[people[again]]
        places = people[again], columns[again]
        logits[places] = np.logaddexp(logits[places], np.log(shares))


def names_in(signals: list[Signal], kinds: tuple[str, ...]) -> list[str]:
    return [name for name in kinds if any(signal.table == name for signal in signals)]


def prior_names(signals: list[Signal]) -> list[str]:
    return [signal.table for signal in signals if not signal.profile]


def stacked(tables: list[CSR]) -> CSR:
    counts, indices, data = zip(*((t.counts, t.indices, t.data) for t in tables), strict=True)
    return CSR(indptr_from(np.concatenate(counts)), np.concatenate(indices), np.concatenate(data))


def rounded(links: CSR) -> CSR:
    """Scaled to about 1, and rounded as a model file will round them."""
    scale = 16 / max(np.abs(links.data).max(initial=0), f32(1e-20))
    return links.with_data((links.data * f32(scale)).astype(np.float16).astype(f32))
