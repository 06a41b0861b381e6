"""What `ranker="auto"` stands for."""

from foretaste.rankers.base import Ranker
from foretaste.rankers.pure_svd import PureSVD


def choose(shape: tuple[int, int], n_entries: int) -> Ranker:
    """The ranker for a rating model with this many users, items and interactions."""
    return PureSVD()
