import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

import foretaste as ft
from foretaste.cli import main

TITLES = {
    "a": "Alien (1979)",
    "b": "Aliens (1986)",
    "c": "Matrix, The (1999)",
    "d": "Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "e": "Hamlet (1990)",
    "f": "Hamlet (1996)",
}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def csv(self):
        return pl.read_csv(io.StringIO(self.out))


class Shell:
    """Runs commands in this process. A command is one string of words, then whole arguments."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, words, *more):
        result = self.attempt(words, *more)
        assert result.status == 0, result.err
        return result

    def attempt(self, words, *more):
        status = main([*words.split(), *map(str, more)])
        return Result(status, *self.capsys.readouterr())

    def error(self, words, *more):
        """The one message of a command that is refused."""
        result = self.attempt(words, *more)
        assert (result.status, result.out) == (2, "")
        message = result.err.splitlines()[-1]
        assert message.startswith("Error: ") and result.err.count("Error: ") == 1
        return message


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """A shell in a folder with the worked example as ratings.csv, and titles in films.csv."""
    monkeypatch.chdir(tmp_path)
    ft.datasets.example().to_frame().write_csv("ratings.csv")
    pl.DataFrame({"item": list(TITLES), "title": list(TITLES.values())}).write_csv("films.csv")
    yield Shell(capsys)
    ft.set_threads(None)


@pytest.fixture
def knn(shell):
    """knn.ft, with titles."""
    shell("fit ratings.csv --items films.csv --model item-knn -o knn.ft")
    return ft.load("knn.ft")


@pytest.fixture
def spawn():
    """Starts Python in a process of its own, with this source tree importable."""

    def start(*args, **options):
        environment = os.environ | {"PYTHONPATH": str(Path(ft.__file__).parents[1])}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, *args], env=environment, **pipes | options)

    return start
