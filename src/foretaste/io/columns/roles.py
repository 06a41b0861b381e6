"""Which column is which."""

import re
import unicodedata
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from foretaste.data.times import NO_TIME
from foretaste.errors import ForetasteError, Phrase, Setting, listed, quoted
from foretaste.io.options import ReadOptions, as_list
from foretaste.io.table import NoRatingsError, RawTable

ROLES = ("user", "item", "rating", "time")  # in the order of a file without a header

_ADVICE: dict[str, tuple[Phrase, ...]] = {
    "user": (" One person's own export goes to `foretaste recommend --rated`.",),
    "rating": (" If the rows are only views or purchases, give them as ", Setting("events"), "."),
}

# A vague noun settles a role only with `id` after it: a `place` or an `account` may be an aside.
_PLAIN_USER = "user|usr|customer|cust|reviewer|rater|member|viewer|reader|respondent|critic"
_VAGUE_USER = "client|person|visitor|listener|student|player|account|profile|subscriber|buyer|guest"
_PLAIN_ITEM = "item|movie|film|product|prod|book|song|game|anime|joke|business|recipe|restaurant"
_VAGUE_ITEM = "track|album|artist|hotel|place|venue|article|video|show|course|beer|wine|app|content"
_USER, _ITEM = f"{_PLAIN_USER}|{_VAGUE_USER}", f"{_PLAIN_ITEM}|{_VAGUE_ITEM}"
_ID = "(id|ids|idx|index|no|nr|num|number|key|code|uuid)"
_RATING = "ratings?|scores?|stars?|overall|grade"
_TIME = "time|date|datetime|timestamp|ts"

# For each role: the names that settle it, then those that count only when none of these is there.
_NAMES = {
    "user": (
        f"({_PLAIN_USER})s?|id({_USER})|({_USER}){_ID}|uid",
        f"({_USER})(name|email|handle)?|author{_ID}|email|u",
    ),
    "item": (
        f"({_PLAIN_ITEM})s?|id({_ITEM})|({_ITEM}){_ID}|iid|asin|isbn(10|13)?|sku",
        f"({_ITEM})(name|title)?|title|parentasin|mid|pid|i",
    ),
    "rating": (
        f"({_ITEM}|user|review|star|my|your|overall)?({_RATING})(value|(outof)?[0-9]+)?",
        "rate|value|vote|mark|points|preference|label|r",
    ),
    "time": (
        f"(unix|epoch)?(rating|rated)?({_TIME})(utc|ms|s|unix)?|tstamp|unixreviewtime|daterated",
        f"(review|event|created)({_TIME})|(created|rated|reviewed)(at|on)|created|epoch|when|day",
    ),
}
_PATTERNS = {role: [re.compile(names) for names in ranks] for role, ranks in _NAMES.items()}
LABEL_NAMES = re.compile(f"({_USER}|{_ITEM}|full|display|primary)?(title|name)|label")
SUMMARY_LABEL = re.compile(
    r"(grand |sub|row |column )?(totals?|sum|average|avg|mean):?", re.IGNORECASE
)
_OTHER_NAMES = re.compile(
    f"id|genres?|tags?|category|year|age|gender|({_USER})s?({_ITEM})s?|({_ITEM})s?({_USER})s?"
)


def plain_name(name: str) -> str:
    """A column's name without case, spacing, punctuation, units or a RecBole type."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"\([^()]*\)|:(token|float)(_seq)?$|[\W_]", "", name)


def is_named_for(role: str, name: str, ranks: int = 2) -> bool:
    return any(pattern.fullmatch(plain_name(name)) for pattern in _PATTERNS[role][:ranks])


def is_column_name(text: str, chosen: Iterable[Any] = ()) -> bool:
    """Whether a cell is a name that columns usually have, or one that the caller asked for."""
    if not 0 < len(text) < 100:
        return False
    name = plain_name(text)
    patterns = [LABEL_NAMES, _OTHER_NAMES, *(p for ranks in _PATTERNS.values() for p in ranks)]
    if len(name) > 1 and any(pattern.fullmatch(name) for pattern in patterns):
        return True
    return any(isinstance(c, str) and not c.isdecimal() and plain_name(c) == name for c in chosen)


def position(table: RawTable, choice: Any, argument: str) -> int:
    """The column that the caller chose by name or by position."""
    names = table.header or []
    if isinstance(choice, str):
        found = [n for n, name in enumerate(names) if name == choice]
        if not found and plain_name(choice):
            found = [n for n, name in enumerate(names) if plain_name(name) == plain_name(choice)]
        if len(found) == 1:
            return found[0]
        if found:
            raise ForetasteError(
                f"{table.name} has several columns called {quoted(choice)}. Give ",
                Setting(argument),
                f" one of their positions: {found}.",
            )
    number = int(choice) if isinstance(choice, str) and choice.isdecimal() else choice
    if (
        isinstance(number, Integral)
        and not isinstance(number, bool)
        and 0 <= int(number) < table.width
    ):
        return int(number)
    there = f"Its columns are {listed(names)}" if names else "It has no header"
    raise ForetasteError(
        f"{table.name} has no column {choice!r} for ",
        Setting(argument),
        f". {there}, and positions run from 0 to {table.width - 1}.",
    )


def positions(table: RawTable, choices: Any, argument: str) -> list[int]:
    return [position(table, choice, argument) for choice in as_list(choices)]


def choose(table: RawTable, options: ReadOptions) -> dict[str, int]:
    """The position of each role's column. A role set to `False` is not searched for."""
    choices = options.roles
    found = {
        role: position(table, choice, role)
        for role, choice in choices.items()
        if choice is not None and not isinstance(choice, bool)
    }
    if len(set(found.values())) < len(found):
        raise ForetasteError(f"{table.name}: one column cannot have two roles, as in {found}.")
    taken = {*found.values(), *positions(table, options.skip_columns, "skip_columns")}
    free = [n for n in range(table.width) if n not in taken]
    open_roles = [role for role in ROLES if role not in found]
    wanted = [role for role in open_roles if choices[role] is not False]
    if table.header:
        found |= {role: n for role in wanted if (n := _by_name(table, role, free)) is not None}
        rest = [n for n in free if n not in found.values()]
        if options.values and len(rest) == 1:  # the words will bear this out, or be refused
            found.setdefault("rating", rest[0])
    elif len(free) <= len(open_roles):
        found |= dict(zip(open_roles, free, strict=False))
        if "time" in wanted and found.get("time", table.width) < found.get("rating", 0):
            del found["time"]  # a spare column in front is more likely a row number
    elif set(wanted) - {"time"}:
        raise ForetasteError(
            f"{table.name} has {table.width:,} columns and no header. Give the positions of ",
            Setting("user"),
            ", ",
            Setting("item"),
            " and ",
            Setting("rating"),
            ", counting from 0. If it is a matrix, set ",
            Setting("layout"),
            " to users-by-items or items-by-users.",
        )
    for role in wanted:
        if role not in found and (role != "time" or choices[role] is True):
            raise (NoRatingsError if role == "rating" else ForetasteError)(*_not_found(table, role))
    return {role: found[role] for role in choices if role in found}


def _by_name(table: RawTable, role: str, free: list[int]) -> int | None:
    if any(plain_name(name) in ("myrating", "yourrating") for name in table.titles):
        # In one person's export, an author is not the rater.
        free = [n for n in free if not plain_name(table.titles[n]).startswith("author")]
    for ranks in (1, 2):
        matches = [n for n in free if is_named_for(role, table.titles[n], ranks)]
        if len(matches) > 1:
            raise ForetasteError(
                f"{table.name}: the {role} could be any of "
                f"{listed([table.titles[n] for n in matches])}. Choose with ",
                Setting(role),
                *(", or set ", NO_TIME) * (role == "time"),
                f". The columns are {listed(table.titles)}.",
            )
        if matches:
            return matches[0]
    return None


def _not_found(table: RawTable, role: str) -> tuple[Phrase, ...]:
    advice = _ADVICE.get(role, ()) if table.width > 1 else ()
    if not table.header:
        return (
            f"{table.name} has no {role} column: it has only {table.width} "
            f"column{'s' * (table.width != 1)}, and the order is user, item, rating, time. "
            f"If a file's columns ran together, give ",
            Setting("separator"),
            ".",
            *advice,
        )
    return (
        f"{table.name}: no column is named for the {role}. The columns are {listed(table.titles)}. "
        f"Choose one with ",
        Setting(role),
        ". For a matrix, set ",
        Setting("layout"),
        "; if those are not names, set ",
        Setting("header", False),
        ".",
        *advice,
    )
