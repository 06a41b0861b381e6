"""The rows of delimited text. Polars parses them, or the `csv` module if they are irregular."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.blocks import each_block
from foretaste.errors import ForetasteError
from foretaste.io.formats.headers import Start
from foretaste.io.limits import LONGEST_LINE
from foretaste.io.sources import File
from foretaste.io.table import Hints

_STAND_IN = "\x1f"  # for a separator longer than one byte, which neither parser takes
_BATCH_ROWS = 50_000
# A role's column is parsed straight to a number if its first cells have this shape.
_ID = pl.Int64, r"(-?[1-9][0-9]*|0)?"
_NUMERIC = {
    "user": _ID,
    "item": _ID,
    "rating": (pl.Float64, r"[-0-9.e]*"),
    "time": (pl.Int64, r"([1-9][0-9]{8,})?"),
}

Parsed = tuple[pl.DataFrame, Callable[[int], int]]  # the cells, and each row's line in the body


@dataclass(frozen=True)
class Body:
    file: File
    separator: str
    quote: str
    comment: str  # the pattern of a comment line
    skipped_lines: int
    head: list[list[str]]  # the first rows
    start: Start

    @property
    def fields(self) -> int:
        widest = max(map(len, self.head), default=0)
        return max(self.start.width, min(widest, self.start.padded_width + 2))

    def parse(self, hints: Hints) -> tuple[pl.DataFrame, Callable[[int], str]]:
        """The cells, and where each row is."""
        file = (
            self.file
            if self._is_regular()
            else File(self.file.name, self._tidied().encode(errors="replace"))
        )
        # Short rows are filled with empty cells, which must not outgrow the file many times over.
        size, fields = len(file.data), self.fields
        if fields > 100 and fields * file.line_at(size) > 20 * size + 10**7:
            problem = f"starts with {fields:,} columns, but most of its rows are far shorter."
            raise ForetasteError(f"{file.name} {problem}")
        cells, line = self._parse_with_polars(file, hints) or self._parse_leniently(file)
        return cells, lambda row: f"{file.name}, line {self.skipped_lines + line(row) + 1}"

    def _is_regular(self) -> bool:
        """Whether Polars can take the bytes as they are."""
        data, start = self.file.data, self.file.data[: 2**16]
        if self.file.encoding or start.startswith(b" ") or re.search(rb"\r[^\n]", start):
            return False
        odd = [b"\n#", b"\n%", *[b"\t", b"  ", b"\n ", b" \n", b" \r"] * (self.separator == " ")]
        # A search for one byte is many times quicker than one for two.
        return not any(data.find(marks[-1:]) >= 0 and data.find(marks) >= 0 for marks in odd)

    def _tidied(self) -> str:
        """The text with plain line ends, empty lines for comments, and single spaces."""
        text = self.file.text().replace("\r\n", "\n").replace("\r", "\n")
        if "\n#" in text or "\n%" in text:
            in_quotes = rf'(?:^|(?<={re.escape(self.separator)}))"(?:[^"]|"")*+"'
            text = re.sub(f"(?m)({in_quotes})|^{self.comment}", r"\1", text)
        if self.separator == " ":
            if self.quote not in text:
                text = text.replace("\t", " ")
                while "  " in text:
                    text = text.replace("  ", " ")
            text = text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
        return text

    def _parse_with_polars(self, file: File, hints: Hints) -> Parsed | None:
        """`None` for rows that are too long, and quotes that are not as CSV has them."""
        separator, data = self.separator, file.data
        if self._has_quotes_after_spaces(data):
            return None
        numeric = {
            n: _NUMERIC[role]
            for n, role in hints.items()
            if all(re.fullmatch(_NUMERIC[role][1], row[n]) for row in self.head if n < len(row))
        }
        # Polars panics on a number that is only a quotation mark, as where a file was cut short.
        is_cut = (
            data[-9:]
            .rstrip()
            .endswith(tuple(f"{m}{self.quote}".encode() for m in (separator, "\n", " ")))
        )
        if numeric and not is_cut and (separator == "::" or len(separator.encode()) == 1):
            as_text = _ID in numeric.values() and _has_padded_integers(data, separator)
            types = {n: kind[0] for n, kind in numeric.items() if not (as_text and kind is _ID)}
            with suppress(pl.exceptions.PolarsError, OSError):
                return self._read_csv(file, separator, types)
        if len(separator.encode()) > 1:
            file = file.holding(data[:].replace(separator.encode(), _STAND_IN.encode()))
            separator = _STAND_IN
        with suppress(pl.exceptions.PolarsError, OSError):
            return self._read_csv(file, separator, {})
        return None

    def _has_quotes_after_spaces(self, data: Any) -> bool:
        """Polars would take such a quote for part of the value."""
        padded, quote = self.separator.encode() + b" ", self.quote.encode()
        if data.find(quote) < 0:
            return False
        if self.separator == " " or quote == b"'":
            return data.find(padded) >= 0
        outside_quotes = rb'(?m)^(?:[^"\n]|"[^"\n]*")*?'
        return data.find(padded + quote) >= 0 and bool(
            re.search(outside_quotes + re.escape(padded) + quote, data)
        )

    def _read_csv(self, file: File, separator: str, types: dict[int, Any]) -> Parsed:
        # Splitting `::` at each colon leaves an empty column between fields, and saves a copy.
        step, skipped = len(separator), self.skipped_lines
        schema = {
            f"column_{n}": pl.Boolean if n % step else types.get(n // step, pl.String)
            for n in range(step * (self.fields - 1) + 1)
        }
        source: Any = file.path or file.data[:]
        # Polars counts the columns of the first row, so a short one gets a full one above it.
        if is_short := not self.head or len(self.head[0]) < self.fields:
            above = re.match(rb"(?:\xef\xbb\xbf)?(?:.*\n?){%d}" % skipped, file.data)
            assert above is not None
            full = (separator * (self.fields - 1) + "\n").encode()
            source, skipped = full + memoryview(file.data)[above.end() :], 0
        cells = pl.read_csv(
            source,
            has_header=False,
            separator=separator[0],
            quote_char=None if separator in ("::", _STAND_IN) else self.quote,
            skip_lines=skipped,
            schema=schema,
            raise_if_empty=False,
            glob=False,
        )[int(is_short) :]
        if step > 1:
            if any(gap.null_count() < len(gap) for gap in cells[:, 1::2]):
                raise pl.exceptions.ComputeError("a value holds a colon")
            cells = cells[:, ::2]

        def line(row: int) -> int:
            texts = (column[:row] for column in cells if column.dtype == pl.String)
            return row + int(
                sum(text.str.count_matches("\n", literal=True).sum() for text in texts)
            )

        return cells, line

    def _parse_leniently(self, file: File) -> Parsed:
        """Rows of any length, mixed line ends, and quotes as people and programs type them."""
        text = file.text()
        dialects: list[dict[str, Any]] = [{}]
        if f"\\{self.quote}" in text:
            dialects.append({"escapechar": "\\"})
        if self.separator in "\t|":
            dialects.append({"quoting": csv.QUOTE_NONE})
        for dialect in dialects:
            lines = islice(io.StringIO(text, newline=""), self.skipped_lines, None)
            reader = csv_reader(lines, self.separator, quotechar=self.quote, strict=True, **dialect)
            ends = [0]
            with suppress(csv.Error):
                return pl.concat(self._batches(reader, ends)), ends.__getitem__
        raise ForetasteError(
            f"{file.name}, line {self.skipped_lines + ends[-1] + 1}: a value opens with a "
            'quotation mark and does not end with one. Inside quotes, write " as "".'
        )

    def _batches(self, reader: Any, ends: list[int]) -> Iterator[pl.DataFrame]:
        """The rows, with one more column for whatever overflows."""
        fields, rows = self.fields, []
        schema = {f"column_{n}": pl.String for n in range(fields + 1)}
        for row in reader:
            ends.append(reader.line_num)
            rows.append([*row[:fields], *[""] * (fields - len(row)), " ".join(row[fields:])])
            if len(rows) == _BATCH_ROWS:
                yield pl.DataFrame(rows, schema, orient="row")
                rows = []
        yield pl.DataFrame(rows, schema, orient="row")


def csv_reader(lines: Iterator[str], separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    if len(separator.encode()) > 1:
        lines = (line.replace(separator, _STAND_IN) for line in lines)
        return csv.reader(lines, delimiter=_STAND_IN, quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _has_padded_integers(data: Any, separator: str) -> bool:
    """Whether a field may be like `007`, `+7` or `-0`, which Polars would take for a number."""
    if data.find(b"+") >= 0:
        return True
    codes = np.frombuffer(data, np.uint8)
    zero, mark, has_minus = ord("0"), ord(separator[0]), data.find(b"-") >= 0

    def scan(block: slice) -> bool:
        before, here, after = codes[block], codes[1:][block], codes[2:][block]
        opens = (before == mark) | (before <= ord("'"))  # or a line end, a space or a quote
        if has_minus:
            signs = np.flatnonzero(opens & (here == ord("-")) & (after == zero))
            if (codes.take(block.start + signs + 3, mode="clip") != ord(".")).any():
                return True
        opens &= here == zero
        return bool(opens.any() and (opens & (after - np.uint8(zero) < 10)).any())

    return any(each_block(len(codes) - 2, scan, 2**18))
