"""For data in which too few users come back to show what such users want.

The weights are then learned from each user's last entries, which mostly follow the others within
minutes. They say how a visit goes on, and people who come back later want more of what is popular
by then. Those who do come back were nearly all active lately.
"""

from typing import NamedTuple, Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.jit import Array
from foretaste.rankers.blend.holdout import latest_entries

# Chosen on the training parts of two MovieLens sets and two samples of MovieTweetings. These gained
# up to 25% of nDCG on cuts in time, and cost at most 1.3% on cuts of each user's last five. Greater
# lifts, or a lift for everyone, gained little more on the first and cost more on the second.
LIFT, RECENT_SHARE = 3.0, 0.2
OUTLYING_SHARE = 0.01  # of the times, which may be wrong and far in the future


class Present(NamedTuple):
    """In seconds: when the data ends, and how long its latest entries took to come."""

    end: float
    span: float

    @classmethod
    def of(cls, entries: Interactions) -> Self | None:
        """`None` without times, or if the weights can be learned from users who came back."""
        if entries.times is None or latest_entries(entries) is not None:
            return None
        start, end = np.quantile(entries.times, [1 - RECENT_SHARE, 1 - OUTLYING_SHARE]).tolist()
        return cls(end, end - start) if end > start else None

    def lifts(self, history: Interactions) -> Array:
        """What each person's weight of `popular lately` gains. It fades as they stay away."""
        lifts, (people,) = np.zeros(history.n_users), history.counts.nonzero()
        if history.times is not None and len(people):
            away = self.end - np.maximum.reduceat(history.times, history.indptr[people])
            lifts[people] = LIFT * np.exp(-np.maximum(away, 0) / self.span)
        return lifts
