"""The signals. Each reads one table with one profile, which weighs the entries of a history."""

from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.opinions import opinions
from foretaste.rankers.history import steps_back, strengths

ONWARD = "onward"  # in the place of a history, the best items of the signal before
NOBODY = ""  # a prior reads no history

_STEPS = np.arange(128)
_DECAYS = {f"last {span}": np.exp(-_STEPS / span) for span in (3, 12)} | {
    name: np.equal(_STEPS, step) for step, name in enumerate(["last", "second last", "third last"])
}
# Each recency profile by steps back. A weight too small to matter is 0, which skips its entry.
RECENCY = {name: np.where(decay > 0.01, decay, 0).astype(f32) for name, decay in _DECAYS.items()}

# Three horror films ask for horror, though the people who have seen them go on to see anything.
# The theme is the square of an item's mean cosine to the history, so it is faint unless the history
# agrees with itself. Its weight cost no nDCG from five random ratings, on MovieLens users.
THEME = 3.0

Pair = tuple[float, float]


class Signal(NamedTuple):
    """The weights, linear and concave, are those assumed before any are learned.

    They are rounded means of the weights learned on cuts of eleven public training sets.
    """

    table: str
    profile: str
    unordered: Pair
    ordered: Pair
    short: Pair  # for a history far shorter than those of the training users

    @property
    def name(self) -> str:
        return f"{self.table} ({self.profile})" if self.profile else self.table


class RatingMoments(NamedTuple):
    mean: float = 0.0
    deviation: float = 1.0


_0 = (0.0, 0.0)
SIGNALS = [
    Signal("ease", "all", (0.3, 0.75), (0.1, 0.3), (0.1, 0.0)),
    Signal("neighbors", "all", (0.4, 0.5), (0.1, 0.2), (0.1, 0.0)),
    Signal("neighbors", "rare", (0.4, 0.15), _0, (0.15, 0.25)),
    Signal("walk", "all", (0.25, 0.4), (0.15, 0.05), (0.35, 0.25)),
    Signal("walk", ONWARD, _0, _0, (0.4, 0.1)),
    Signal("svd", "all", (0.0, 0.35), (-0.1, 0.2), (0.05, 0.2)),
    Signal("fine svd", "all", (0.2, 0.2), (0.1, 0.1), _0),
    Signal("fine svd", "last", _0, (0.1, 0.1), _0),
    Signal("popular", NOBODY, (0.0, -0.1), (0.0, -0.15), (0.9, 0.3)),
    Signal("neighbors", "weighted", (0.3, 0.2), (0.3, 0.2), (0.3, 0.2)),
    Signal("walk", "weighted", (0.3, 0.2), (0.3, 0.2), (0.3, 0.2)),
    Signal("repeated", NOBODY, (0.1, 0.0), (0.1, 0.0), (0.1, 0.0)),
    Signal("walk", "rated", (0.25, 0.15), (0.1, 0.1), _0),
    Signal("neighbors", "liking", (0.25, 0.0), (0.3, 0.0), (0.25, 0.0)),
    Signal("svd", "liking", (0.1, 0.0), (0.2, 0.0), (0.2, 0.0)),
    Signal("well rated", NOBODY, (0.3, 0.0), (0.3, 0.0), (0.35, 0.0)),
    Signal("neighbors", "last 3", _0, (0.1, -0.05), _0),
    Signal("neighbors", "last 12", _0, (0.25, 0.1), _0),
    Signal("svd", "last 3", _0, (0.0, 0.1), (0.0, 0.1)),
    Signal("next", "last", _0, (0.35, 0.25), (0.0, 0.1)),
    Signal("next", ONWARD, _0, (0.1, 0.1), _0),
    Signal("next", "second last", _0, (0.1, 0.15), (0.0, 0.1)),
    Signal("next", "third last", _0, (0.1, 0.05), (0.0, 0.1)),
    Signal("walk", "last 3", _0, (0.0, 0.1), _0),
    Signal("later", "last", _0, (0.1, 0.0), _0),
    Signal("later", "last 3", _0, (0.1, 0.3), _0),
    Signal("later", ONWARD, _0, (-0.15, 0.3), (0.0, 0.15)),
    Signal("later", "last 12", _0, (-0.1, 0.0), _0),
    Signal("earlier", "last 3", _0, (-0.15, -0.1), _0),
    Signal("earlier", "all", _0, _0, _0),
    Signal("sequence", "last 12", _0, (0.4, 0.3), (0.2, 0.1)),
    Signal("popular lately", NOBODY, _0, (0.1, 0.2), (0.2, 0.0)),
    Signal("popular now", NOBODY, _0, (0.35, 0.05), (0.15, 0.0)),
    Signal("attributes", "all", (0.3, 0.0), (0.3, 0.0), (0.2, 0.0)),
    Signal("attributes", "liking", (0.2, 0.0), (0.2, 0.0), (0.2, 0.0)),
    Signal("attributes", "last 3", _0, (0.2, 0.0), _0),
    Signal("attributes", "theme", (THEME, 0.0), (THEME, 0.0), (THEME, 0.0)),
]
BY_NAME = {signal.name: signal for signal in SIGNALS}


def profiles(
    names: list[str], history: Interactions, item_counts: Array, moments: RatingMoments
) -> Array:
    """A row for each named profile, and a column for each entry."""
    out, steps = np.empty((len(names), len(history)), f32), None
    ratings = None if history.ratings is None else history.ratings.astype(float, copy=False)
    out[:], liking = (1, 0) if ratings is None else opinions(history.indptr, ratings, *moments)
    for row, name in zip(out, names, strict=True):
        if name in RECENCY:
            steps = steps_back(history) if steps is None else steps
            row *= RECENCY[name].take(steps, mode="clip")
        elif name == "rare":
            row /= np.sqrt(np.maximum(item_counts[history.indices], 1), dtype=f32)
        elif name == "weighted":
            row *= strengths(history)
        elif name == "rated":
            row *= ratings is not None and ~np.isnan(ratings)
        elif name == "liking":
            row[:] = liking
    return out
