"""Listening, watching the model file, and stopping."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from threading import Event, Thread

import uvicorn

from foretaste.checks import check_whole
from foretaste.errors import ForetasteError
from foretaste.recommender import Recommender
from foretaste.server.app import create_app, guarded
from foretaste.server.connections import Connections
from foretaste.server.guard import Access
from foretaste.server.served import Log, ModelFile, Served

GRACE_SECONDS = 30
# How long a thread may keep the interpreter from the event loop. Python's default is 5 ms.
SWITCH_SECONDS = 0.0005


def run(
    source: str | Recommender, host: str, port: int, ready: Callable[[str], None], log: Log
) -> None:
    """Serve a model, or whichever is in a file, until SIGTERM or Ctrl-C. `ready` gets the URL."""
    check_whole("The port", port, 0, 65535)
    access = Access.for_host(host)
    file = ModelFile(source) if isinstance(source, str) else None
    app = create_app(file.read() if file else Served.of(source), access)  # type: ignore[arg-type]
    config = uvicorn.Config(
        guarded(app, access),
        http=Connections(),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server, stop = uvicorn.Server(config), Event()
    sys.setswitchinterval(SWITCH_SECONDS)
    # Uvicorn passes the signal on once it has finished, which by default would kill the process.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    with _listener(host, port) as listener:
        if file:
            swap = partial(setattr, app.state, "served")
            Thread(target=file.watch, args=(swap, stop, log), name="foretaste-watch").start()
        try:
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            server.run([listener])
        finally:
            stop.set()


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise ForetasteError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
