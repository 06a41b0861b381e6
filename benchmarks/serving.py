"""The server's rates under load, and replacing its model meanwhile."""

import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import sleep

import psutil

import foretaste as ft
from benchmarks.contenders.ours import COMMAND, SHORT_FIT, untimed_frames
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, megabytes, target, times

ORDER = 65

JOBS = "rates", "swaps"

ROUNDS, SWAPS = 3, 40  # the allocator takes about eight replacements to reach its peak
BARE = sys.executable, "-m", "benchmarks.contenders.bare_server"
USER, ITEM = "\"' .. math.random(6040) .. '\"", "\"' .. math.random(3900) .. '\""
BODIES = {
    "/v1/predict": f'{{"pairs": [{{"user": {USER}, "item": {ITEM}}}]}}',
    "/v1/recommend": f'{{"user": {USER}}}',
}

METHOD = """
    `foretaste serve` with the default model of ml-1m, asked about random users and items by wrk,
    over 8 connections on loopback. Lists are top 10s with intervals.
"""
RATES = f"""
    A rate is the median of {ROUNDS} turns of 2 s. The ceiling is uvicorn with no framework, sending
    a fixed reply to the same requests:
"""
SWAPPING = f"Predictions while the model file is replaced {SWAPS} times:"


def run(bench: Bench) -> Section:
    if not shutil.which("wrk"):
        sys.exit("The serving suite needs wrk, which most systems package.")
    if bench.job == "swaps":
        return Section("Serving", METHOD, [Table(SWAPPING, [_swaps_row(bench.ours(swaps))])])
    now, then = bench.ours(rates), bench.released(rates)
    light = bench.ours(partial(rates, ranker="pure-svd"))
    rows = [{"Route": "The ceiling", "Requests a second": f"{now['bare']:,.0f}"}]
    cases = [(route, "", now) for route in BODIES] + [("/v1/recommend", ", by `pure-svd`", light)]
    for route, how, found in cases:
        share, before = found[route] / found["bare"], then[route] / then["bare"]
        rows.append(
            {
                "Route": f"`{route}`{how}",
                "Requests a second": f"{found[route]:,.0f}",
                "Of the ceiling": f"{share:.0%}",
            }
            | target(f"release 0.1's {before:.0%}; it is {times(share / before)}", share >= before)
        )
    return Section("Serving", METHOD, [Table(RATES, rows)])


def rates(**ranker: str) -> Result:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        model = ft.BayesianFactors(**SHORT_FIT).fit(untimed_frames()[0], **ranker)
        model.save(file := Path(folder, "m.ft"))
        url, bare = stack.enter_context(serving(file))[1], stack.enter_context(_running(BARE))[1]
        asked = {route: (url, route) for route in BODIES} | {"bare": (bare, "/v1/predict")}
        rounds = [
            {name: _finish(_load(*where, 2, folder)) for name, where in asked.items()}
            for _ in range(ROUNDS)
        ]
    assert not any(failed for each in rounds for _, failed in each.values()), "requests failed"
    return {name: median(each[name][0] / 2 for each in rounds) for name in asked}


def swaps() -> Result:
    model = ft.BayesianFactors(**SHORT_FIT).fit(untimed_frames()[0])
    with TemporaryDirectory() as folder, ExitStack() as stack:
        model.save(file := Path(folder, "model.ft"))
        server, url = stack.enter_context(serving(file))
        load, memory = _load(url, "/v1/predict", 60 * SWAPS, folder), []
        for _ in range(SWAPS):
            model.save(file)
            assert "Now serving" in server.stderr.readline()
            sleep(1)
            memory.append(psutil.Process(server.pid).memory_info().rss)
        assert load.poll() is None, "the load ended before the last replacement"
        load.send_signal(signal.SIGINT)  # on which wrk reports
        requests, failed = _finish(load)
    return {"requests": requests, "failed": failed, "memory": memory}


def serving(file: Path) -> AbstractContextManager[tuple[subprocess.Popen, str]]:
    return _running((*COMMAND, "serve", file, "--port", "0"))


@contextmanager
def _running(command: tuple[str | Path, ...]) -> Iterator[tuple[subprocess.Popen, str]]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            urls = (url for line in server.stderr for url in re.findall(r"http://[0-9.:]+", line))
            yield server, next(urls)
        finally:
            server.terminate()


def _swaps_row(result: Result) -> dict[str, str]:
    early, late = max(result["memory"][: SWAPS // 2]), max(result["memory"][SWAPS // 2 :])
    return {
        "Requests": f"{result['requests']:,}",
        "Failed": str(result["failed"]),
        "Most memory in the first half": megabytes(early),
        "In the second": megabytes(late),
    } | target("none lost, memory flat", result["failed"] == 0 and late <= 1.05 * early)


def _load(url: str, route: str, seconds: int, folder: str) -> subprocess.Popen:
    """Every route goes through a script, so that wrk does the same work for each."""
    request = f"'POST', nil, nil, '{BODIES[route]}'"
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
