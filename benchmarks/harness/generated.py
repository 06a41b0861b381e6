"""Simulated sets, as shuffled Parquet parts. They are made once, and kept in build/."""

import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT

ROWS_PER_PART = 2_500_000
MOST_HELD_OUT = 1_000_000


class Generated(NamedTuple):
    name: str
    ratings: int
    users: int
    items: int
    text_ids: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return ROOT / "build" / self.name

    @property
    def train(self) -> Path:
        return self.folder / "train"

    @property
    def test(self) -> Path:
        """A further tenth as many ratings, up to a million."""
        return self.folder / "test.parquet"

    def write(self) -> dict[str, float]:
        import polars as pl

        import foretaste as ft

        if not self.test.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            self.train.mkdir(parents=True)
            held = min(self.ratings // 10, MOST_HELD_OUT)
            n = self.ratings + held
            ratings = ft.datasets.simulate(n, users=self.users, items=self.items, names=False)
            table = ratings.to_frame().sample(fraction=1, shuffle=True, seed=0)
            as_text = {side: "B" + pl.col(side).cast(str).str.zfill(9) for side in self.text_ids}
            table = table.with_columns(**as_text)
            for number, part in enumerate(table.slice(held).iter_slices(ROWS_PER_PART)):
                part.write_parquet(self.train / f"part-{number}.parquet")
            table.head(held).write_parquet(self.test)
        return {}


SETS = {
    each.name: each
    for each in (
        Generated("tiny", 500, 40, 50),
        Generated("10m", 10_000_000, 70_000, 10_700),
        Generated("10m-text", 10_000_000, 70_000, 10_700, ("user", "item")),
        Generated("10m-wide", 10_000_000, 1_000_000, 500_000, ("item",)),
        Generated("100m", 100_000_000, 480_000, 17_800),
    )
}
