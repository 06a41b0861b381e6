"""What foretaste raises and warns with."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

# A path made of a URL has lost one of its slashes.
_PASSWORD = re.compile(r"(\w\w:/{1,2}[^\s:/]*:)(\S+)(?=@)|((?i:password|pwd)=)('[^']*'|[^\s&;']+)")


class Setting(NamedTuple):
    """A setting that a message advises. Python spells it as an argument, the shell as a flag."""

    name: str
    value: Any = None  # to set it to, if the message says
    table: str = ""  # "items", "users" or "events", if it is about reading that table

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


Phrase = str | Setting


class _Message(Exception):
    """Made of phrases, as in `ForetasteError("Lower ", Setting("liked"), ".")`."""

    def __init__(self, *phrases: Phrase) -> None:
        super().__init__(*(without_password(p) if isinstance(p, str) else p for p in phrases))

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    @property
    def settings(self) -> list[Setting]:
        return [phrase for phrase in self.args if isinstance(phrase, Setting)]


class ForetasteError(_Message, ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


class ForetasteWarning(_Message, UserWarning):
    """The call was answered, but not wholly by the model, as for an unknown id."""


def without_password(text: str) -> str:
    """Text in which no database URL shows its password."""
    return _PASSWORD.sub(r"\1\3***", text)


def password_pieces(url: str) -> list[str]:
    """What a driver might quote of a URL's password, even if it cuts the URL up wrongly."""
    wholes = [found[2] or found[4] for found in _PASSWORD.finditer(url.replace(" ", "%20"))]
    wholes += map(unquote, wholes.copy())
    pieces = {*wholes, *(piece for whole in wholes for piece in re.split(r"[@/:?#&=,\s]", whole))}
    return sorted(filter(None, pieces), key=len, reverse=True)


def quoted(value: Any) -> str:
    """A cell as a message shows it: short, and with no control characters."""
    text = without_password(str(value)[:1000])
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:20])) + (", ..." if len(names) > 20 else "")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
