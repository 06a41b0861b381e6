"""`foretaste serve`."""

import sys
import time
from threading import Thread
from typing import Annotated
lazy import webbrowser

from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import ModelFile
from foretaste.cli.output import terminal
from foretaste.extras import import_extra
lazy from foretaste.models.base import Model

LOOPBACK = "127.0.0.1"

Port = Annotated[int, Option(metavar="N", help="The port to listen on; 0 takes any free one.")]


def serve(
    model_file: ModelFile,
    *,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS",
            help="The address to listen on. Any but loopback needs a token in FORETASTE_TOKEN.",
        ),
    ] = LOOPBACK,
    port: Port = 8000,
) -> None:
    """Answer over HTTP, with a page for trying the model.

    When the file is replaced, the new model takes over.

    \b
    foretaste serve films.ft
    """
    run_server(model_file, host, port)


def require_server() -> None:
    for library in "fastapi", "fastapi_offline", "orjson", "uvicorn":
        import_extra(library)


def run_server(source: str | Model, host: str, port: int, *, browse: bool = False) -> None:
    require_server()
    from foretaste.server.running import run

    def ready(url: str) -> None:
        terminal.notice(f"Serving at {url}/, with the API's docs at {url}/docs. Ctrl-C stops it.")
        if browse and sys.stderr.isatty():
            Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    run(source, host, port, ready, lambda line: terminal.notice(f"{time.strftime('%F %T')} {line}"))
