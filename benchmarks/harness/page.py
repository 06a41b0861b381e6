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
        "hardware": f"{_hardware()}; {bench.threads} thread{'s' * (bench.threads > 1)}",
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
    parts, points, recorded = [], [], {}
    for suite, jobs in suites.items():
        paths = {suite: folder / f"{suite}.json"}
        paths |= {job: folder / suite / f"{job}.json" for job in jobs}
        runs = {
            name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()
        }
        if (
            runs
            and (section := joined([Section(**run["section"]) for run in runs.values()])).tables
        ):
            parts.append(markdown(_for_readers(section)))
            points += section.points
            recorded[suite] = runs
    parts += ["## When and on what", _provenance(recorded)]
    if points:
        chart.draw(points, page.parent / CHART)
        parts.insert(0, f"![Test RMSE against time to fit ml-1m, beside the peers]({CHART})")
    introduction = INTRODUCTION.read_text(encoding="utf-8").strip()
    page.write_text("\n\n".join([introduction, *parts]) + "\n", encoding="utf-8")


def joined(sections: list[Section]) -> Section:
    """One suite's jobs as one section. Tables with the same caption become one."""
    tables = _by_caption(table for section in sections for table in section.tables)
    details = _by_caption(table for section in sections for table in section.details)
    points = [Point(*point) for section in sections for point in section.points]
    return Section(sections[0].title, sections[0].method, tables, points, details)


def markdown(section: Section) -> str:
    parts = [f"## {section.title}", dedent(section.method).strip()]
    for table in [*section.tables, *section.details]:
        parts += [dedent(table.caption).strip(), _table(table)] if table.rows else []
    return "\n\n".join(filter(None, parts))


def _by_caption(tables: Iterable[Table]) -> list[Table]:
    found: dict[tuple[str, ...], Table] = {}
    for table in (Table(*recorded) for recorded in tables):
        # Tables with no caption belong together only if they are about the same things.
        key = table.caption, *([] if table.caption else [*next(iter(table.rows), [])][:1])
        found.setdefault(key, table._replace(rows=[])).rows.extend(table.rows)
    return list(found.values())


def _for_readers(section: Section) -> Section:
    def figures(row: dict[str, str]) -> dict[str, str]:
        return {column: cell for column, cell in row.items() if column not in TARGET_COLUMNS}

    tables = [table._replace(rows=list(map(figures, table.rows))) for table in section.tables]
    return Section(section.title, section.method, tables)


def _table(table: Table) -> str:
    fullest_first = sorted(table.rows, key=len, reverse=True)
    columns = list(dict.fromkeys(column for row in fullest_first for column in row))
    lines = [columns, *([row.get(column, "") for column in columns] for row in table.rows)]
    heading, *cells = zip(*lines, strict=True) if table.is_turned else lines
    return "\n".join(
        f"| {' | '.join(line)} |" for line in [heading, ["---"] * len(heading), *cells]
    )


def _provenance(suites: dict[str, dict[str, dict[str, Any]]]) -> str:
    """A line for each group of jobs that share a day, a machine and a version of ours."""
    groups: dict[tuple[str, ...], dict[str, dict[str, Any]]] = {}
    for suite, runs in suites.items():
        for job, run in runs.items():
            key = run["date"], run["hardware"], run["versions"].get("foretaste")
            groups.setdefault(key, {}).setdefault(suite, {})[job] = run
    lines = []
    for (day, hardware, _), own in groups.items():
        names = [" ".join(own[s] if len(own[s]) < len(suites[s]) else [s]) for s in own]
        used = {
            pair for runs in own.values() for r in runs.values() for pair in r["versions"].items()
        }
        listed = ", ".join(sorted(map(" ".join, used), key=str.lower))
        lines.append(f"- `python -m benchmarks {' '.join(names)}`, {day}. {hardware}. {listed}.")
    return "\n".join(lines)


def _hardware() -> str:
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    features = get_host_cpu_features()
    widths = {"avx512f": ", AVX-512", "avx2": ", AVX2"}
    vectors = next((text for flag, text in widths.items() if features.get(flag)), "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = f"{platform.machine()} ({get_host_cpu_name()}{vectors})"
    return f"{platform.system()} on {processor}, {os.cpu_count()} cores, {memory:.0f} GiB"
