"""Who may ask, and what happens as the file changes and the process stops."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from urllib.parse import urlsplit

import pytest

import foretaste as ft
from foretaste.cli import main
from foretaste.server import answers, routing
from foretaste.server.guard import Access
from tests.server.conftest import eventually

TOKEN = "correct-horse-battery"
PAIRS = [{"user": "H", "item": "b"}]


@pytest.fixture(scope="module")
def models():
    return ft.Bias().fit(ft.datasets.example()), ft.ItemKNN().fit(ft.datasets.example())


def prediction(server):
    return server.ask("predict", pairs=PAIRS)["predictions"][0]["prediction"]


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]", 200), ("films.example", 400), ("127.0.0.1.example", 400)],
)
def test_the_host_header_must_name_loopback(server, host, status):
    assert server.client.get("/v1/model", headers={"Host": host}).status_code == status


def test_another_address_needs_a_good_token(monkeypatch, capsys):
    monkeypatch.delenv("FORETASTE_TOKEN", raising=False)
    assert main(["serve", "absent.ft", "--host", "0.0.0.0"]) == 2
    assert "FORETASTE_TOKEN" in capsys.readouterr().err
    monkeypatch.setenv("FORETASTE_TOKEN", "short")
    with pytest.raises(ft.ForetasteError, match="at least 16"):
        Access.for_host("0.0.0.0")


def test_a_token_guards_every_answer(start, models):
    server = start(models[0], FORETASTE_TOKEN=TOKEN)
    for path, methods in server.client.get("/openapi.json").json()["paths"].items():
        for headers in {}, {"Authorization": f"Bearer {TOKEN}x"}:
            status = server.client.request(*methods, path, headers=headers).status_code
            assert status == (200 if path == "/health" else 401)
    server.client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert prediction(server) == models[0].predict("H", "b")


def test_a_new_file_takes_over_and_a_broken_one_does_not(start, models, tmp_path):
    server, (old, new) = start(models[0]), (model.predict("H", "b") for model in models)
    models[1].save(tmp_path / "model.ft")
    seen = set()
    eventually(lambda: seen.add(prediction(server)) or new in seen)
    assert seen <= {old, new}
    (tmp_path / "model.ft").write_bytes(b"not a model")
    eventually(lambda: "not a foretaste model file" in server.log.read_text())
    assert prediction(server) == new
    models[0].save(tmp_path / "model.ft")
    eventually(lambda: prediction(server) == old)


def test_sigterm_finishes_the_request_in_flight(start, models):
    server, body = start(models[0]), json.dumps({"pairs": PAIRS}).encode()
    address = "127.0.0.1", urlsplit(server.url).port
    with socket.create_connection(address, timeout=60) as connection:
        head = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in connection.recv(1000)
        server.process.terminate()

        def stopped_listening():
            with socket.socket() as probe:
                return probe.connect_ex(address) != 0

        eventually(stopped_listening)
        connection.sendall(body)
        reply = connection.makefile("rb").read()
    assert b"200 OK" in reply and b'"basis":"model"' in reply
    assert server.process.wait(60) == 0


def test_a_large_request_does_not_hold_up_small_ones(models):
    route = routing.QuestionRoute("/predict", answers.predict, response_model=None)
    release = Event()

    def stuck_if_large(model, question):
        assert len(question.pairs) == 1 or release.wait(60)
        return answers.predict(model, question)

    async def ask():
        small, large = (json.dumps({"pairs": PAIRS * n}).encode() for n in (1, 1000))
        await route._reply(models[1], small)
        route.endpoint = stuck_if_large
        waiting = [asyncio.create_task(route._reply(models[1], large)) for _ in range(20)]
        await asyncio.sleep(0)
        await route._reply(models[1], small)
        assert not any(task.done() for task in waiting)
        release.set()
        await asyncio.gather(*waiting)

    with ThreadPoolExecutor(1) as own_thread:  # the browser tests keep a loop on this one
        own_thread.submit(asyncio.run, ask()).result()
