"""Keeps each suite's latest section as JSON, and builds the page from all of them."""

import json
import os
import platform
from dataclasses import asdict
from datetime import date
from pathlib import Path
from textwrap import dedent
from typing import Any

from benchmarks import ROOT
from benchmarks.harness import chart
from benchmarks.harness.bench import Bench
from benchmarks.harness.section import Point, Section

RESULTS = ROOT / "benchmarks" / "results"
PAGE = ROOT / "docs" / "benchmarks.md"
CHART = "images/rmse-against-time.svg"
INTRODUCTION = Path(__file__).with_name("introduction.md")


def record(suite: str, section: Section, bench: Bench, folder: Path = RESULTS) -> None:
    run = {
        "date": date.today().isoformat(),
        "hardware": f"{_hardware()}; {bench.threads} threads",
        "versions": dict(sorted(bench.versions.items(), key=lambda pair: pair[0].lower())),
        "section": asdict(section),
    }
    folder.mkdir(exist_ok=True)
    text = json.dumps(run, indent=1, ensure_ascii=False)
    (folder / f"{suite}.json").write_text(text + "\n", encoding="utf-8")


def build(suites: list[str], folder: Path = RESULTS, page: Path = PAGE) -> None:
    """Write the page and its chart from the recorded runs of these suites, in their order."""
    parts, points = [], []
    for suite in suites:
        if (path := folder / f"{suite}.json").exists():
            run = json.loads(path.read_text(encoding="utf-8"))
            section = Section(**run["section"])
            parts += [markdown(section), _provenance(suite, run)]
            points += [Point(*point) for point in section.points]
    if points:
        chart.draw(points, page.parent / CHART)
        parts.insert(0, f"![Test RMSE against time to fit ml-1m, beside the peers]({CHART})")
    introduction = INTRODUCTION.read_text(encoding="utf-8").strip()
    page.write_text("\n\n".join([introduction, *parts]) + "\n", encoding="utf-8")


def markdown(section: Section) -> str:
    parts = [f"## {section.title}", dedent(section.method).strip()]
    for caption, rows in section.tables:
        parts += [dedent(caption).strip(), _table(rows)]
    return "\n\n".join(filter(None, parts))


def _table(rows: list[dict[str, str]]) -> str:
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = list(dict.fromkeys(column for row in fullest_first for column in row))
    cells = [[row.get(column, "") for column in columns] for row in rows]
    return "\n".join(
        f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *cells]
    )


def _provenance(suite: str, run: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    command = f"`python -m benchmarks {suite}`"
    return f"<sub>{command}, {run['date']}. {run['hardware']}. {versions}.</sub>"


def _hardware() -> str:
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    features = get_host_cpu_features()
    widths = {"avx512f": ", AVX-512", "avx2": ", AVX2"}
    vectors = next((text for flag, text in widths.items() if features.get(flag)), "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = f"{platform.machine()} ({get_host_cpu_name()}{vectors})"
    return f"{platform.system()} on {processor}, {os.cpu_count()} cores, {memory:.0f} GiB"
