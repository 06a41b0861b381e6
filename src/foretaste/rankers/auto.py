"""What `ranker="auto"` stands for."""

import warnings

from foretaste.errors import ForetasteWarning, Setting
from foretaste.rankers.base import Ranker
from foretaste.rankers.blend import Blend
from foretaste.rankers.pure_svd import PureSVD

# Beyond this, a blend would take about as long and as much memory as a factor model itself.
MOST_FOR_BLEND = 20_000_000


def choose(shape: tuple[int, int], n_entries: int) -> Ranker:
    """The ranker for a rating model with this many users, items and interactions."""
    if n_entries <= MOST_FOR_BLEND:
        return Blend()
    note = ForetasteWarning(
        f"With over {MOST_FOR_BLEND:,} ratings and events, lists are ordered by pure-svd. For "
        "better lists, at the cost of time and memory, set ",
        Setting("ranker", "blend"),
        ".",
    )
    warnings.warn(note, stacklevel=4)
    return PureSVD()
