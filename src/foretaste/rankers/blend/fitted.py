"""A fitted blend: its scores, lists and reasons."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.fitted.archive import Archive
from foretaste.fitted.correlation import shrunk
from foretaste.fitted.ranking import FittedRanker, People, RankerData
from foretaste.fitted.scorer import Revision
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import concave
from foretaste.rankers.blend.cold import with_cold_items
from foretaste.rankers.blend.content import Content
from foretaste.rankers.blend.present import Present
from foretaste.rankers.blend.signals import BY_NAME
from foretaste.rankers.blend.storage import anonymous, store_blend, without_gone_items
from foretaste.rankers.blend.tables import Batch, Tables
from foretaste.rankers.blend.weights import Weighed, Weights
from foretaste.rankers.catalogue import fill_up
from foretaste.rankers.history import with_steps

LEAST_LOGIT = -60.0  # an item with no column scores below this, by its count


@dataclass(frozen=True, eq=False)
class FittedBlend(FittedRanker):
    """A score is the chance that the item is the next new one that the person has."""

    parts: Tables
    weighed: Weighed
    content: Content | None
    present: Present | None
    data: RankerData

    estimates_falls = True

    @property
    def weights(self) -> Weights:
        return self.weighed.weights

    def scores(self, people: People) -> Array:
        batch, catalogue = self._batch(people.history), self.parts.catalogue
        out = np.empty(people.history.shape)

        def fill(first: int, last: int) -> None:
            chances = _chances(batch.logits(first, last))
            out[first:last] = catalogue.by_item(chances, self._floors)

        catalogue.in_blocks(fill, len(out), batch.work_each)
        return out

    def score(self, people: People, persons: Array, items: Array) -> Array:
        batch, catalogue = self._batch(people.history), self.parts.catalogue
        columns, logits = catalogue.column_of[items], np.empty(len(items), f32)

        def fill(first: int, last: int) -> None:
            span = slice(*np.searchsorted(persons, [first, last]))
            if span.stop > span.start:
                logits[span] = batch.logits(first, last)[persons[span] - first, columns[span]]

        catalogue.in_blocks(fill, len(people.rows), batch.work_each)
        return np.where(columns >= 0, _chances(logits), self._floors[items])

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        return self.top_scaled(people, eligible, excluded, n, None)

    def top_scaled(
        self, people: People, eligible: Array, excluded: CSR, n: int, scales: Array | None
    ) -> tuple[Array, Array]:
        batch, catalogue = self._batch(people.history), self.parts.catalogue
        offsets = None if scales is None else np.log(scales[catalogue.items]).astype(f32)

        def logits_of(first: int, last: int) -> Array:
            logits = batch.logits(first, last)
            return logits if offsets is None else np.add(logits, offsets, out=logits)

        items, logits = catalogue.top(logits_of, batch.work_each, eligible, excluded, n)
        lists = items, np.where(items < 0, -np.inf, _chances(logits))
        if len(items) and items[:, -1].min() < 0:
            floors = self._floors if scales is None else self._floors * scales
            spare = np.flatnonzero(eligible & (catalogue.column_of < 0))
            spare = spare[np.argsort(-floors[spare], kind="stable")]
            fill_up(lists, spare, floors[spare], excluded)
        return lists

    def item_vectors(self) -> Array:
        return self._unit_vectors

    def similarities(self, item: int) -> Array | None:
        """By the vectors, where the cosine of who had what cannot be had."""
        counts = self.data.item_counts
        if counts[item] and len(self.data.interactions):
            return None
        vectors = self._unit_vectors
        return shrunk(np.einsum("if,f->i", vectors, vectors[item]).clip(-1, 1), counts + 1)

    def contributions(self, history: Interactions, items: Array) -> Array:
        """For one person, by item and by entry: how far the logit falls without the entry."""
        tables, batch = self.parts, self._batch(history)
        signals = np.empty((1, len(tables.signals), len(tables.catalogue)), f32)
        batch.logits(0, 1, signals)
        columns = tables.catalogue.column_of[items]
        is_cold = (columns >= tables.n_warm)[:, None]
        linear, curved = np.where(is_cold[..., None], *np.split(batch.weights, 2, 2)[::-1]).T
        terms = {name: tables.terms(name, batch.columns, columns) for name in tables.personal}
        falls = np.zeros((len(items), len(history)), f32)
        for step, (table, profile, *_) in enumerate(tables.signals):
            if profile in tables.profile_names:
                weights = batch.profiles[tables.profile_names.index(profile)]
                share, whole = terms[table] * (weights / batch.peaks[0, step]), signals[0, step]
                whole = whole[columns, None]
                if profile == "theme":
                    share *= 2 * np.sqrt(whole)
                falls += linear[step, :, None] * share
                falls += curved[step, :, None] * (concave(whole) - concave(whole - share))
        return falls

    def falls(self, history: Interactions, items: Array, entries: Array) -> Array:
        """Leaving an entry out must not shuffle ties in time, or change when the person left."""
        if history.times is not None or history.order is not None:
            history = with_steps(history)
        if history.times is not None and len(history):
            history = replace(history, times=np.full_like(history.times, history.times.max()))
        return super().falls(history, items, entries)

    def revised(self, revision: Revision, data: RankerData) -> FittedBlend | None:
        """Histories are read afresh for each list, so only the items' side can change."""
        tables, sources = self.parts, revision.sources[ITEMS]
        is_redescribed = data.item_attributes is not self.data.item_attributes
        is_first_described = self.data.item_table is None and data.item_table is not None
        if is_first_described and len(data.interactions):
            return None
        if not revision.keeps_rows(ITEMS, tables.catalogue.n_items):
            tables = replace(tables, catalogue=tables.catalogue.renumbered(sources))
            tables = without_gone_items(tables) if revision.forgets else tables
        if is_redescribed and self.content is not None and data.item_table is not None:
            tables = with_cold_items(tables, self.content, data.item_table)[0]
        return replace(self, parts=tables, data=data)

    def carried_over(self) -> Weighed:
        return self.weighed

    def store(self, archive: Archive) -> None:
        tables, content, table = self.parts, self.content, self.data.item_table
        if not archive.with_ratings and len(self.data.interactions):
            tables = anonymous(tables, self.data.interactions)
            if content is not None and table is not None:  # its regression echoes rare items too
                unlearned = replace(content, regression=content.regression[:0])
                tables, content = with_cold_items(tables, unlearned, table)
        store_blend(archive, tables, self.weighed, content, self.present)

    def facts(self) -> dict[str, Any]:
        """A signal's weight is how far it lifts its best item's logit, at the typical length."""
        lifts = self.weights.values[0] @ [1, *concave(np.ones(1))]
        named = zip(self.parts.signals, lifts.round(2).tolist(), strict=True)
        return {
            "held_out_entries": self.weighed.hits,
            "weights": {s.name: lift for s, lift in named},
        }

    def _batch(self, history: Interactions) -> Batch:
        weights = self.weighed.by_length.take(history.counts, axis=0, mode="clip")
        if self.present is not None:
            lately = self.parts.signals.index(BY_NAME["popular lately"])
            weights[:, lately, ::2] += self.present.lifts(history)[:, None]
        return self.parts.batch(history, self.data.item_counts, weights)

    @cached_property
    def _floors(self) -> Array:
        counts = self.data.item_counts
        return np.exp(LEAST_LOGIT) * (counts + 1) / (counts.max(initial=0) + 2)

    @cached_property
    def _unit_vectors(self) -> Array:
        """For each item, the SVD's direction beside the attributes'."""
        parts = [
            _unit(vectors.scored)
            for name, vectors in self.parts.vectors.items()
            if name != "fine svd"
        ]
        return np.ascontiguousarray(self.parts.catalogue.by_item(_unit(np.hstack(parts)).T, 0).T)


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), f32(1e-20))


def _chances(logits: Array) -> Array:
    return np.exp(logits.astype(np.float64).clip(LEAST_LOGIT, -LEAST_LOGIT))
