"""What every model of a comparison is given, and what it is asked."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from foretaste.checks import check_choice, check_whole, is_number, refuse
from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError, Setting
from foretaste.io.attributes import read_attributes
from foretaste.io.columns.scales import tally
from foretaste.models.base import checked_ranker
from foretaste.queries.predict import DEFAULT_LEVEL

DEFAULT_TOP = 10
CALIBRATION_LEVELS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, DEFAULT_LEVEL, 0.95, 0.99
MOST_NAMED_RATINGS = 101  # a scale with more values is treated as continuous


@dataclass(frozen=True)
class Procedure:
    """The first fields are `evaluate`'s arguments."""

    test_times: bool = False
    top: Any = None
    liked: float | None = None
    by: str = "relevance"
    ranker: Any = "auto"
    items: Any = field(default=None, repr=False)
    users: Any = field(default=None, repr=False)
    calibrate: bool = False  # check intervals at many levels, as the report shows them
    list_metric: str = "ndcg"  # decides whose lists lead, at the first cut-off
    # A ranker that knows the order of time lists what comes next, which a random test is not.
    hide_times_from_rankers: bool = False

    def __post_init__(self) -> None:
        if self.top is not None and not self.cutoffs:
            refuse("top", "a length such as 10, or a list of them", self.top)
        for k in self.cutoffs:
            check_whole("top", k, 1, 2**31)
        check_choice("by", self.by, ("relevance", "rating"))
        checked_ranker(self.ranker)
        if self.liked is not None and not is_number(self.liked):
            refuse("liked", "a rating", self.liked)

    @property
    def cutoffs(self) -> list[int]:
        """The lengths at which lists are judged. Empty if they are not."""
        if self._has_several_cutoffs:
            return list(dict.fromkeys(self.top))
        return [] if self.top is None else [self.top]

    @property
    def interval_levels(self) -> tuple[float, ...]:
        return CALIBRATION_LEVELS if self.calibrate else (DEFAULT_LEVEL,)

    def column(self, metric: str, k: int) -> str:
        return f"{metric}@{k}" if self._has_several_cutoffs else metric

    def with_lists(self) -> Self:
        return replace(self, top=DEFAULT_TOP) if self.top is None else self

    def for_data(self, data: Ratings | Events) -> Self:
        """With `liked` settled, and the tables of attributes read once for all fits."""
        changed = {
            "liked": self.liked is not None,
            "by": self.by != "relevance",
            "ranker": self.ranker != "auto",
        }
        for setting in (Setting(name) for name, is_changed in changed.items() if is_changed):
            if isinstance(data, Events):
                raise ForetasteError(setting, " needs ratings, and there are only events.")
            if self.top is None:
                raise ForetasteError(
                    setting, " is for judging lists. Give their length as ", Setting("top"), "."
                )
        items, users = (
            None if source is None else read_attributes(source, about=side)
            for side, source in (("items", self.items), ("users", self.users))
        )
        liked = self.liked
        if liked is None and self.cutoffs and isinstance(data, Ratings):
            liked = 0.25 * data.scale[0] + 0.75 * data.scale[1]
        return replace(self, liked=liked, items=items, users=users)

    @property
    def _has_several_cutoffs(self) -> bool:
        return isinstance(self.top, list | tuple | range | np.ndarray)


def least_hit(liked: float, *ratings: Any) -> float:
    """The lowest of these ratings that is a hit, so that a message names a rating that exists."""
    values = np.unique(np.concatenate([tally(each)[0] for each in ratings]))
    hits = values[values >= np.float32(liked) - 1e-6 * abs(liked)]
    return float(hits[0]) if len(hits) and len(values) <= MOST_NAMED_RATINGS else liked
