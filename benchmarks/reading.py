"""How long ten million rows take to become `Ratings`, beside Polars' bare `read_csv`."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import foretaste as ft


def measure(n_ratings: int = 10_000_000, repeats: int = 3) -> list[dict]:
    """One row for each kind of file. Polars cannot read `::`, so it gets those rows with commas."""
    results = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")

        def record(case: str, target: int, ours: Path = path) -> None:
            # Alternating keeps a change in the machine's load from favouring one side.
            laps = [
                (_seconds(lambda: ft.read_ratings(ours)), _seconds(lambda: pl.read_csv(path)))
                for _ in range(repeats)
            ]
            seconds, polars_seconds = map(min, zip(*laps, strict=True))
            results.append(
                {
                    "case": case,
                    "seconds": seconds,
                    "polars_seconds": polars_seconds,
                    "ratio": seconds / polars_seconds,
                    "target": target,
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
    return results


def _table(n_ratings: int, *, names: bool, shuffle: bool) -> pl.DataFrame:
    sizes = {"users": n_ratings // 143, "items": n_ratings // 1000}  # as in MovieLens 10M
    table = ft.datasets.simulate(n_ratings, **sizes, names=names).to_frame()
    return table.sample(fraction=1, shuffle=True, seed=0) if shuffle else table


def _seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


if __name__ == "__main__":
    with pl.Config(float_precision=2, fmt_str_lengths=60, tbl_hide_column_data_types=True):
        print(pl.DataFrame(measure()))
