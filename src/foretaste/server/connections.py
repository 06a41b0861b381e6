"""Limits on connections, so that slow or silent clients cannot shut the others out.

Uvicorn times only the pause between requests, and past its own cap it refuses the newcomer. Here
the connection that has kept the server waiting the longest makes room.
"""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from time import monotonic
from typing import Any

from orjson import dumps
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE_SECONDS = 20.0  # for a client to take the last reply and send a whole request
MOST_CONNECTIONS, MOST_PIPELINED = 1000, 100
MOST_HELD_BYTES = 64 << 20  # of all requests that have not been answered


class Connections:
    """Those of one server. Uvicorn calls it to make each."""

    def __init__(self) -> None:
        self.room = _room()
        self.held: dict[Connection, int] = {}  # every open one, with its unanswered bytes
        self.held_bytes = 0
        self.waiting: dict[Connection, float] = {}  # those whose turn it is, oldest first
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, **settings: Any) -> Connection:
        return Connection(self, **settings)

    def admit(self, connection: Connection) -> None:
        self.held[connection] = 0
        self.wait_for(connection)
        if len(self.held) > self.room:
            next(iter(self.waiting)).drop(503, "The server has too many connections.")

    def remove(self, connection: Connection) -> None:
        self.waiting.pop(connection, None)
        self.held_bytes -= self.held.pop(connection, 0)

    def wait_for(self, connection: Connection) -> None:
        if connection in self.held:
            self.waiting.pop(connection, None)
            self.waiting[connection] = monotonic() + PATIENCE_SECONDS
            if self._timer is None:
                self._expire()

    def count(self, connection: Connection, size: int) -> None:
        if connection in self.held:
            self.held[connection] += size
            self.held_bytes += size
        while self.held_bytes > MOST_HELD_BYTES:
            oldest = next((each for each in self.waiting if self.held[each]), connection)
            oldest.drop(503, "The server holds too many unanswered requests.")

    def _expire(self) -> None:
        self._timer = None
        while self.waiting:
            oldest, deadline = next(iter(self.waiting.items()))
            if (left := deadline - monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(max(left, 0.1), self._expire)
                return
            oldest.drop(408, f"The request did not arrive within {PATIENCE_SECONDS:g} seconds.")


class Connection(HttpToolsProtocol):
    def __init__(self, everyone: Connections, **settings: Any) -> None:
        super().__init__(**settings)
        self.everyone, self.in_body = everyone, False
        self.unanswered: list[Any] = []

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.everyone.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.everyone.remove(self)
        for request in self.unanswered:  # Uvicorn tells only the last of a pipeline
            request.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        if not (self.in_body and self.cycle.response_complete):  # a refused body is not kept
            self.everyone.count(self, len(data))
        if self in self.everyone.held:
            super().data_received(data)

    def on_headers_complete(self) -> None:
        if len(self.unanswered) >= MOST_PIPELINED:
            raise ValueError("Too many requests at once")  # Uvicorn answers 400 and closes
        super().on_headers_complete()
        self.unanswered.append(self.cycle)
        self.in_body = True

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.in_body = False
        if not (self.cycle.response_complete or self.flow.write_paused):
            self.everyone.waiting.pop(self, None)

    def on_response_complete(self) -> None:
        del self.unanswered[0]
        if not self.unanswered:
            self.everyone.count(self, -self.everyone.held.get(self, 0))
        self.everyone.wait_for(self)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.everyone.wait_for(self)

    def drop(self, status: int, detail: str) -> None:
        """Close, and say why if a request has begun and its reply has not."""
        is_replying = self.unanswered and self.unanswered[0].response_started
        is_asking = self.everyone.held.get(self) and not is_replying
        self.everyone.remove(self)
        if self.transport.is_closing() or self.transport.get_write_buffer_size() or not is_asking:
            return self.transport.abort()
        body = dumps({"detail": detail})
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
        self.loop.call_later(1, self.transport.abort)  # closing waits for the client to read
        return None


def _room() -> int:
    """How many connections leave half of the process's file descriptors free."""
    try:
        import resource
    except ModuleNotFoundError:  # Windows
        return MOST_CONNECTIONS
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 <= allowed < (wanted := 4 * MOST_CONNECTIONS):
        return MOST_CONNECTIONS
    with suppress(OSError, ValueError):
        raised = min(wanted, ceiling) if ceiling >= 0 else wanted
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, ceiling))
        allowed = raised
    return min(MOST_CONNECTIONS, allowed // 2)
