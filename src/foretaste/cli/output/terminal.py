"""Lines of text for people. Whatever came from a file or an argument stays text."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from foretaste.errors import ForetasteWarning

# Control characters, line breaks, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# The library's messages spell an argument both ways, as in `time=False (--no-time)`.
_BOTH_SPELLINGS = re.compile(r"\b[a-z_]+=(?:\([^()]*\)|\S*) \((--[^()]*)\)")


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


def warn(message: str) -> None:
    _tell(f"Note: {_in_shell_terms(message)}", fg="yellow")


def fail(message: str) -> None:
    _tell(f"Error: {_in_shell_terms(message)}", fg="red")


@contextmanager
def warnings_as_notices() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", ForetasteWarning)
        warnings.showwarning = lambda message, *_, **__: warn(" ".join(str(message).split()))
        yield


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _in_shell_terms(message: str) -> str:
    return _BOTH_SPELLINGS.sub(r"\1", message)


def _tell(message: str, **style: Any) -> None:
    print(_styled(visible(message), sys.stderr, style), file=sys.stderr)


def _styled(text: str, stream: TextIO, style: dict[str, Any]) -> str:
    plain = not style or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not stream.isatty() else typer.style(text, **style)
