"""A Click command from a function's annotations.

Typer does the same, but it imports Pydantic, which adds a tenth of a second to every command.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import fields
from inspect import Parameter, signature
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from foretaste.cli.options.flags import Argument, Flags, Option


class Command(click.Command):
    def __init__(self, function: Callable[..., None], *shared: Parameter) -> None:
        """`shared` parameters are parsed too, and are not passed to the function."""
        self.function, self._own = function, list(signature(function).parameters.values())
        spread = [each for parameter in self._own for each in _spread(parameter)] + [*shared]
        self._declared = {each.name: get_args(each.annotation)[1] for each in spread}
        parameters = [*map(_for_click, spread)]
        super().__init__(function.__name__, params=parameters, help=function.__doc__)

    def arguments(self, parsed: dict[str, Any]) -> dict[str, Any]:
        """What the function takes. A list that was not given is `None`."""
        lists = [each.name for each in self.params if each.multiple or each.nargs < 0]
        values = parsed | {name: list(parsed[name]) or None for name in lists if name}
        return {
            each.name: each.annotation(*(values[field.name] for field in _spread(each)))
            if _is_group(each)
            else values[each.name]
            for each in self._own
        }

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """No option starts with a digit, so a word like `-7` is an id."""
        value_counts = {
            name: 0 if option.is_flag else option.nargs
            for option in self.params
            if isinstance(option, click.Option)
            for name in option.opts
        }
        options: list[str] = []
        words: list[str] = []
        for arg in (rest := iter(args)):
            if arg == "--":
                words += rest
            elif re.match(r"-[^0-9]", arg):
                name, joined, _ = arg.partition("=")
                wanted = max(value_counts.get(name, 0) - len(joined), 0)
                if len(values := list(islice(rest, wanted))) < wanted:
                    ctx.fail(f"{name} needs {'a value' if wanted == 1 else f'{wanted} values'}.")
                options += [arg, *values]
            else:
                words.append(arg)
        return super().parse_args(ctx, [*options, "--", *words])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        arguments = [each for each in self.params if isinstance(each, click.Argument)]
        return [*map(_argument_name, arguments), "[OPTIONS]"]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each group of flags is under its own heading."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            declared = self._declared.get(parameter.name or "")
            if isinstance(declared, Argument):
                sections["Arguments"].append((_argument_name(parameter), declared.help))
            elif record := parameter.get_help_record(ctx):
                sections.setdefault(declared.heading if declared else "Options", []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _is_group(parameter: Parameter) -> bool:
    return isinstance(kind := parameter.annotation, type) and issubclass(kind, Flags)


def _spread(parameter: Parameter) -> Iterator[Parameter]:
    """The parameter itself or, for a group, one for each of its flags."""
    if not _is_group(parameter):
        yield parameter
        return
    for field in fields(parameter.annotation):
        name = parameter.annotation.parameter_name(field.name)
        yield parameter.replace(name=name, default=field.default, annotation=field.type)


def _for_click(parameter: Parameter) -> click.Parameter:
    name, (kind, declared) = parameter.name, get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if is_list := get_origin(kind) is list:
        (kind,) = get_args(kind)
    if get_origin(kind) is Literal:
        kind = click.Choice(get_args(kind))
    elif get_origin(kind) is tuple:
        kind = get_args(kind)
    settings = {"type": kind, "metavar": declared.metavar}
    settings["required"] = is_required = parameter.default is Parameter.empty
    if not is_required and not is_list:
        settings["default"] = parameter.default
    if not isinstance(declared, Option):
        return click.Argument([name], nargs=-1 if is_list else 1, **settings)
    flag = name.replace("_", "-")
    names = declared.names or [f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"]
    settings |= {"help": declared.help, "show_default": declared.show_default}
    return click.Option([*names, name], is_flag=kind is bool or None, multiple=is_list, **settings)


def _argument_name(argument: click.Parameter) -> str:
    return str(argument.metavar) if argument.required else f"[{argument.metavar}]"
