"""The signals. Each reads one table with one profile, which weighs the entries of a history."""

from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.jit import Array, f32
from foretaste.rankers.history import steps_back, strengths

ONWARD = "onward"  # in the place of a history, the best items of the signal before
NOBODY = ""  # a prior reads no history

_STEPS = np.arange(128)
_DECAYS = {f"last {span}": np.exp(-_STEPS / span) for span in (3, 12)} | {
    name: np.equal(_STEPS, step) for step, name in enumerate(["last", "second last", "third last"])
}
# Each recency profile by steps back. A weight too small to matter is 0, which skips its entry.
RECENCY = {name: np.where(decay > 0.01, decay, 0).astype(f32) for name, decay in _DECAYS.items()}
OWN_MEAN_PRIOR = 3  # ratings at the overall mean, counted in each person's own

Pair = tuple[float, float]


class Signal(NamedTuple):
    """The weights, linear and concave, are those assumed before any are learned."""

    table: str
    profile: str
    unordered: Pair
    ordered: Pair
    short: Pair  # for a history far shorter than those of the training users

    @property
    def name(self) -> str:
        return f"{self.table} ({self.profile})" if self.profile else self.table


_0 = (0.0, 0.0)
SIGNALS = [
    Signal("ease", "all", (0.2, 0.6), (0.1, 0.3), (0.2, 0.2)),
    Signal("neighbors", "all", (0.3, 0.4), (0.1, 0.2), (0.2, 0.1)),
    Signal("neighbors", "rare", (0.2, 0.2), _0, _0),
    Signal("walk", "all", (0.1, 0.3), (0.1, 0.1), (0.1, 0.1)),
    Signal("walk", ONWARD, (0.0, 0.2), (0.0, 0.1), _0),
    Signal("svd", "all", (0.0, 0.5), (0.0, 0.3), (0.2, 0.2)),
    Signal("popular", NOBODY, _0, _0, (1.0, 0.5)),
    Signal("neighbors", "weighted", (0.3, 0.2), (0.3, 0.2), (0.3, 0.2)),
    Signal("walk", "weighted", (0.3, 0.2), (0.3, 0.2), (0.3, 0.2)),
    Signal("repeated", NOBODY, _0, _0, _0),
    Signal("walk", "rated", (0.1, 0.1), (0.1, 0.1), _0),
    Signal("neighbors", "liking", (0.4, 0.0), (0.4, 0.0), (0.4, 0.0)),
    Signal("svd", "liking", (0.3, 0.0), (0.3, 0.0), (0.4, 0.0)),
    Signal("well rated", NOBODY, (0.4, 0.0), (0.4, 0.0), (0.4, 0.0)),
    Signal("neighbors", "last 3", _0, (0.1, 0.1), _0),
    Signal("neighbors", "last 12", _0, (0.1, 0.1), _0),
    Signal("svd", "last 3", _0, (0.1, 0.2), _0),
    Signal("next", "last", _0, (0.2, 0.2), _0),
    Signal("next", "second last", _0, (0.1, 0.1), _0),
    Signal("next", "third last", _0, (0.1, 0.1), _0),
    Signal("later", "last 3", _0, (0.1, 0.2), _0),
    Signal("later", ONWARD, _0, (0.0, 0.1), _0),
    Signal("later", "last 12", _0, (0.1, 0.2), _0),
    Signal("earlier", "last 3", _0, _0, _0),
    Signal("sequence", "last 12", _0, (0.1, 0.2), _0),
    Signal("popular lately", NOBODY, _0, (0.0, 0.2), (0.0, 0.1)),
    Signal("popular now", NOBODY, _0, (0.0, 0.1), (0.0, 0.1)),
    Signal("attributes", "all", (0.3, 0.0), (0.3, 0.0), (0.3, 0.0)),
    Signal("attributes", "liking", (0.2, 0.0), (0.2, 0.0), (0.2, 0.0)),
    Signal("attributes", "last 3", _0, (0.2, 0.0), _0),
]
BY_NAME = {signal.name: signal for signal in SIGNALS}


def profiles(
    names: list[str], history: Interactions, item_counts: Array, mean_rating: float
) -> Array:
    """A row for each named profile, and a column for each entry."""
    out = np.ones((len(names), len(history)), f32)
    steps = None
    for row, name in zip(out, names, strict=True):
        if name in RECENCY:
            steps = steps_back(history) if steps is None else steps
            RECENCY[name].take(steps, out=row, mode="clip")
        elif name == "rare":
            row /= np.sqrt(np.maximum(item_counts[history.indices], 1), dtype=f32)
        elif name == "weighted":
            row[:] = strengths(history)
        elif name in ("rated", "liking") and history.ratings is None:
            row[:] = 0
        elif name == "rated":
            row[:] = history.ratings == history.ratings
        elif name == "liking":
            row[:] = _liking(history, mean_rating)
    return out


def _liking(history: Interactions, mean_rating: float) -> Array:
    """Ratings less the person's own mean, and 0 for unrated events."""
    assert history.ratings is not None
    is_rated, users = ~np.isnan(history.ratings), history.users()
    centred = np.where(is_rated, history.ratings.astype(float) - mean_rating, 0)
    own = np.bincount(users, centred) / (np.bincount(users, is_rated) + OWN_MEAN_PRIOR)
    return centred - own[users] * is_rated
