"""Columns for the items that are known by their attributes alone."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import ALIGNMENT
from foretaste.rankers.blend.content import Content
from foretaste.rankers.blend.tables import Tables, Vectors
from foretaste.rankers.catalogue import Catalogue

MOST_COLD = 20_000  # beyond this, those that are expected to be most popular are kept


def described(table: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """The item table's row for each column, which is all null in the padding."""
    rows = pl.Series(catalogue.items).set(pl.Series(catalogue.items < 0), None)
    return table.select(pl.all().gather(rows))


def with_cold_items(
    tables: Tables, content: Content, table: pl.DataFrame
) -> tuple[Tables, Content]:
    """The tables with every column's likeness read anew, and with new cold columns.

    A cold item's SVD vector and priors come from the content's regression, learned here if need be.
    """
    n_warm, svd = tables.n_warm, tables.vectors["svd"]
    warm = replace(tables.catalogue, items=tables.catalogue.items[:n_warm])
    if not content.regression.size:
        targets = np.column_stack([svd.scored, *tables.priors.values()])[:n_warm]
        content = content.predicting(described(table, warm), targets)
    likeness, guesses, is_described = content.describe(table)
    rank, cold = len(svd.codes), np.flatnonzero(is_described & (warm.column_of < 0))
    popularity = guesses[:, rank + list(tables.priors).index("popular")]
    cold = np.sort(cold[np.argsort(-popularity[cold], kind="stable")[:MOST_COLD]])
    catalogue = replace(warm, items=np.append(warm.items, cold.astype(np.int32))).padded(ALIGNMENT)
    is_item = (catalogue.items >= 0)[:, None]
    guesses = (guesses[catalogue.items] * is_item)[n_warm:]

    def joined(old: Array, new: Array) -> Array:
        return np.concatenate([old[..., :n_warm], new.astype(old.dtype)], axis=-1)

    def extended(old: Vectors, new: Vectors) -> Vectors:
        return Vectors(joined(old.codes, new.codes), joined(old.scales, new.scales))

    root_counts = np.maximum(popularity[catalogue.items[n_warm:]], f32(1))
    vectors = {
        name: extended(old, Vectors.of(np.zeros((len(guesses), len(old.codes)))))
        for name, old in tables.vectors.items()
    } | {
        "svd": extended(svd, Vectors.of(guesses[:, :rank], 1 / root_counts)),
        "attributes": Vectors.of(likeness[catalogue.items] * is_item),
    }
    guessed = zip(tables.priors.items(), guesses.T[rank:], strict=True)
    priors = {name: joined(old, new) for (name, old), new in guessed}
    return replace(tables, catalogue=catalogue, vectors=vectors, priors=priors), content
