"""Real servers, each in a process of its own on a free loopback port."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple

import httpx
import polars as pl
import pytest

import foretaste as ft

BIG = 2**53 + 1  # JavaScript would round this id
MARKUP = "<b>x</b>"
SIZES = {"n_ratings": 4000, "users": 100, "items": 120, "names": False}


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path
    client: httpx.Client

    def post(self, route, **body):
        return self.client.post(f"/v1/{route}", json=body)

    def ask(self, route, **body):
        response = self.post(route, **body)
        assert response.status_code == 200, response.text
        return response.json()


def eventually(condition, seconds=180):
    deadline = monotonic() + seconds
    while not (result := condition()):
        assert monotonic() < deadline
        sleep(0.02)
    return result


@contextmanager
def serving(log, *arguments, prelude="", **variables):
    """`prelude` is Python code to run in the server's process before it starts."""
    environment = os.environ | {"PYTHONPATH": str(Path(ft.__file__).parents[1])} | variables
    script = f"{prelude}\nimport runpy; runpy.run_module('foretaste', run_name='__main__')"
    command = sys.executable, "-c", script, *arguments, "--port", "0"
    with log.open("w") as stream:
        process = subprocess.Popen(command, env=environment, stderr=stream)

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://[0-9.]+:[0-9]+", log.read_text())

    try:
        url = eventually(address)[0]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield Server(url, process, log, client)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def model():
    """User 1 and item 1 have become `BIG`, and that item's title is markup."""
    ratings = ft.datasets.simulate(**SIZES).to_frame()
    ratings = ratings.with_columns(pl.col("user", "item").replace(1, BIG))
    films = ft.datasets.simulate_items(**SIZES).with_columns(
        pl.col("item").replace(1, BIG),
        title=pl.when(item=1).then(pl.lit(MARKUP)).otherwise("title"),
    )
    return ft.BayesianFactors(iterations=30).fit(ratings, items=films)


@pytest.fixture(scope="session")
def server(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    model.save(folder / "model.ft")
    with serving(folder / "log", "serve", folder / "model.ft") as running:
        yield running


@pytest.fixture
def start(tmp_path):
    """Serves a model from `tmp_path / "model.ft"` until the test ends."""
    with ExitStack() as stack:

        def start(model, **variables):
            model.save(file := tmp_path / "model.ft")
            return stack.enter_context(serving(tmp_path / "log", "serve", file, **variables))

        yield start
