"""What every ranker can do. A ranker itself supplies its settings, `learn` and `restore`."""

from foretaste.fitted.archive import Archive
from foretaste.fitted.ranking import FittedRanker, RankerData
from foretaste.settings import Settings


class Ranker(Settings):
    def learn(self, data: RankerData) -> FittedRanker:
        """Fit on row numbers."""
        raise NotImplementedError

    def restore(self, archive: Archive, data: RankerData) -> FittedRanker:
        """Read what the fitted ranker's `store` wrote, checking every index and shape."""
        raise NotImplementedError
