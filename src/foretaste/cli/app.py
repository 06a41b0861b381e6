"""The commands, and what happens before each of them runs."""

import gc
import os
import sys
from functools import cache, partial
from importlib import import_module
from inspect import Parameter
from typing import Annotated, Any

import click

from foretaste import __version__
from foretaste.cli.options.flags import Option
from foretaste.cli.parsing import Command
from foretaste.errors import ForetasteError
lazy from foretaste.kernels.threads import set_threads, thread_count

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

OVERVIEW = """Predict ratings and recommend items.

\b
foretaste demo                            a tour that needs no files
foretaste fit ratings.csv -o films.ft     learn from your ratings
foretaste recommend films.ft ana          what ana might like
foretaste COMMAND --help                  a command's options
"""

Threads = Annotated[
    int | None, Option(metavar="N", help="Use at most this many threads, not every CPU.")
]


def run(args: list[str]) -> None:
    # Building a command takes milliseconds, so only help and mistakes pay for them all.
    group = _group((args[0],) if args and args[0] in COMMANDS else COMMANDS)
    try:
        with group.make_context("foretaste", args or ["--help"]) as context:
            group.invoke(context)
    except click.exceptions.Exit:
        pass
    except click.UsageError as error:
        raise ForetasteError(_usage_message(error)) from None


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Not sorted."""
        return list(self.commands)


@cache
def _group(names: tuple[str, ...]) -> click.Group:
    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
    group = _Group(help=OVERVIEW, context_settings=settings)
    threads = Parameter("threads", Parameter.KEYWORD_ONLY, default=None, annotation=Threads)
    for name in names:
        command = Command(getattr(import_module(f"foretaste.cli.commands.{name}"), name), threads)
        command.callback = partial(_start, command)
        group.add_command(command)
    return click.version_option(__version__, message="foretaste %(version)s")(group)


def _start(command: Command, /, **parsed: Any) -> None:
    _limit_threads(parsed["threads"])
    _import_libraries()
    command.function(**command.arguments(parsed))


def _usage_message(error: click.UsageError) -> str:
    message = error.format_message().rstrip(".")
    message += "" if message.endswith(("?", "?)")) else "."
    if isinstance(error, click.NoSuchOption) and not error.option_name.startswith("--"):
        message += " If it is an id, put the options first, then --, then the ids."
    elif "extra argument" in message:
        message += " Quote a title or a name that has spaces."
    return f"{message} See `{error.ctx.command_path if error.ctx else 'foretaste'} --help`."


def _limit_threads(threads: int | None) -> None:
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
