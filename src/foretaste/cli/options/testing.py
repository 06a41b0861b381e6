"""The flags that `evaluate` and `tune` share: what is held out, and how lists are judged."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from foretaste.cli.options.flags import Flags, Option, split_at_commas
from foretaste.cli.options.models import RANKER_HELP, SPEC_HELP
from foretaste.cli.options.reading import EventFile, Reading
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
lazy from foretaste.data.events import Events
lazy from foretaste.data.ratings import Ratings
lazy from foretaste.evaluation.comparison import read_data
lazy from foretaste.evaluation.holdout import read_test
lazy from foretaste.io.report import summary

MODEL_HELP = f"{SPEC_HELP} Or a ranker: {RANKER_HELP}."


def _flag(help: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, heading="Choosing what is tested")


Folds = Annotated[int | None, _flag("Test every pair once, in N random folds.", "N")]
TestTimes = Annotated[bool, _flag("Tell the models when each was given.", None, "--test-times")]


@dataclass(frozen=True)
class Testing(Flags):
    test: Annotated[str | None, _flag("A file to test on, read with the same flags.", "FILE")] = (
        None
    )
    split: Annotated[
        Literal["random", "user", "last", "time"],
        _flag("random, user (a share of each user's), last (each user's) or time.", "KIND"),
    ] = "random"
    test_size: Annotated[float, _flag("The share to hold out.", "SHARE")] = 0.1
    last: Annotated[int | None, _flag("With --split last: how many, if not 1.", "N")] = None
    at: Annotated[str | None, _flag("With --split time: the first test date.", "TIME")] = None

    def settings(self) -> dict[str, Any]:
        """As `evaluate` and `tune` name them."""
        for flag, value, owner in ("--last", self.last, "last"), ("--at", self.at, "time"):
            if value is not None and self.split != owner:
                raise ForetasteError(f"{flag} belongs to --split {owner}. Give that too.")
        return {"split": self.split, "test_size": self.test_size, "n": self.last, "at": self.at}

    def read(
        self, sources: list[str], events: EventFile, reading: Reading
    ) -> tuple[Ratings | Events, Ratings | Events | None]:
        """Read the data and the test file, if there is one, and say what was read."""
        if not sources and not events.file:
            raise ForetasteError("Give RATINGS, or --events, or both.")
        ratings = reading.ratings(sources) if sources else None
        data = read_data(ratings, events.read(reading, alone=not sources))
        if self.test is None:
            return data, None
        if not sources:
            return data, replace(events, file=[self.test]).read(reading, alone=True)
        test = read_test(self.test, **reading.settings() | {"order": None, "weight": None})
        terminal.notice(summary(test))
        return data, test


def _list_flag(help: str, metavar: str, default: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=default, heading="Judging lists")


@dataclass(frozen=True)
class ListJudging(Flags):
    top: Annotated[
        list[str] | None,
        _list_flag(
            "Judge lists of K items, or of several lengths: 10,5,20.", "K", "10 for rankers"
        ),
    ] = None
    liked: Annotated[
        float | None, _list_flag("The least rating that is a hit.", "RATING", "top quarter")
    ] = None
    by: Annotated[
        Literal["relevance", "rating"],
        _list_flag("Order rating models' lists by relevance or by rating.", "ORDER", "relevance"),
    ] = "relevance"
    ranker: Annotated[
        str, _list_flag("The ranker inside rating models, or none.", "SPEC", "auto")
    ] = "auto"

    def settings(self) -> dict[str, Any]:
        """As `evaluate` and `tune` name them."""
        try:
            lengths = [int(text) for text in split_at_commas(self.top) or []]
        except ValueError:
            raise ForetasteError(
                f"--top takes whole numbers, as in 10 or 10,5,20, not {','.join(self.top or [])!r}."
            ) from None
        top = lengths[0] if len(lengths) == 1 else lengths or None
        ranker = None if self.ranker == "none" else self.ranker
        return {"top": top, "liked": self.liked, "by": self.by, "ranker": ranker}
