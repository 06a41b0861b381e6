"""What every ranker can do. A ranker itself supplies its settings and `learn`."""

from typing import Any, NoReturn, Self

from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive
from foretaste.fitted.ranking import FittedRanker, RankerData
from foretaste.fitted.state import Fitted
from foretaste.recommender import Recommender
lazy from foretaste.io.reading import read_events


class Ranker(Recommender):
    """Orders items by what users have had. It works alone, or inside a rating model.

    To write one, subclass this and give it `learn`. Settings are the fields of a dataclass.
    """

    def learn(self, data: RankerData) -> FittedRanker:
        """Fit on row numbers."""
        raise NotImplementedError(f"{type(self).__name__} needs a method learn.")

    def restore(self, archive: Archive, data: RankerData) -> FittedRanker:
        """Read what the fitted ranker's `store` wrote, checking whatever a kernel relies on."""
        return FittedRanker.from_attributes(archive)

    def fit(self, events: Any, *, items: Any = None, users: Any = None) -> Self:
        """Learn from `Events` or any source of them, or from `Ratings` with their values."""
        self._check()
        if isinstance(events, Ratings):
            data = self._training_data(events, None, users, items)
        else:
            data = self._training_data(None, read_events(events), users, items)
        fitted = Fitted(data, None, self.with_settings())
        fitted.learned_ranking = fitted.ranking
        self._fitted = fitted
        return self

    def predict(self, *pair: Any, **options: Any) -> NoReturn:
        """A ranker predicts no ratings, so this raises."""
        raise ForetasteError(
            f"{type(self).__name__} is a ranker: it orders items, and predicts no ratings. "
            "Use recommend, or fit a rating model such as BayesianFactors."
        )

    predict_frame = probability = distribution = explain = item_scores = user_scores = predict
