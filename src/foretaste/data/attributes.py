"""What is known about each item or user."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.ids import Ids
from foretaste.data.packing import Arrays, State, expect, flattened, packed, restoring, unpacked
from foretaste.errors import ForetasteError, counted, quoted

LIST_MARKS = "|;,"


@dataclass(frozen=True, eq=False, repr=False)
class Attributes:
    """What is known about each item or user. `read_attributes` makes them."""

    ids: Ids
    labels: NDArray[np.object_] | None  # text or None, in the order of ids
    # String is a category, List(String) several, Float64 a number, Array(Float32) an embedding.
    table: pl.DataFrame
    text: tuple[str, ...] = ()  # the String columns that hold free text, not categories
    left_out: dict[str, str] = field(default_factory=dict)  # the source's other columns, and why
    # The rest is only for `where`, which takes any column of the source by its own name.
    unlearned: Attributes | None = None  # the columns of text that were left out
    dates: tuple[str, ...] = ()  # the numbers that are dates, as years with a fraction
    names: dict[str, str] = field(default_factory=dict)  # "item" or "label", by the source's name

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Attributes: {self.described('row')}>"

    @property
    def kinds(self) -> dict[str, str]:
        """For each column: number, category, categories, text or embedding."""
        names = {pl.String: "category", pl.List: "categories", pl.Array: "embedding"}
        return {
            name: "text" if name in self.text else names.get(type(dtype), "number")
            for name, dtype in self.table.schema.items()
        }

    def described(self, noun: str) -> str:
        label = None if self.labels is None else next(filter(None, self.labels), None)
        columns = [f"{name}: {kind}" for name, kind in self.kinds.items()]
        shown = ", ".join(columns[:6]) + ", ..." * (len(columns) > 6)
        left_out = ", ".join(f"{name} ({why})" for name, why in [*self.left_out.items()][:6])
        return (
            f"{counted(len(self), noun)}, "
            f"{'no labels' if label is None else f'labels like {quoted(label)}'}, "
            f"{counted(len(columns), 'attribute')}{f' ({shown})' * bool(columns)}"
            f"{f'; left out: {left_out}' * bool(left_out)}"
        )

    def take(self, kept: NDArray[np.bool_]) -> Attributes:
        """The rows marked in a mask over `ids`."""
        return replace(
            self,
            ids=self.ids.take(kept),
            labels=None if self.labels is None else self.labels[kept],
            table=self.table.filter(pl.Series(kept)) if self.table.width else self.table,
            unlearned=self.unlearned and self.unlearned.only(self.ids.take(kept)),
        )

    def only(self, ids: Ids) -> Attributes | None:
        """The rows of these ids, if there are any."""
        kept = np.isin(np.arange(len(self)), self.ids.rows(ids.values))
        return self.take(kept) if kept.any() else None

    def merged(self, newer: Attributes) -> Attributes:
        """Both tables. The newer replaces the labels and the columns that it has, in its rows."""
        ids = self.ids.union(newer.ids)
        old, new = ids.rows(self.ids.values), ids.rows(newer.ids.values)
        labels = np.full(len(ids), None)
        for rows, given in ((old, self.labels), (new, newer.labels)):
            if given is not None:
                labels[rows[given.astype(bool)]] = given[given.astype(bool)]
        columns = []
        for name in dict.fromkeys([*self.table.columns, *newer.table.columns]):
            pieces = [(old, self.table[name])] if name in self.table else []
            if name in newer.table:
                like = pieces[0][1] if pieces else newer.table[name]
                known = flattened(like) if like.dtype == pl.List else None
                pieces.append((new, conformed(newer.table[name], like.dtype, known)))
            cells = pl.concat([pieces[0][1].clear(1), *(column for _, column in pieces)])
            places, first = np.zeros(len(ids), np.int64), 1
            for rows, _ in pieces:
                places[rows], first = np.arange(first, first + len(rows)), first + len(rows)
            columns.append(cells.gather(places))
        text = (*self.text, *(name for name in newer.text if name not in self.table))
        older, later = self.unlearned, newer.unlearned
        return Attributes(
            ids,
            labels if labels.any() else None,
            pl.DataFrame(columns),
            text,
            unlearned=older.merged(later) if older and later else older or later,
            dates=tuple(dict.fromkeys(self.dates + newer.dates)),
            names=newer.names | self.names,
        )

    def state(self) -> State:
        columns = {"ids": self.ids.series("")} | {str(n): c for n, c in enumerate(self.table)}
        if self.labels is not None:
            columns["labels"] = pl.Series(self.labels.tolist(), dtype=pl.String)
        kinds, arrays = {}, Arrays()
        for name, column in columns.items():
            kinds[name], own = packed(name, column)
            arrays |= own
        facts: dict[str, Any] = {"kinds": kinds, "names": self.table.columns, "text": [*self.text]}
        facts |= {"dates": [*self.dates], "source_names": self.names}
        if self.unlearned is not None:
            facts["unlearned"], own = self.unlearned.state()
            arrays |= {f"unlearned.{name}": array for name, array in own.items()}
        return facts, arrays

    @classmethod
    def restore(cls, facts: dict[str, Any], arrays: Arrays) -> Attributes:
        with restoring("a table of attributes"):
            columns = {n: unpacked(n, kind, arrays) for n, kind in dict(facts["kinds"]).items()}
            ids, labels = columns["ids"], columns.get("labels")
            expect(ids.dtype in (pl.Int64, pl.String) and (ids[:-1] < ids[1:]).all())
            expect(not ids.has_nulls() and all(len(c) == len(ids) for c in columns.values()))
            expect(labels is None or labels.dtype == pl.String)
            table = pl.DataFrame([columns[str(n)].alias(c) for n, c in enumerate(facts["names"])])
            expect(all(table.schema[name] == pl.String for name in facts["text"]))
            titles = None if labels is None else np.array(labels.to_list(), object)
            dates, names = tuple(facts.get("dates", ())), dict(facts.get("source_names", {}))
            expect(all(table.schema[name] == pl.Float64 for name in dates))
            expect({*names.values()} <= {"item", "label"})
            unlearned = None
            if "unlearned" in facts:
                own = {
                    n.partition(".")[2]: a for n, a in arrays.items() if n.startswith("unlearned.")
                }
                unlearned = cls.restore(facts["unlearned"], own)
            text = tuple(facts["text"])
            return cls(Ids(ids.to_numpy()), titles, table, text, {}, unlearned, dates, names)


def conformed(column: pl.Series, dtype: Any, known: pl.Series | None = None) -> pl.Series:
    """A later table's column in the type that it had before, which a few rows may not show.

    `known` are the earlier categories, which stay whole even if they hold a comma.
    """
    if column.dtype == dtype:
        return column
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    if column.dtype == pl.List and dtype == pl.String:
        return column.cast(pl.List(pl.String)).list.join(", ")
    if not column.dtype.is_nested() and dtype in (pl.String, pl.List):
        text = column.cast(pl.String)
        text = text.str.strip_suffix(".0") if column.dtype.is_float() else text
        if dtype == pl.String:
            return text
        whole = text.is_in([] if known is None else known.unique().to_list())
        parts = text.str.extract_all(rf"[^{LIST_MARKS}\s]([^{LIST_MARKS}]*[^{LIST_MARKS}\s])?")
        return pl.select(pl.when(whole).then(pl.concat_list(text)).otherwise(parts)).to_series()
    try:
        return column.cast(dtype)
    except pl.exceptions.PolarsError:
        was = f"lists of {dtype.size} numbers" if dtype == pl.Array else "numbers"
        raise ForetasteError(
            f"The attribute {quoted(column.name)} held {was}, and now has values like "
            f"{quoted(column.drop_nulls()[:1].to_list()[0])}."
        ) from None
