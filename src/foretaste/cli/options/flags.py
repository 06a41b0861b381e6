"""Groups of flags that several commands share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from inspect import Parameter, Signature, signature
from typing import Any, ClassVar


@dataclass(frozen=True)
class Flags:
    """A command that has a parameter of such a class takes each field as a flag."""

    prefix: ClassVar[str] = ""  # "items" makes the field `id` --items-id, and `file` --items

    @classmethod
    def parameter_name(cls, field: str) -> str:
        return f"{cls.prefix}_{field}".removesuffix("_file") if cls.prefix else field


def with_flags_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with a parameter for each flag of each group."""
    groups: dict[str, type[Flags]] = {}
    parameters = []
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and issubclass(group, Flags):
            groups[name] = group
            parameters += [
                Parameter(
                    group.parameter_name(field.name),
                    Parameter.KEYWORD_ONLY,
                    default=field.default,
                    annotation=field.type,
                )
                for field in fields(group)
            ]
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def spread(**arguments: Any) -> None:
        gathered = {
            name: group(*(arguments.pop(group.parameter_name(f.name)) for f in fields(group)))
            for name, group in groups.items()
        }
        command(**arguments, **gathered)

    vars(spread)["__signature__"] = Signature(parameters)
    spread.__doc__ = command.__doc__
    return spread


def split_at_commas(values: Iterable[str] | None) -> list[str] | None:
    """A flag that takes several values may be repeated, or list them as in `-1,99`."""
    return [part.strip() for value in values for part in value.split(",")] if values else None
