"""How a command declares its arguments and flags: in its parameters' annotations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple


class Argument(NamedTuple):
    metavar: str
    help: str


class Option:
    """With no names, the flag is the parameter's name. `show_default` may describe the default."""

    def __init__(
        self,
        *names: str,
        help: str,
        metavar: str | None = None,
        heading: str = "Options",
        show_default: bool | str = True,
    ) -> None:
        self.names, self.help, self.metavar = names, help, metavar
        self.heading, self.show_default = heading, show_default


@dataclass(frozen=True)
class Flags:
    """A command that has a parameter of such a class takes each field as a flag."""

    prefix: ClassVar[str] = ""  # "items" makes the field `id` --items-id, and `file` --items

    @classmethod
    def parameter_name(cls, field: str) -> str:
        return f"{cls.prefix}_{field}".removesuffix("_file") if cls.prefix else field


def split_at_commas(values: Iterable[str] | None) -> list[str] | None:
    """A flag that takes several values may be repeated, or list them as in `-1,99`."""
    return [part.strip() for value in values for part in value.split(",")] if values else None
