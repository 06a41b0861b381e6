"""How long ten million rows take to become `Ratings`, beside Polars' bare `read_csv`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import foretaste as ft
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, target, times
from benchmarks.harness.timing import timed

ORDER = 58

METHOD = """
    `read_ratings` on a CSV file of 10 million simulated ratings with times, beside Polars' bare
    `read_csv`, the best of 5 each. Polars cannot read `::`, so it gets those rows with commas.
"""


def run(bench: Bench) -> Section:
    rows = [
        {
            "File": each["case"],
            "foretaste": duration(each["seconds"]),
            "Polars": duration(each["polars_seconds"]),
            "Ratio": times(each["ratio"]),
        }
        | target(f"≤ {each['target']}×", each["ratio"] <= each["target"])
        for each in bench.ours(measure)["cases"]
    ]
    return Section("Reading", METHOD, [Table("", rows)])


def measure(n_ratings: int = 10_000_000, repeats: int = 5) -> Result:
    results = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")

        def record(case: str, most: int, ours: Path = path) -> None:
            # Alternating keeps a change in the machine's load from favouring one side.
            laps = [
                (timed(ft.read_ratings, ours)[0], timed(pl.read_csv, path)[0])
                for _ in range(repeats)
            ]
            seconds, polars_seconds = map(min, zip(*laps, strict=True))
            results.append(
                {
                    "case": case,
                    "seconds": seconds,
                    "polars_seconds": polars_seconds,
                    "ratio": seconds / polars_seconds,
                    "target": most,
                }
            )

        _table(n_ratings, names=False, shuffle=False).write_csv(path)
        record("integer ids, sorted rows", 3)
        _table(n_ratings, names=False, shuffle=True).write_csv(path)
        record("integer ids, shuffled rows", 3)
        colons = path.with_suffix(".dat")
        colons.write_bytes(path.read_bytes().partition(b"\n")[2].replace(b",", b"::"))
        record("`::` between fields, shuffled rows", 6, colons)
        _table(n_ratings, names=True, shuffle=True).write_csv(path)
        record("text ids, shuffled rows", 6)
    return {"cases": results}


def _table(n_ratings: int, *, names: bool, shuffle: bool) -> pl.DataFrame:
    sizes = {"users": n_ratings // 143, "items": n_ratings // 1000}  # as in MovieLens 10M
    table = ft.datasets.simulate(n_ratings, **sizes, names=names).to_frame()
    return table.sample(fraction=1, shuffle=True, seed=0) if shuffle else table
