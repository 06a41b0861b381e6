"""The caller's settings for reading one source."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

from foretaste.checks import check_choice, is_number, refuse

LAYOUTS = ("long", "users-by-items", "items-by-users", "netflix")
NO_VALUE = ["", "nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "\\n"]
NUMBER = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?"


class FileSettings(TypedDict, total=False):
    """What every reader takes. `read_ratings` describes each."""

    layout: str
    missing: Any
    query: str | None
    time_format: str | None
    header: bool | None
    skip_columns: Any
    sheet: str | int | None
    separator: str | None
    encoding: str | None


class Spellings(NamedTuple):
    """What the caller says that cells stand for. Words are `folded`."""

    missing_numbers: tuple[float, ...] = ()
    missing_words: tuple[str, ...] = ()
    values: Mapping[str, float] = {}


@dataclass(frozen=True)
class ReadOptions:
    subject: str = "ratings"  # or "events", "pairs", "items", "users", "attributes", "ids"
    roles: Mapping[str, Any] = field(default_factory=dict)  # each one's column, None or False
    layout: str = "long"
    missing: Any = None
    values: Mapping[Any, float] | None = None
    query: str | None = None
    time_format: str | None = None
    header: bool | None = None
    skip_columns: Any = None
    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, LAYOUTS)
        values = {} if self.values is None else self.values
        if not isinstance(values, Mapping) or not all(map(is_number, values.values())):
            refuse("values", "a number for each word, as in {'dislike': 0, 'like': 1}", values)

    @property
    def is_matrix(self) -> bool:
        return "-by-" in self.layout

    @property
    def fewest_columns(self) -> int:
        return 3 if self.subject == "ratings" and not self.is_matrix else 2

    @cached_property
    def chosen(self) -> list[Any]:
        """The columns asked for, whose names help to find the header."""
        return [column for choice in self.roles.values() for column in as_list(choice)]

    @cached_property
    def spellings(self) -> Spellings:
        words = tuple(map(folded, as_list(self.missing)))
        numbers = (float(w.replace(",", ".")) for w in words if re.fullmatch(f"{NUMBER}|-?inf", w))
        values = {folded(word): float(value) for word, value in (self.values or {}).items()}
        return Spellings(tuple(numbers), words, values)


def folded(cell: Any) -> str:
    """A cell in lower case, with plain letters, digits and spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(cell)).lower().split())


def as_list(values: Any) -> list[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]
