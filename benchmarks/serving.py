"""The server's rates under load, and replacing its model meanwhile."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import sleep

import psutil

import foretaste as ft
from benchmarks.contenders.ours import COMMAND
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, megabytes, target

ORDER = 65

ROUNDS, SWAPS, REQUESTS = 7, 10, 100_000
USER, ITEM = "\"' .. math.random(6040) .. '\"", "\"' .. math.random(3900) .. '\""
BODIES = {
    "/health": None,
    "/v1/predict": f'{{"pairs": [{{"user": {USER}, "item": {ITEM}}}]}}',
    "/v1/recommend": f'{{"user": {USER}}}',
}
LEAST_SHARES = {"/v1/predict": 0.7, "/v1/recommend": 0.5}

METHOD = f"""
    `foretaste serve` with the default model of ml-1m, asked about random users and items by wrk,
    over 8 connections on loopback. A rate is the median of {ROUNDS} turns of 2 s. `/health` is an
    ordinary FastAPI route that does nothing. Lists are top 10s by relevance, with intervals.
"""


def run(bench: Bench) -> Section:
    if not shutil.which("wrk"):
        sys.exit("The serving suite needs wrk, which most systems package.")
    result = bench.ours(under_load)
    rows = []
    for route, rate in result["rates"].items():
        rows.append({"Route": f"`{route}`", "Requests a second": f"{rate:,.0f}"})
        if least := LEAST_SHARES.get(route):
            share = rate / result["rates"]["/health"]
            rows[-1] |= {"Of `/health`": f"{share:.1%}"} | target(f"≥ {least:.0%}", share >= least)
    memory = result["memory"]
    is_flat = max(memory[SWAPS // 2 :]) <= 1.05 * max(memory[: SWAPS // 2])
    swapping = {
        "Requests": f"{result['requests']:,}",
        "Failed": str(result["failed"]),
        "Memory after the second": megabytes(memory[1]),
        "After the last": megabytes(memory[-1]),
    } | target("none lost, memory flat", result["failed"] == 0 and is_flat)
    caption = f"Predictions while the model file is replaced {SWAPS} times:"
    return Section("Serving", METHOD, [Table("", rows), Table(caption, [swapping])])


def under_load() -> Result:
    model = ft.BayesianFactors().fit(splits.polars_frames()[0])
    with TemporaryDirectory() as name, ExitStack() as stack:
        model.save(file := Path(name, "model.ft"))
        server, url = stack.enter_context(serving(file))
        rounds = [
            {route: _finish(_load(url, route, 2, name))[0] / 2 for route in BODIES}
            for _ in range(ROUNDS)
        ]
        rates = {route: median(each[route] for each in rounds) for route in BODIES}
        seconds = max(int(1.5 * REQUESTS / rates["/v1/predict"]), 3 * SWAPS)
        load, memory = _load(url, "/v1/predict", seconds, name), []
        for _ in range(SWAPS):
            model.save(file)
            assert "Now serving" in server.stderr.readline()
            sleep(1)
            memory.append(psutil.Process(server.pid).memory_info().rss)
        assert load.poll() is None, "the load ended before the last replacement"
        requests, failed = _finish(load)
    return {"rates": rates, "requests": requests, "failed": failed, "memory": memory}


@contextmanager
def serving(file: Path) -> Iterator[tuple[subprocess.Popen, str]]:
    command = *COMMAND, "serve", file, "--port", "0"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, re.findall(r"http://[0-9.:]+", server.stderr.readline())[0]
        finally:
            server.terminate()


def _load(url: str, route: str, seconds: int, folder: str) -> subprocess.Popen:
    """Every route goes through a script, so that wrk does the same work for each."""
    request = f"'POST', nil, nil, '{BODIES[route]}'" if BODIES[route] else ""
    script = Path(folder, "request.lua")
    script.write_text(f"request = function() return wrk.format({request}) end")
    command = "wrk", "-t1", "-c8", f"-d{seconds}", "-s", script, url + route
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def _finish(load: subprocess.Popen) -> tuple[int, int]:
    """How many requests were answered, and how many failed or were lost."""
    report = load.communicate()[0]
    faults = " ".join(re.findall(r"(?:Socket errors|responses):(.*)", report))
    answered = int(re.findall(r"(\d+) requests in", report)[0])
    return answered, sum(map(int, re.findall(r"\d+", faults)))
