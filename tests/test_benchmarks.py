"""The benchmark harness's arithmetic and plumbing. Nothing here is timed against a target."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import benchmarks
from benchmarks.__main__ import discover, select
from benchmarks.accuracy import interval_quality
from benchmarks.harness import page, peers, splits, timing
from benchmarks.harness.bench import Bench
from benchmarks.harness.jobs import Ours, judge
from benchmarks.harness.section import Point, Section, Table, duration, target


@pytest.mark.parametrize(
    ("seconds", "rmse", "result"),
    [(1, 0.84, "met"), (1.1, 0.84, "**missed**"), (0.1, 0.86, "**missed**")],
)
def test_a_target_needs_every_speedup_and_the_rmse(seconds, rmse, result):
    entry = Ours(dict, {"a": 5, "b": 20}, rmse=0.85)
    theirs = {"a": {"seconds": 8}, "b": {"seconds": 20}}
    assert judge(entry, {"seconds": seconds, "rmse": rmse}, theirs)["Result"] == result


def test_no_verdict_without_the_peer_in_the_same_run():
    assert judge(Ours(dict, {"a": 5}), {"seconds": 1}, {}) == {}


@pytest.mark.parametrize(
    ("clock", "warm_up", "best"),
    [([6], False, 6), ([2, 1, 3], False, 1), ([0.5, 7], True, 7), ([0.01] * 20, False, 0.01)],
)
def test_short_work_is_repeated_and_long_work_is_not(monkeypatch, clock, warm_up, best):
    remaining = iter(clock)
    monkeypatch.setattr(timing, "timed", lambda work: (next(remaining), work()))
    assert timing.best_of(lambda: "done", warm_up=warm_up) == (best, "done")
    assert list(remaining) == []


def test_a_measurement_has_its_own_peak_memory():
    ballast = np.ones(25_000_000)
    result = Bench().ours(partial(dict, answer=42))
    assert result["answer"] == 42
    assert 1e6 < result["peak_bytes"] < ballast.nbytes


def test_a_new_file_is_a_new_suite(tmp_path, monkeypatch):
    (tmp_path / "extra.py").write_text("ORDER = 0\nJOBS = {'odd': 1}\ndef run(bench): ...\n")
    monkeypatch.setattr(benchmarks, "__path__", [*benchmarks.__path__, str(tmp_path)])
    suites = discover()
    assert next(iter(suites)) == "extra"
    assert select(suites, ["odd", "race"]) == {"extra": {"odd"}, "race": set()}
    assert suites.keys() - select(suites, []).keys() == {"peer_accuracy"}
    assert select(suites, ["peer_accuracy"]) == {"peer_accuracy": set()}
    with pytest.raises(SystemExit, match="nonsense"):
        select(suites, ["nonsense"])


def test_a_rerun_replaces_only_its_own_section(tmp_path):
    bench = Bench(versions={"peer": "1.2"})
    points = [Point("ALS", "foretaste", 0.1, 0.84), Point("ALS", "peer", 1, 0.85)]
    rows = [{"Library": "peer"}, {"Library": "foretaste", "Speed": "2×"} | target("3×", False)]
    page.record("one", Section("Stale", "", [Table("", rows)]), bench, tmp_path)
    page.record("two", Section("Second", "How.", [Table("", rows)], points), bench, tmp_path)
    page.record("one", Section("First", "", [Table("", rows)]), bench, tmp_path)
    page.build({"one": [], "never-run": [], "two": []}, tmp_path, tmp_path / "page.md")

    text = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert "Stale" not in text
    assert text.index("## First") < text.index("## Second")
    assert "| peer |  |\n| foretaste | 2× |\n" in text
    assert "missed" not in text
    assert "peer 1.2" in text
    assert ">peer<" in (tmp_path / page.CHART).read_text(encoding="utf-8")


def test_jobs_are_recorded_singly_and_keep_their_own_provenance(tmp_path):
    for job, time, version in ("b", "9 s", "0.1"), ("a", "1 s", "0.1"), ("b", "2 s", "0.2"):
        tables, details = [Table("", [{"Time": time}])], [Table("", [{"Hidden": "x"}])]
        bench = Bench(jobs=frozenset([job]), versions={"foretaste": version})
        page.record("suite", Section("Title", "", tables, details=details), bench, tmp_path)
    page.build({"suite": ["a", "b", "never-run"]}, tmp_path, tmp_path / "page.md")

    text = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert "| Time |\n| --- |\n| 1 s |\n| 2 s |\n" in text
    assert "Hidden" not in text
    first, second = text.splitlines()[-2:]
    assert "benchmarks a`" in first and "foretaste 0.1" in first
    assert "benchmarks b`" in second and "foretaste 0.2" in second


def test_a_turned_table_has_a_column_for_each_job(tmp_path):
    for job in "ab":
        table = Table("", [{"Input": job, "Fit": f"{job} s", "Save": "1 ms"}], is_turned=True)
        page.record("suite", Section("Title", "", [table]), Bench(jobs=frozenset([job])), tmp_path)
    page.record("printed", Section("Hidden", "", [], details=[table]), Bench(), tmp_path)
    page.build({"suite": ["a", "b"], "printed": []}, tmp_path, tmp_path / "page.md")
    text = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert "| Input | a | b |\n| --- | --- | --- |\n| Fit | a s | b s |\n" in text
    assert "Hidden" not in text


def test_ndcg_by_hand():
    users, items, ratings = np.array([[1, 7, 5], [1, 8, 4], [1, 9, 1], [2, 7, 5], [3, 7, 2]]).T
    found = splits.ndcg({1: [9, 5, 8], 3: [7]}, users, items, ratings)
    assert found == pytest.approx(0.5 / (1 + 1 / np.log2(3)) / 2)


def test_an_unsuitable_python_is_refused_before_anything_is_installed(tmp_path):
    environment = peers.Environment(tmp_path / "peers", tmp_path, "It needs Python 99", (99,))
    with pytest.raises(SystemExit, match=r"needs Python 99.*--peer-python"):
        peers.python(environment, Bench.peer_python)
    assert not environment.folder.exists()


def test_durations():
    figures = [duration(seconds) for seconds in (3.04e-6, 0.0318, 0.9999, 119.2)]
    assert figures == ["3.04 µs", "31.8 ms", "1 s", "119 s"]


def test_interval_quality_by_hand():
    half_widths = np.array([2, 0.5, 1, 1, 1])
    predicted = pl.DataFrame({"prediction": [3.0] * 5, "low": 3 - half_widths})
    predicted = predicted.with_columns(high=3 + half_widths)
    quality = interval_quality(predicted, pl.Series([5.0, 4, 3, 3, 2]))
    assert quality == {"coverage": 0.8, "narrowest": 1, "widest": 2}
