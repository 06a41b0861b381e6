"""Clients that stall, and a model file that cannot be read at first."""

import gc
import socket
import weakref
from contextlib import ExitStack, suppress
from threading import Event
from urllib.parse import urlsplit

import psutil
import pytest

import foretaste as ft
from foretaste.server import served
from tests.server.conftest import eventually

POST = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"


@pytest.fixture(scope="module")
def bias():
    return ft.Bias().fit(ft.datasets.example())


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(server, sent=b""):
            address = "127.0.0.1", urlsplit(server.url).port
            connection = stack.enter_context(socket.create_connection(address, timeout=10))
            with suppress(ConnectionError):
                connection.sendall(sent)
            return connection

        yield connect


def until_closed(connection):
    with suppress(ConnectionError):
        return connection.makefile("rb").read()
    return b""


def test_stalled_clients_are_dropped(start, bias, connect):
    server = start(bias, prelude="import foretaste.server.connections as c; c.PATIENCE_SECONDS = 1")
    process = psutil.Process(server.process.pid)
    server.client.get("/health", headers={"Connection": "close"})
    before = process.num_fds()
    silent, in_head, in_body = (connect(server, sent) for sent in (b"", POST[:30], POST + b"{"))
    large = b"GET /static-offline-docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    assert connect(server, large * 30).recv(12) == b"HTTP/1.1 200"  # and never reads on
    assert until_closed(connect(server, large * 500)).startswith(b"HTTP/1.1 400")
    assert until_closed(silent) == b""
    for connection in in_head, in_body:
        assert until_closed(connection).startswith(b"HTTP/1.1 408")
    eventually(lambda: process.num_fds() <= before, seconds=20)
    assert "Traceback" not in server.log.read_text()


def test_crowds_shut_nobody_out_and_hold_little_memory(start, bias, connect):
    few_files = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (600, 600))"
    server = start(bias, prelude=few_files)
    process = psutil.Process(server.process.pid)
    before = process.memory_info().rss
    for _ in range(250):
        connect(server, POST + bytes(999_000))
    assert server.ask("predict", pairs=[{"user": "H", "item": "b"}] * 1000)
    assert process.memory_info().rss - before < 150e6
    for _ in range(600):
        connect(server)
    asking = connect(server, b"GET /health HTTP/1.0\r\nHost: localhost\r\n\r\n")
    assert until_closed(asking).startswith(b"HTTP/1.1 200")
    assert "Traceback" not in server.log.read_text()


def test_a_swap_that_fails_is_tried_again(bias, tmp_path, monkeypatch):
    bias.save(path := tmp_path / "model.ft")
    failures, stop, log = [MemoryError(), MemoryError()], Event(), []

    def load(path):
        if failures:
            raise failures.pop()
        return ft.load(path)

    polls = iter(range(500))
    monkeypatch.setattr(stop, "wait", lambda _: Event.wait(stop, 0.01) or next(polls) is None)
    monkeypatch.setattr(served, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(served, "load", load)
    served.ModelFile(str(path)).watch(lambda _: stop.set(), stop, log.append)
    assert log == ["Still serving the old model. MemoryError", f"Now serving the new {path}."]


def test_a_replaced_model_is_freed_at_once(bias, tmp_path):
    bias.save(path := tmp_path / "model.ft")
    file, stop = served.ModelFile(str(path)), Event()
    current = [file.read()]
    old = weakref.ref(fitted := current[0].model.fitted)
    fitted.cache["a cycle, as its indexes make"] = fitted
    del fitted
    bias.save(path)
    gc.disable()
    try:
        file.watch(lambda new: current.__setitem__(0, new), stop, lambda _: stop.set())
    finally:
        gc.enable()
    assert old() is None
