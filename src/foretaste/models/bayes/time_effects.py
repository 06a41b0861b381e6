"""Day and session biases: what a user's ratings share for being given close together in time.

The day bias is Koren's (2009).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import row_spans
from foretaste.kernels.gibbs import draw_effects
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import over_spans

WINDOWS = 86_400, 600, 60  # seconds
# An effect that nearly every rating has to itself cannot be told from noise, and one that nearly
# repeats the longer window's adds nothing.
MOST_GROUPS_PER_RATING, LEAST_GROWTH = 0.75, 1.05
_PERIOD_BITS = 32


def keys_of(users: Array, times: Array, seconds: int) -> Array:
    """One sortable number for a user and a period."""
    periods = times // seconds + 2 ** (_PERIOD_BITS - 1)
    return (users.astype(np.int64) << _PERIOD_BITS) + periods.clip(0, 2**_PERIOD_BITS - 1)


class WindowSampler:
    """effect(user, period) ~ Normal(0, 1 / precision), for one length of period."""

    def __init__(self, by_user: CSR, times: Array, seconds: int) -> None:
        self.seconds = seconds
        self.groups, keys = np.empty(len(times), np.uint32), list[Array]()
        # Sorting all the keys at once would take 40 bytes for each rating.
        for users, block in Interactions(*by_user[:2], 0, times=times).in_blocks():
            own = keys_of(users.repeat(block.counts), block.columns["times"], seconds)
            distinct, groups = np.unique(own, return_inverse=True)
            self.groups[by_user.indptr[users[0]] :][: len(own)] = groups + sum(map(len, keys))
            keys.append(distinct)
        self.keys = np.concatenate(keys)
        self.indptr = np.searchsorted(self.keys, np.arange(by_user.n_rows + 1) << _PERIOD_BITS)
        self.effects, self.means, self.summed = np.zeros((3, len(self.keys)), f32)
        self.precision = 30.0

    @classmethod
    def for_times(cls, by_user: CSR, times: Array | None) -> list[Self]:
        samplers: list[Self] = []
        groups = by_user.n_rows
        for seconds in () if times is None else WINDOWS:
            assert times is not None
            sampler = cls(by_user, times, seconds)
            if len(sampler.keys) > MOST_GROUPS_PER_RATING * len(times):
                break
            if len(sampler.keys) > LEAST_GROWTH * groups:
                samplers.append(sampler)
                groups = len(sampler.keys)
        return samplers

    def draw(
        self,
        by_user: CSR,
        residuals: Array,
        totals: Array,
        item_precisions: Array,
        random: np.random.Generator,
    ) -> None:
        noise = random.standard_normal(len(self.keys), f32)
        layout = by_user, self.groups, self.indptr
        state = residuals, totals, self.effects, self.means
        prior = item_precisions, self.precision, noise
        over_spans(draw_effects, row_spans(by_user, 5), *layout, *prior, *state)
        squares = float(np.square(self.effects).sum(dtype=np.float64))
        self.precision = random.gamma(1 + len(self.keys) / 2) / (0.01 + squares / 2)


@dataclass(frozen=True, eq=False)
class TimeEffects:
    """The fitted effects on the latent scale. A period in which the user rated nothing has none."""

    windows: dict[int, tuple[Array, Array]]  # seconds: sorted keys, and their effects
    n_users: int

    @classmethod
    def of(cls, samplers: list[WindowSampler], n_users: int, samples: int) -> Self:
        return cls(
            {each.seconds: (each.keys, each.summed / f32(samples)) for each in samplers}, n_users
        )

    def at(self, users: Array, times: Array) -> Array:
        shift = np.zeros(len(users))
        for seconds, (keys, effects) in self.windows.items():
            wanted = keys_of(users, times, seconds)
            places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            shift += np.where(keys[places] == wanted, effects[places], 0)
        return shift

    def take(self, users: Array) -> TimeEffects:
        """`users` has each row's old number, or −1."""
        numbers = np.full(self.n_users, -1)
        numbers[users[users >= 0]] = np.flatnonzero(users >= 0)
        windows = {}
        for seconds, (keys, effects) in self.windows.items():
            keys = (numbers[keys >> _PERIOD_BITS] << _PERIOD_BITS) + keys % 2**_PERIOD_BITS
            order = np.argsort(keys)[np.count_nonzero(keys < 0) :]
            if len(order):
                windows[seconds] = keys[order], effects[order]
        return TimeEffects(windows, len(users))

    def within(self, ratings: Interactions) -> TimeEffects:
        """Without the periods that hold none of these ratings, which would date forgotten ones."""
        if ratings.times is None:  # a file of format 1 has effects, and no times to check them by
            return self
        windows = {}
        for seconds, (keys, effects) in self.windows.items():
            if (kept := np.isin(keys, keys_of(ratings.users(), ratings.times, seconds))).any():
                windows[seconds] = keys[kept], effects[kept]
        return TimeEffects(windows, self.n_users)

    def store(self, archive: Archive) -> None:
        archive.put(windows=list(self.windows))
        for seconds, (keys, effects) in self.windows.items():
            archive.section(str(seconds)).put(keys=keys, effects=effects)

    @classmethod
    def restore(cls, archive: Archive, n_users: int) -> Self:
        windows = {}
        for seconds in archive.fact("windows", list):
            require(type(seconds) is int and 0 < seconds < 2**32, "a time window is out of range")
            section = archive.section(str(seconds))
            keys = section.array("keys", np.int64, None, least=0, below=n_users << _PERIOD_BITS)
            require(len(keys) and (keys[1:] > keys[:-1]).all(), "time effects are out of order")
            windows[seconds] = keys, section.array("effects", f32, len(keys))
        return cls(windows, n_users)
