"""The commands, and how their arguments are parsed."""

import gc
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from inspect import Parameter
from itertools import islice
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from foretaste import __version__
from foretaste.cli.options.flags import with_flags_spread
from foretaste.errors import ForetasteError

# In the order that the help lists them.
COMMANDS = (
    "demo",
    "inspect",
    "evaluate",
    "tune",
    "fit",
    "predict",
    "recommend",
    "rank",
    "similar",
    "scores",
    "explain",
    "update",
    "forget",
    "export",
    "serve",
)

Threads = Annotated[
    int | None,
    typer.Option(metavar="N", help="Use at most this many threads, not every CPU."),
]


def run(args: list[str]) -> None:
    # Building a command takes milliseconds, so only help and mistakes pay for them all.
    group = _group((args[0],) if args and args[0] in COMMANDS else COMMANDS)
    try:
        with group.make_context("foretaste", args or ["--help"]) as context:
            group.invoke(context)
    except typer.Exit:
        pass
    except typer.TyperException as error:
        raise ForetasteError(_usage_message(error)) from None


@cache
def _group(names: tuple[str, ...]) -> Any:
    # Rich's help pages take longer to import than everything else together.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    app.callback()(_overview)
    for name in names:
        function = getattr(import_module(f"foretaste.cli.commands.{name}"), name)
        app.command(name, cls=_Command)(_with_threads(with_flags_spread(function)))
    return typer.main.get_command(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"foretaste {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predict ratings and recommend items.

    \b
    foretaste demo                            a tour that needs no files
    foretaste fit ratings.csv -o films.ft     learn from your ratings
    foretaste recommend films.ft ana          what ana might like
    foretaste COMMAND --help                  a command's options
    """


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """No option starts with a digit, so a word like `-7` is an id."""
        value_counts = {
            name: 0 if option.is_flag else option.nargs
            for option in self.params
            if isinstance(option, TyperOption)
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

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if not isinstance(each, TyperOption)]
        return [*map(_argument_name, arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List each group of flags under its own heading."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if not isinstance(parameter, TyperOption):
                help = getattr(parameter, "help", None) or ""
                sections["Arguments"].append((_argument_name(parameter), help))
            elif record := parameter.get_help_record(ctx):
                sections.setdefault(parameter.rich_help_panel or "Options", []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _argument_name(argument: Any) -> str:
    name = argument.metavar or argument.name.upper()
    return name if argument.required else f"[{name}]"


def _usage_message(error: typer.TyperException) -> str:
    message = error.format_message().rstrip(".").replace("Value error, ", "")
    message += "" if message.endswith("?") else "."
    if re.match("No such option: -[^-]", message):
        message += " If it is an id, put the options first, then --, then the ids."
    elif "extra argument" in message:
        message += " Quote a title or a name that has spaces."
    context = getattr(error, "ctx", None)
    return f"{message} See `{context.command_path if context else 'foretaste'} --help`."


def _with_threads(command: Any) -> Callable[..., None]:
    def limited(threads: int | None, **arguments: Any) -> None:
        _limit_threads(threads)
        _import_libraries()
        command(**arguments)

    extra = Parameter("threads", Parameter.KEYWORD_ONLY, default=None, annotation=Threads)
    parameters = [*command.__signature__.parameters.values(), extra]
    vars(limited)["__signature__"] = command.__signature__.replace(parameters=parameters)
    limited.__doc__, limited.__annotations__ = command.__doc__, {}
    return limited


def _limit_threads(threads: int | None) -> None:
    from foretaste.kernels.threads import set_threads, thread_count

    if threads is not None:
        set_threads(threads)
    # Polars sizes its pool once, when it is imported.
    if (threads or os.environ.get("FORETASTE_THREADS")) and "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(thread_count())


def _import_libraries() -> None:
    """Every command needs these. Their objects last as long as the process, so skip collecting."""
    if "numba" not in sys.modules:
        gc.disable()
        try:
            import_module("foretaste.models.base")
        finally:
            gc.freeze()
            gc.enable()
