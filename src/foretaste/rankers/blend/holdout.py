"""A slice of the training data that stands in for what people will have next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.jit import Array, f32

MOST_EXAMPLES, MOST_EXAMPLES_IN_ORDER = 3000, 6000
RANDOM_SHARE, LATEST_SHARE = 0.12, 0.1
FEWEST_RETURNING = 500  # users with entries on both sides of a cut in time
WANTED_HITS, MOST_LAST = 6000, 5  # with few users, more of each one's last entries are held out
PATIENCE, LEAST_WEIGHT = 0.85, 0.4  # a hit's weight falls by the first for each entry before it
NEWCOMER_SHARE, MOST_NEWCOMERS, NEWCOMER_EXAMPLES = 0.08, 300, 900


class Examples(NamedTuple):
    histories: Interactions
    hits: Interactions  # what the person of each row went on to have, weighted by how soon


class Validation(NamedTuple):
    rest: Interactions
    usual: Examples
    short: Examples


def shortest_usual(entries: Interactions) -> int:
    """Histories shorter than this are too rare in the data to be learned from as they are."""
    lengths = entries.counts[entries.counts > 0]
    return int(np.quantile(lengths, 0.05, method="lower")) if len(lengths) else 1


def hold_out(entries: Interactions, shortest: int, random: np.random.Generator) -> Validation:
    """`order`, if any, is `with_steps`'. Some users are left out whole, to act as newcomers."""
    users = random.permutation(np.flatnonzero(entries.counts > 1))
    n_new = min(int(NEWCOMER_SHARE * len(users)), MOST_NEWCOMERS) if shortest > 2 else 0
    newcomers, users = users[:n_new], users[n_new:]
    held, is_cut_in_time = _later(entries, len(users), random)
    n_held = np.diff(np.searchsorted(np.flatnonzero(held), entries.indptr))[users]
    users = users[(n_held > 0) & (n_held < entries.counts[users])]
    users = np.sort(users[: MOST_EXAMPLES if entries.order is None else MOST_EXAMPLES_IN_ORDER])
    hits = _soonest_first(entries.where(held).take(users))
    if not is_cut_in_time:
        held &= np.repeat(np.isin(np.arange(entries.n_users), users), entries.counts)
    held |= np.repeat(np.isin(np.arange(entries.n_users), newcomers), entries.counts)
    rest = entries.where(~held)
    turns = np.tile(newcomers, min(NEWCOMER_EXAMPLES // max(n_new, 1), 20))
    short = _beginnings(entries.take(turns), shortest, random)
    return Validation(rest, Examples(rest.take(users), hits), short)


def latest_entries(entries: Interactions) -> Array | None:
    """A mask of the latest entries of all, if enough users who came before return in them."""
    if entries.times is None:
        return None
    late = entries.times >= np.quantile(entries.times, 1 - LATEST_SHARE, method="lower")
    n_late = np.diff(np.searchsorted(np.flatnonzero(late), entries.indptr))
    n_returning = np.count_nonzero((n_late > 0) & (n_late < entries.counts))
    return late if n_returning >= FEWEST_RETURNING else None


def _later(entries: Interactions, n_users: int, random: np.random.Generator) -> tuple[Array, bool]:
    """The latest entries of all if there are such, else of each user, else any."""
    if (late := latest_entries(entries)) is not None:
        return late, True
    if entries.order is None:
        return random.random(len(entries), f32) < RANDOM_SHARE, False
    last = np.clip(entries.counts // 4, 1, np.clip(WANTED_HITS // max(n_users, 1), 1, MOST_LAST))
    return -entries.order < np.repeat(last, entries.counts), False


def _soonest_first(hits: Interactions) -> Interactions:
    """With weights that fall the longer an entry comes after the history."""
    if hits.order is None or not len(hits):
        return replace(hits, weights=None)
    waits = hits.order - np.minimum.reduceat(hits.order, hits.indptr[:-1])[hits.users()]
    return replace(hits, weights=np.maximum(PATIENCE**waits, LEAST_WEIGHT).astype(f32))


def _beginnings(entries: Interactions, shortest: int, random: np.random.Generator) -> Examples:
    """A few entries of each history, with others as the hits.

    A newcomer who rates names things from any time. One who clicks is at the start of a sequence.
    """
    users = entries.users()
    given = np.exp(random.uniform(0, np.log(shortest / 2 + 1), entries.n_users)).astype(int)[users]
    is_sequence = entries.order is not None and entries.ratings is None
    keys = entries.columns["order"] if is_sequence else random.random(len(entries))
    places = np.empty(len(entries), np.int64)
    places[np.lexsort((keys, users))] = np.arange(len(entries)) - entries.indptr[users]
    if is_sequence:
        places -= random.integers(np.maximum(entries.counts - shortest, 0) + 1)[users]
    is_hit = (places >= given) & (places < given + MOST_LAST if is_sequence else True)
    return Examples(
        entries.where((places >= 0) & (places < given)),
        replace(entries.where(is_hit), weights=None),
    )
