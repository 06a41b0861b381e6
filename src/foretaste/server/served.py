"""The model being served, and its replacement when its file changes."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any, Self

from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.models.catalog import load
from foretaste.recommender import Recommender
from foretaste.server import answers, questions

POLL_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 60

Log = Callable[[str], None]


@dataclass
class Served:
    """A model whose code is compiled and whose indexes are built, so that no request waits."""

    model: Recommender
    summary: answers.Reply

    @classmethod
    def of(cls, model: Recommender) -> Self:
        # Replies name what was unknown, and each distinct warning would be remembered for ever.
        warnings.simplefilter("ignore", ForetasteWarning)
        if model.fitted.rating_model is not None:
            model.fitted.scorer.prepare()
        summary = answers.summary(model)
        _rehearse(model, summary["example_user"], summary["example_item"])
        return cls(model, summary)


class ModelFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._version: tuple[int, ...] | None = None

    def read(self) -> Served:
        self._version = self._current_version()  # first, so that no change goes unseen
        return Served.of(load(self.path))

    def watch(self, swap: Callable[[Served], Any], stop: Event, log: Log) -> None:
        """Hand over each new model, until told to stop.

        A failure may pass, as a lack of memory does, so it is tried again at growing intervals.
        """
        retry_at, pause, said = inf, POLL_SECONDS, ""
        while not stop.wait(POLL_SECONDS):
            if self._current_version() != self._version:
                pause, said = POLL_SECONDS, ""
            elif monotonic() < retry_at:
                continue
            try:
                swap(self.read())
            except Exception as error:  # whatever went wrong, the old model must go on serving
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                retry_at = monotonic() + pause
                if said != (cause := str(error) or type(error).__name__):
                    log(f"Still serving the old model. {cause}")
                said = cause
            else:
                retry_at = inf
                gc.collect()  # the old model is in reference cycles, and old ones would pile up
                log(f"Now serving the new {self.path}.")

    def _current_version(self) -> tuple[int, ...] | None:
        try:
            stat = Path(self.path).expanduser().stat()
        except OSError:
            return None
        return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _rehearse(model: Recommender, user: str, item: str) -> None:
    """Ask every kind of question once."""
    pair, scale = questions.Pair(user=user, item=item), model.fitted.data.scale
    # A ranker, or a model that was saved without its ratings, rightly refuses some of these.
    with suppress(ForetasteError):
        for pairs in [pair], [pair, pair], [questions.Pair(user=user, item=item, time=0)]:
            answers.predict(model, questions.Predict(pairs=pairs))
        answers.distribution(model, questions.Distribution(pairs=[pair]))
    for text in "", "a", "misspelt":
        answers.search(model, questions.Search(text=text))
    people: list[dict[str, Any]] = [{"user": user}, {"ratings": {item: scale and scale[1]}}]
    for person in people:
        with suppress(ForetasteError):
            answers.recommend(model, questions.Recommend(**person))
            answers.recommend(model, questions.Recommend(**person, by="rating"))
            options: dict[str, Any] = {"novelty": 0.5, "diversity": 0.5, "reasons": 1}
            answers.recommend(model, questions.Recommend(**person, **options, where={"item": item}))
            answers.rank(model, questions.Rank(**person, items=[item]))
            answers.explain(model, questions.Explain(**person, item=str(model.items_[0])))
    with suppress(ForetasteError):
        answers.similar(model, questions.Similar(item=item))
        answers.ratings(model, questions.Rated(user=user))
