"""Delimited text. Polars parses it; the `csv` module takes over where Polars refuses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.blocks import each_block
from foretaste.errors import ForetasteError, Setting
from foretaste.io.columns.roles import is_column_name
from foretaste.io.formats.headers import FEWEST_HEAD_ROWS, HEAD_ROWS, Start, columns_of, find_start
from foretaste.io.limits import LONGEST_LINE
from foretaste.io.sources import File
from foretaste.io.table import Column, Hints, RawTable, ReadOptions

SEPARATORS = ("::", "\t", ";", "|", ",", " ")  # the earlier wins a tie
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_STAND_IN = "\x1f"  # for a separator longer than one byte, which neither parser takes
_HEAD_BYTES = 2**16
_BATCH_ROWS = 50_000
# A role's column is parsed straight to a number if its first cells have this shape.
_ID = pl.Int64, r"(-?[1-9][0-9]*|0)?"
_NUMERIC = {
    "user": _ID,
    "item": _ID,
    "rating": (pl.Float64, r"[-0-9.e]*"),
    "time": (pl.Int64, r"([1-9][0-9]{8,})?"),
}

Parsed = tuple[pl.DataFrame, Callable[[int], int]]  # the cells, and the line of each row


def read_delimited(file: File, options: ReadOptions) -> RawTable:
    """The table in a file of UTF-8 text."""
    if re.search(rb"\r(?!\n)", file.data[:_HEAD_BYTES].rstrip(b"\r")):
        file = file.holding(file.data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    lines = _head(file)
    separator = _separator(lines, options)
    rows, ends = _split(lines, separator)
    start = find_start(file.name, rows, options)
    if _has_row_names(lines, rows, start):
        start = Start(
            ["", *(start.header or [])], start.first_row, start.width + 1, start.width + 1
        )
    body = _Body(file, separator, ends[start.first_row], rows[start.first_row :], start)

    _check_fullness(file, body.fields)

    def read(hints: Hints) -> list[Column]:
        cells, line = body.parse(hints)
        return columns_of(
            file.name, cells, start, lambda n: f"{file.name}, line {line(n)}", options
        )

    return RawTable(file.name, start.header, start.width, read)


@dataclass(frozen=True)
class _Body:
    """The lines below the header."""

    file: File
    separator: str
    skipped_lines: int
    head: list[list[str]]
    start: Start

    @property
    def fields(self) -> int:
        widest = max(map(len, self.head), default=0)
        return max(self.start.width, min(widest, self.start.padded_width + 2))

    def parse(self, hints: Hints) -> Parsed:
        """Try the parsers from the quickest to the most forgiving. All give the same cells."""
        data, mark = self.file.data, self.separator.encode()
        if self._has_quotes_after_spaces():
            return self._parse_leniently()
        body = self._without_space_runs() if mark == b" " else self
        if types := body._numeric_types(hints):
            with suppress(pl.exceptions.PolarsError, OSError):
                return body._parse_with_polars(types)
        if len(mark) > 1:
            one_byte = self.file.holding(data[:].replace(mark, _STAND_IN.encode()))
            body = replace(self, file=one_byte, separator=_STAND_IN)
        with suppress(pl.exceptions.PolarsError, OSError):
            return body._parse_with_polars({})
        return body._parse_leniently()

    def _has_quotes_after_spaces(self) -> bool:
        """Polars would take such a quote for part of the value."""
        data, padded = self.file.data, self.separator.encode() + b" "
        if data.find(b'"') < 0:
            return False
        if self.separator == " ":
            return data.find(padded) >= 0
        if data.find(padded + b'"') < 0:
            return False
        outside_quotes = rb'(?m)^(?:[^"\n]|"[^"\n]*")*?'
        return bool(re.search(outside_quotes + re.escape(padded) + b'"', data))

    def _without_space_runs(self) -> "_Body":
        data = self.file.data[:]
        if b'"' not in data:
            data = data.replace(b"\t", b" ")
            while b"  " in data:
                data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").replace(b" \n", b"\n").replace(b" \r", b"\r")
        return replace(self, file=self.file.holding(data.removeprefix(b" ").removesuffix(b" ")))

    def _numeric_types(self, hints: Hints) -> dict[int, Any]:
        """The hints that the first rows bear out. Small files are not worth the attempt."""
        is_splittable = self.separator == "::" or len(self.separator.encode()) == 1
        if len(self.file.data) < _HEAD_BYTES or not is_splittable:
            return {}
        numeric = {
            n: _NUMERIC[role]
            for n, role in hints.items()
            if all(re.fullmatch(_NUMERIC[role][1], row[n]) for row in self.head if n < len(row))
        }
        as_text = _ID in numeric.values() and _has_padded_integers(self.file.data, self.separator)
        return {n: kind[0] for n, kind in numeric.items() if not (as_text and kind is _ID)}

    def _parse_with_polars(self, types: dict[int, Any]) -> Parsed:
        # Splitting `::` at each colon leaves an empty column between fields, and saves a copy.
        step = len(self.separator)
        schema = {
            f"column_{n}": pl.Boolean if n % step else types.get(n // step, pl.String)
            for n in range(step * (self.fields - 1) + 1)
        }
        cells = pl.read_csv(
            self.file.path or self.file.data[:],
            has_header=False,
            separator=self.separator[0],
            quote_char=None if self.separator in ("::", _STAND_IN) else '"',
            skip_lines=self.skipped_lines,
            schema=schema,
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        if step > 1:
            if any(gap.null_count() < len(gap) for gap in cells[:, 1::2]):
                raise pl.exceptions.ComputeError("a value holds a colon")
            cells = cells[:, ::2]

        def line(row: int) -> int:
            texts = (column[:row] for column in cells if column.dtype == pl.String)
            breaks = sum(text.str.count_matches("\n", literal=True).sum() for text in texts)
            return self.skipped_lines + row + 1 + int(breaks)

        return cells, line

    def _parse_leniently(self) -> Parsed:
        """Rows of any length, mixed line ends, and quotes as people and programs type them."""
        text = self.file.text()
        dialects: list[dict[str, Any]] = [{}]
        if '\\"' in text:
            dialects.append({"escapechar": "\\"})
        if self.separator in "\t|":
            dialects.append({"quoting": csv.QUOTE_NONE})
        for dialect in dialects:
            lines = islice(io.StringIO(text, newline=""), self.skipped_lines, None)
            reader = _reader(lines, self.separator, strict=True, **dialect)
            ends = [0]
            with suppress(csv.Error):
                cells = pl.concat(self._batches(reader, ends))
                return cells, lambda row, ends=ends: self.skipped_lines + ends[row] + 1
        raise ForetasteError(
            f"{self.file.name}, line {self.skipped_lines + ends[-1] + 1}: a value opens with a "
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


def _head(file: File) -> list[str]:
    """The first lines, once no line of the file is too long."""
    data, checked = file.data, 0
    while len(data) - checked > LONGEST_LINE:
        if (end := data.rfind(b"\n", checked, checked + LONGEST_LINE + 1)) < 0:
            raise ForetasteError(
                f"{file.name}, line {file.line_at(checked)}: the line is longer than the limit "
                f"of {LONGEST_LINE // 2**20} MiB. Is this a table?"
            )
        checked = end + 1
    end = 0
    for line in range(HEAD_ROWS):
        if line < FEWEST_HEAD_ROWS or end < 16 * _HEAD_BYTES:
            end = data.find(b"\n", end) + 1 or len(data)
    return io.StringIO(file.text(end), newline="").readlines()


def _check_fullness(file: File, fields: int) -> None:
    """Short rows are filled with empty cells, which must not outgrow the file many times over."""
    if fields > 100 and fields * file.line_at(len(file.data)) > 20 * len(file.data) + 10**7:
        raise ForetasteError(
            f"{file.name} starts with {fields:,} columns, but most of its rows are far shorter."
        )


def _separator(lines: list[str], options: ReadOptions) -> str:
    """The separator that cuts the most lines into equally many fields."""
    if options.separator is not None:
        if not isinstance(options.separator, str) or not options.separator.strip('"\r\n'):
            raise ForetasteError(Setting("separator"), f" cannot be {options.separator!r}.")
        return _SPELLED.get(options.separator, options.separator)
    if not lines:
        return ","
    if stated := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0]):
        return stated[1]
    text = "".join(lines)

    def fit(separator: str) -> tuple[bool, float]:
        rows = [row for row in _split(lines, separator)[0] if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        if 2 * count < len(rows) and len(rows) > 20 and separator == " ":
            return False, 0
        # Spaces also stand between words, so they need a clear lead.
        enough = width >= options.fewest_columns and 4 * count >= len(rows)
        return enough, count * (0.55 if separator == " " else 1)

    best = max([s for s in SEPARATORS if s in text] or [","], key=fit)
    if options.subject == "ids" and not _names_columns(_split(lines[:1], best)[0][0]):
        return "\t"  # with no header, the commas and spaces of a title belong to it
    return best


def _names_columns(row: list[str]) -> bool:
    return 2 * sum(map(is_column_name, row)) > len(row) > 1


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows of some lines, and how many lines come before each."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    rows, ends = [], [0]
    while (first := ends[-1]) < len(lines):
        try:
            row = next(reader := _reader(iter(lines[first:]), separator, strict=True))
        except csv.Error:  # a stray quote, which must not swallow the lines below
            row = next(reader := _reader(iter([lines[first]]), separator))
        rows.append([cell.strip() for cell in row])
        ends.append(first + reader.line_num)
    return rows, ends


def _reader(lines: Iterator[str], separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    if len(separator.encode()) > 1:
        lines = (line.replace(separator, _STAND_IN) for line in lines)
    if len(separator.encode()) > 1 or separator == _STAND_IN:
        return csv.reader(lines, delimiter=_STAND_IN, quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _has_row_names(lines: list[str], rows: list[list[str]], start: Start) -> bool:
    """R's `write.table` starts each row with a quoted name that the header leaves out."""
    below = [row for row in rows[start.first_row :] if row]
    return (
        start.header is not None
        and all(line.startswith('"') for line in lines)
        and all(len(row) == start.padded_width + 1 and row[-1] for row in below)
        and len({row[0] for row in below}) == len(below) > 0
    )


def _has_padded_integers(data: Any, separator: str) -> bool:
    """Whether a field may be like `007`, `+7` or `-0`, which Polars would take for a number."""
    if data.find(b"+") >= 0:
        return True
    codes = np.frombuffer(data, np.uint8)
    zero, mark, has_minus = ord("0"), ord(separator[0]), data.find(b"-") >= 0

    def scan(block: slice) -> bool:
        before, here, after = codes[block], codes[1:][block], codes[2:][block]
        opens = (before == mark) | (before <= ord('"'))  # or a line end, a space or a quote
        if has_minus:
            signs = np.flatnonzero(opens & (here == ord("-")) & (after == zero))
            if (codes.take(block.start + signs + 3, mode="clip") != ord(".")).any():
                return True
        opens &= here == zero
        return bool(opens.any() and (opens & (after - np.uint8(zero) < 10)).any())

    return any(each_block(len(codes) - 2, scan, 2**18))
