"""Keeps the latest run of each suite or job as JSON, and builds the page from all of them."""

import json
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import date
from pathlib import Path
from textwrap import dedent
from typing import Any

from benchmarks import ROOT
from benchmarks.harness import chart
from benchmarks.harness.bench import Bench
from benchmarks.harness.section import TARGET_COLUMNS, Point, Section, Table

RESULTS = ROOT / "benchmarks" / "results"
PAGE = ROOT / "docs" / "benchmarks.md"
CHART = "images/rmse-against-time.svg"
INTRODUCTION = Path(__file__).with_name("introduction.md")


def record(suite: str, section: Section, bench: Bench, folder: Path = RESULTS) -> None:
    """Replace the results of `bench`'s one job or, if it has none, of the whole suite."""
    run = {
        "date": date.today().isoformat(),
        "hardware": f"{_hardware()}; {bench.threads} threads",
        "versions": dict(sorted(bench.versions.items(), key=lambda pair: pair[0].lower())),
        "section": asdict(section),
    }
    path = whole = folder / f"{suite}.json"
    if bench.jobs:
        (job,) = bench.jobs
        path = folder / suite / f"{job}.json"
        whole.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def build(suites: Mapping[str, Iterable[str]], folder: Path = RESULTS, page: Path = PAGE) -> None:
    """Write the page and its chart from the recorded runs of these suites and their jobs."""
    parts, points = [], []
    for suite, jobs in suites.items():
        paths = {suite: folder / f"{suite}.json"}
        paths |= {job: folder / suite / f"{job}.json" for job in jobs}
        runs = {
            name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()
        }
        if runs:
            section = joined([Section(**run["section"]) for run in runs.values()])
            parts += [markdown(_for_readers(section)), _provenance(suite, runs)]
            points += section.points
    if points:
        chart.draw(points, page.parent / CHART)
        parts.insert(0, f"![Test RMSE against time to fit ml-1m, beside the peers]({CHART})")
    introduction = INTRODUCTION.read_text(encoding="utf-8").strip()
    page.write_text("\n\n".join([introduction, *parts]) + "\n", encoding="utf-8")


def joined(sections: list[Section]) -> Section:
    """One suite's jobs as one section. Tables with the same caption become one."""
    if len(sections) == 1:
        tables, details = sections[0].tables, sections[0].details
    else:
        tables = _by_caption(table for section in sections for table in section.tables)
        details = _by_caption(table for section in sections for table in section.details)
    points = [Point(*point) for section in sections for point in section.points]
    return Section(sections[0].title, sections[0].method, tables, points, details)


def markdown(section: Section) -> str:
    parts = [f"## {section.title}", dedent(section.method).strip()]
    for caption, rows in [*section.tables, *section.details]:
        parts += [dedent(caption).strip(), _table(rows)] if rows else []
    return "\n\n".join(filter(None, parts))


def _by_caption(tables: Iterable[Table]) -> list[Table]:
    found: dict[str, list[dict[str, str]]] = {}
    for caption, rows in tables:
        found.setdefault(caption, []).extend(rows)
    return [Table(*table) for table in found.items()]


def _for_readers(section: Section) -> Section:
    def figures(row: dict[str, str]) -> dict[str, str]:
        return {column: cell for column, cell in row.items() if column not in TARGET_COLUMNS}

    tables = [Table(caption, list(map(figures, rows))) for caption, rows in section.tables]
    return Section(section.title, section.method, tables)


def _table(rows: list[dict[str, str]]) -> str:
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = list(dict.fromkeys(column for row in fullest_first for column in row))
    cells = [[row.get(column, "") for column in columns] for row in rows]
    return "\n".join(
        f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *cells]
    )


def _provenance(suite: str, runs: dict[str, dict[str, Any]]) -> str:
    """A sentence for each group of jobs that share a day, a machine and a version of ours."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, run in runs.items():
        key = run["date"], run["hardware"], run["versions"].get("foretaste")
        groups.setdefault(key, []).append(name)
    lines = []
    for (day, hardware, _), names in groups.items():
        versions = {pair for name in names for pair in runs[name]["versions"].items()}
        listed = ", ".join(sorted(map(" ".join, versions), key=str.lower))
        command = f"`python -m benchmarks {suite if len(groups) == 1 else ' '.join(names)}`"
        lines.append(f"{command}, {day}. {hardware}. {listed}.")
    return f"<sub>{'<br>'.join(lines)}</sub>"


def _hardware() -> str:
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    features = get_host_cpu_features()
    widths = {"avx512f": ", AVX-512", "avx2": ", AVX2"}
    vectors = next((text for flag, text in widths.items() if features.get(flag)), "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = f"{platform.machine()} ({get_host_cpu_name()}{vectors})"
    return f"{platform.system()} on {processor}, {os.cpu_count()} cores, {memory:.0f} GiB"
