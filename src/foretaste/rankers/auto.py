"""What `ranker="auto"` stands for."""

import warnings

from foretaste.errors import ForetasteWarning, Setting
from foretaste.rankers.base import Ranker
from foretaste.rankers.blend import Blend
from foretaste.rankers.catalogue import MOST_COLUMNS
from foretaste.rankers.pure_svd import PureSVD

# Beyond this, a blend would take about as long and as much memory as a factor model itself.
MOST_FOR_BLEND = 20_000_000
# A blend scores every item for each user. Beyond this many pairs, all their lists take minutes.
MOST_PAIRS = 20_000_000_000


def choose(shape: tuple[int, int], n_entries: int) -> Ranker:
    """The ranker for a rating model with this many users, items and interactions."""
    if n_entries <= MOST_FOR_BLEND and shape[0] * min(shape[1], MOST_COLUMNS) <= MOST_PAIRS:
        return Blend()
    note = ForetasteWarning(
        f"With {n_entries:,} ratings and events of {shape[0]:,} users and {shape[1]:,} items, "
        "lists are ordered by pure-svd. For better lists, at the cost of time and memory, set ",
        Setting("ranker", "blend"),
        ".",
    )
    warnings.warn(note, stacklevel=4)
    return PureSVD()
