"""Side features: a table of attributes as sparse rows, encoded the same way ever after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.attributes import Attributes, conformed
from foretaste.data.packing import (
    Arrays,
    State,
    array,
    expect,
    packed,
    restoring,
    unpacked,
    vectors_of,
)
from foretaste.kernels.csr import CSR, group

KNOTS = 8  # of the piecewise linear curve by which a number acts
# These bound the size of a model file. The commonest categories and words are kept.
MOST_QUANTILES, MOST_CATEGORIES, MOST_WORDS = 1024, 100_000, 20_000

# Chinese, Japanese and the scripts of South-East Asia have no spaces, and Korean joins particles
# to its words. Overlapping pairs of characters stand in for words there.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = r"\p{L}\p{N}\p{M}"

Triplets = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # rows, features and values


@dataclass(frozen=True, eq=False)
class _Number:
    """A straight line and a curve around it, both over ranks, so that skew does not matter."""

    values: NDArray[np.float64]
    ranks: NDArray[np.float64]  # from 0 to 1
    mean_rank: float

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        numbers = column.cast(pl.Float64).to_numpy()
        values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
        if len(values) < 2:
            return None
        ranks = np.cumsum(counts) - counts / 2
        ranks = (ranks - ranks[0]) / np.ptp(ranks)
        kept = np.unique(np.linspace(0, len(values) - 1, MOST_QUANTILES).round().astype(int))
        return cls(values[kept], ranks[kept], float(np.average(ranks, weights=counts)))

    @property
    def widths(self) -> list[int]:
        return [1, min(KNOTS, len(self.values))] if len(self.values) > 2 else [1]

    def encode(self, column: pl.Series) -> Triplets:
        numbers = conformed(column, pl.Float64).to_numpy()
        rows = np.flatnonzero(np.isfinite(numbers))
        ranks = np.interp(numbers[rows], self.values, self.ranks)
        if len(self.widths) == 1:
            return rows, np.zeros_like(rows), ranks - self.mean_rank
        place = ranks * (self.widths[1] - 1)
        knot = np.minimum(place.astype(int), self.widths[1] - 2)
        features = np.concatenate([np.zeros_like(rows), knot + 1, knot + 2])
        values = np.concatenate([ranks - self.mean_rank, knot + 1 - place, place - knot])
        return np.tile(rows, 3), features, values

    def arrays(self, name: str) -> Arrays:
        return {name: self.values, f"{name}.ranks": np.append(self.ranks, self.mean_rank)}

    @classmethod
    def restore(cls, name: str, arrays: Arrays) -> Self:
        values, ranks = (array(arrays, key, np.float64) for key in (name, f"{name}.ranks"))
        expect(len(ranks) - 1 == len(values) > 1 and (values[:-1] < values[1:]).all())
        expect(((ranks >= 0) & (ranks <= 1)).all())
        return cls(values, ranks[:-1], float(ranks[-1]))


@dataclass(frozen=True, eq=False)
class _Categories:
    """A feature for each term that recurs: one that a single row has says nothing of another.

    A term that occurs n times in a row weighs (1 + ln n) × its own weight, and rows have length 1.
    """

    terms: pl.Series
    weights: NDArray[np.float32]

    most = MOST_CATEGORIES

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        counts = cls.terms_in(column).unique().group_by("term").len().filter(pl.col("len") > 1)
        kept = counts.sort(["len", "term"], descending=[True, False]).head(cls.most).sort("term")
        weights = cls.weigh(kept["len"].to_numpy(), len(column) - column.null_count())
        return cls(kept["term"], weights.astype(np.float32)) if len(kept) else None

    @staticmethod
    def terms_in(column: pl.Series, known: pl.Series | None = None) -> pl.DataFrame:
        """The columns row and term. `known` are the fitted terms."""
        return conformed(column, pl.String).to_frame("term").with_row_index("row").drop_nulls()

    @staticmethod
    def weigh(counts: NDArray[Any], n_rows: int) -> NDArray[Any]:
        return np.ones(len(counts))

    @property
    def widths(self) -> list[int]:
        return [len(self.terms)]

    def encode(self, column: pl.Series) -> Triplets:
        found = self.terms_in(column, self.terms).join(self._numbered, on="term")
        keys = found["row"].to_numpy().astype(np.int64) << 32 | found["feature"].to_numpy()
        keys, counts = np.unique(keys, return_counts=True)
        rows, features = keys >> 32, keys & 2**32 - 1
        values = (1 + np.log(counts)) * self.weights[features]
        return rows, features, values / np.sqrt(np.bincount(rows, values**2))[rows]

    @cached_property
    def _numbered(self) -> pl.DataFrame:
        return self.terms.to_frame("term").with_row_index("feature")

    def arrays(self, name: str) -> Arrays:
        return packed(name, self.terms)[1] | {f"{name}.weights": self.weights}

    @classmethod
    def restore(cls, name: str, arrays: Arrays) -> Self:
        terms = unpacked(name, "text", arrays)
        weights = array(arrays, f"{name}.weights", np.float32)
        expect(0 < len(weights) == len(terms) == terms.drop_nulls().n_unique())
        expect((weights > 0).all())
        return cls(terms, weights)


class _Lists(_Categories):
    """Several categories to a row."""

    @staticmethod
    def terms_in(column: pl.Series, known: pl.Series | None = None) -> pl.DataFrame:
        lists = conformed(column, pl.List(pl.String), known).to_frame("term")
        return lists.with_row_index("row").explode("term").drop_nulls().unique()


class _Words(_Categories):
    """TF-IDF (Salton and Buckley 1988): a word in n of N texts weighs ln((N + 1) / n)."""

    most = MOST_WORDS

    @staticmethod
    def terms_in(column: pl.Series, known: pl.Series | None = None) -> pl.DataFrame:
        text = conformed(column, pl.String).str.normalize("NFKC").str.to_lowercase()
        term = pl.col("term")

        def matches(pattern: str) -> pl.DataFrame:
            found = text.str.extract_all(pattern).to_frame("term").with_row_index("row")
            return found.explode("term").drop_nulls()

        runs = matches(f"[{UNSPACED}&&{_LETTER}]{{1,64}}")
        pairs = runs.with_columns(at=pl.int_ranges((term.str.len_chars() - 1).clip(1)))
        pairs = pairs.explode("at").select("row", term.str.slice(pl.col("at"), 2))
        return pl.concat([matches(f"[{_LETTER}--{UNSPACED}]{{2,}}"), pairs])

    @staticmethod
    def weigh(counts: NDArray[Any], n_rows: int) -> NDArray[Any]:
        return np.log((n_rows + 1) / counts)


@dataclass(frozen=True, eq=False)
class _Embedding:
    """Centred, and scaled so that the rows' mean squared length is 1."""

    mean: NDArray[np.float64]
    spread: float

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        vectors = vectors_of(column.drop_nulls())
        if len(vectors) < 2 or (vectors == vectors[0]).all():
            return None
        spread = np.sqrt(vectors.var(axis=0, dtype=np.float64).sum())
        return cls(vectors.mean(axis=0, dtype=np.float64), float(spread))

    @property
    def widths(self) -> list[int]:
        return [len(self.mean)]

    def encode(self, column: pl.Series) -> Triplets:
        column = conformed(column, pl.Array(pl.Float32, width := len(self.mean)))
        rows = column.is_not_null().arg_true().to_numpy()
        values = (vectors_of(column.drop_nulls()) - self.mean) / self.spread
        return (
            rows.repeat(width),
            np.tile(np.arange(width, dtype=np.uint32), len(rows)),
            values.ravel(),
        )

    def arrays(self, name: str) -> Arrays:
        return {name: np.append(self.mean, self.spread)}

    @classmethod
    def restore(cls, name: str, arrays: Arrays) -> Self:
        values = array(arrays, name, np.float64)
        expect(len(values) > 1 and values[-1] > 0 and not np.isnan(values).any())
        return cls(values[:-1], float(values[-1]))


_KINDS: dict[str, type[_Number | _Categories | _Embedding]] = {
    "number": _Number,
    "category": _Categories,
    "categories": _Lists,
    "text": _Words,
    "embedding": _Embedding,
}


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Each column gives a group of features, or two for a number: its line and its curve."""

    columns: dict[str, _Number | _Categories | _Embedding]  # those that tell rows apart

    @classmethod
    def fit(cls, attributes: Attributes) -> FeatureEncoder:
        table = attributes.table
        columns = {name: _KINDS[kind].fit(table[name]) for name, kind in attributes.kinds.items()}
        return cls({name: column for name, column in columns.items() if column is not None})

    @property
    def n_features(self) -> int:
        return len(self.groups)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """For each feature, the number of the group whose prior variance it shares."""
        widths = [width for column in self.columns.values() for width in column.widths]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def group_sources(self) -> list[tuple[str, str]]:
        """For each group, the name and kind of its column."""
        kinds = {encoder: kind for kind, encoder in _KINDS.items()}
        return [(name, kinds[type(c)]) for name, c in self.columns.items() for _ in c.widths]

    def encode(self, table: pl.DataFrame) -> CSR:
        """Float32 rows, each in order of feature. Unknown values and absent columns add nothing."""
        parts: list[Triplets] = [(np.empty(0), np.empty(0), np.empty(0))]
        first = 0
        for name, column in self.columns.items():
            if name in table:
                rows, features, values = column.encode(table[name])
                parts.append((rows, features + first, values))
            first += sum(column.widths)
        rows, features, values = (
            np.concatenate(pieces, dtype=dtype, casting="unsafe")
            for pieces, dtype in zip(zip(*parts, strict=True), "IIf", strict=True)
        )
        return group(rows, len(table), features, values)

    def state(self) -> State:
        arrays = Arrays()
        for n, column in enumerate(self.columns.values()):
            arrays |= column.arrays(str(n))
        return {"columns": [*map(list, dict(self.group_sources).items())]}, arrays

    @classmethod
    def restore(cls, facts: dict[str, Any], arrays: Arrays) -> FeatureEncoder:
        with restoring("the encoding of the attributes"):
            columns = {
                str(name): _KINDS[kind].restore(str(n), arrays)
                for n, (name, kind) in enumerate(facts["columns"])
            }
        return cls(columns)
