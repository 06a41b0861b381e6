"""A blend in a model file."""

from dataclasses import replace

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG, RankerData
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import ALIGNMENT
from foretaste.rankers.blend.content import Content
from foretaste.rankers.blend.present import Present
from foretaste.rankers.blend.signals import BY_NAME, RatingMoments
from foretaste.rankers.blend.tables import (
    FACTORED,
    LINKED,
    MOST_RANK,
    Tables,
    Vectors,
    names_in,
    prior_names,
    stacked,
)
from foretaste.rankers.blend.weights import Weighed, Weights
from foretaste.rankers.catalogue import Catalogue
from foretaste.rankers.history import with_steps
from foretaste.rankers.links import links_where, restore_links, store_links, well_supported
lazy from foretaste.rankers.blend.learning import Learner

BOUND = {"least": -1e6, "below": 1e6}  # far beyond anything learned, and far from overflowing


def store_blend(
    archive: Archive,
    tables: Tables,
    weighed: Weighed,
    content: Content | None,
    present: Present | None,
) -> None:
    tables.catalogue.store(archive)
    store_links(archive.section("links"), tables.links, tables.n_warm, np.float16)
    for name, vectors in tables.vectors.items():
        archive.section(name).put(**vectors._asdict())
    archive.put(
        signals=[signal.name for signal in tables.signals],
        warm=tables.n_warm,
        priors=np.array([*tables.priors.values()]),
        **tables.moments._asdict(),
        entries=weighed.entries,
        hits=weighed.hits,
        **weighed.weights._asdict(),
    )
    if content is not None:
        content.store(archive.section("content"))
    if present is not None:
        archive.section("present").put(**present._asdict())


def restore_blend(
    archive: Archive, data: RankerData
) -> tuple[Tables, Weighed, Content | None, Present | None]:
    names = archive.fact("signals", list)
    require(all(type(n) is str and n in BY_NAME for n in names), "the ranker has unknown signals")
    require(names == [name for name in BY_NAME if name in names], "its signals are out of order")
    require({"walk (all)", "svd (all)", "popular"} <= {*names}, "the ranker lacks a signal")
    signals = [BY_NAME[name] for name in names]
    catalogue = Catalogue.restore(archive, len(data.item_counts), ALIGNMENT)
    width, n_warm = len(catalogue), archive.fact("warm", int)
    require(0 < n_warm <= width and n_warm % ALIGNMENT == 0, "the ranker's columns are miscounted")
    n_rows = n_warm * len(names_in(signals, LINKED))
    links = restore_links(archive.section("links"), n_rows, n_warm, np.float16)
    vectors = {name: _vectors(archive.section(name), width) for name in names_in(signals, FACTORED)}
    rows = archive.array("priors", f32, len(prior_names(signals)), width, least=-1e30, below=1e30)
    priors = dict(zip(prior_names(signals), rows, strict=True))
    typical, shortest = archive.number("typical", 0), archive.fact("shortest", int)
    require(typical < 15 and 0 < shortest < 2**22, "the ranker's lengths are out of range")
    weights = Weights(archive.array("values", f32, 3, len(signals), 2, **BOUND), typical, shortest)
    content = None
    if "attributes" in vectors:
        n_targets = len(vectors["svd"].codes) + len(priors)
        content = Content.restore(archive.section("content"), n_targets)
    moments = RatingMoments(archive.number("mean"), archive.number("deviation", 1e-300))
    tables = Tables(signals, catalogue, n_warm, links, vectors, priors, moments)
    entries = archive.fact("entries", int) if "entries" in archive else 0
    present = None
    if "present.end" in archive and "popular lately" in names:
        present = Present(archive.number("present.end"), archive.number("present.span", 1e-9))
    return tables, Weighed(weights, signals, entries, archive.fact("hits", int)), content, present


def _vectors(archive: Archive, width: int) -> Vectors:
    codes = archive.array("codes", np.int8, None, width)
    require(0 < len(codes) <= MOST_RANK, "the ranker's vectors have the wrong shape")
    return Vectors(codes, archive.array("scales", f32, 2, width, **BOUND))


def anonymous(tables: Tables, entries: Interactions) -> Tables:
    """Without the links, vectors and priors that rest on so few users that they could name them."""
    warm = replace(tables.catalogue, items=tables.catalogue.items[: tables.n_warm])
    learner = Learner(warm.narrowed(with_steps(entries) if "next" in tables.linked else entries))
    links = [well_supported(tables.links_of(n), learner.support(n)) for n in tables.linked]
    is_thin = np.zeros(len(tables.catalogue), np.bool_)
    is_thin[: tables.n_warm] = learner.entries.item_counts < FEWEST_TO_HIDE_AMONG
    return _blanked(tables, stacked(links), is_thin, kept=("popular", "attributes"))


def without_gone_items(tables: Tables) -> Tables:
    """With nothing left in the columns whose items are gone."""
    links, is_gone = tables.links, tables.catalogue.items < 0
    is_stale = is_gone[links.indices] | is_gone[links.owners() % tables.n_warm]
    return _blanked(tables, links_where(links, ~is_stale), is_gone, kept=())


def _blanked(tables: Tables, links: CSR, columns: Array, kept: tuple[str, ...]) -> Tables:
    def blank(name: str, values: Array) -> Array:
        return values if name in kept else np.where(columns, values.dtype.type(0), values)

    vectors = {
        name: Vectors(blank(name, codes), blank(name, scales))
        for name, (codes, scales) in tables.vectors.items()
    }
    priors = {name: blank(name, prior) for name, prior in tables.priors.items()}
    return replace(tables, links=links, vectors=vectors, priors=priors)
