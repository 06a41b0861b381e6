"""Lines of text for people. Whatever came from a file or an argument stays text."""

import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import click

from foretaste.errors import ForetasteWarning, Phrase, Setting, without_password
from foretaste.errors import counted as counted

# Control characters, line breaks, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_COLUMN_SETTINGS = ("user", "item", "rating", "time", "order", "weight")


def visible(text: str) -> str:
    """Text with everything that a terminal would act on spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "", **style: Any) -> None:
    """A line of the result, on standard output."""
    write(_styled(visible(text), sys.stdout, style) + "\n")


def write(text: str) -> None:
    """Text that is already safe. What the output's encoding lacks is spelled out."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def notice(message: str) -> None:
    """A line about the work, on standard error."""
    _tell(message, dim=True)


def warn(*phrases: Phrase) -> None:
    _tell(f"Note: {_in_shell_terms(phrases)}", fg="yellow")


def fail(*phrases: Phrase) -> None:
    _tell(f"Error: {_in_shell_terms(phrases)}", fg="red")


def flag(setting: Setting) -> str:
    """A setting as the shell spells it."""
    name, value, table = setting
    words = ["no"] * (value is False) + [table] * bool(table) + name.split("_")
    if name in _COLUMN_SETTINGS and value is not False:
        words.append("column")
    values = [] if value is None or isinstance(value, bool) else [value]
    values = list(value) if isinstance(value, tuple) else values
    return shlex.join(["--" + "-".join(words), *map(str, values)])


@contextmanager
def warnings_as_notices() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", ForetasteWarning)
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if isinstance(message, ForetasteWarning):
        warn(*message.args)
    else:
        warn(" ".join(str(message).split()))


def _in_shell_terms(phrases: Sequence[Phrase]) -> str:
    return "".join(flag(p) if isinstance(p, Setting) else str(p) for p in phrases)


def _tell(message: str, **style: Any) -> None:
    print(_styled(visible(without_password(message)), sys.stderr, style), file=sys.stderr)


def _styled(text: str, stream: TextIO, style: dict[str, Any]) -> str:
    plain = not style or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not stream.isatty() else click.style(text, **style)
