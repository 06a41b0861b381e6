"""Where a command's result goes, and in what form."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

lazy import polars as pl

from foretaste.cli.options.flags import Flags, Option
from foretaste.cli.options.paths import check_output
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
lazy from foretaste.cli.output.tables import print_table
lazy from foretaste.files import replacing
lazy from foretaste.io.writing import format_of, write_table

Format = Annotated[
    Literal["table", "csv", "json"],
    Option("--format", metavar="FORMAT", help="table to read, or csv or json with every digit."),
]


@dataclass(frozen=True)
class Output(Flags):
    format: Format = "table"
    path: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv, .json or .parquet file."),
    ] = None

    @property
    def is_readable(self) -> bool:
        """Whether the result is for a person, on standard output."""
        return self.format == "table" and self.path is None

    def check(self, *inputs: str | None) -> None:
        """Call before the work, with every path that the command reads."""
        if self.path is not None:
            check_output(self.path, inputs)
            self._file_format(self.path)

    def show(
        self,
        table: pl.DataFrame | Iterable[pl.DataFrame],
        decimals: Mapping[str, int] | None = None,
    ) -> None:
        """Print or write a frame, or frames one at a time. `decimals` is for the readable table."""
        if self.path is not None:
            lengths: list[int] = []
            write_table(_measured(table, lengths), self.path, self._file_format(self.path))
            terminal.notice(f"Wrote {self.path}: {terminal.counted(sum(lengths), 'row')}.")
        elif self.format == "table":
            print_table(table, decimals)
        else:
            sys.stdout.flush()
            stream: Any = _Screen() if sys.stdout.isatty() else sys.stdout.buffer
            write_table(table, stream, self.format)

    def show_object(self, facts: dict[str, Any]) -> None:
        """One JSON object, or for CSV and Parquet one row, in which nested values are JSON."""
        if (self._file_format(self.path) if self.path else self.format) != "json":
            nested = {k: json.dumps(v) for k, v in facts.items() if isinstance(v, dict | list)}
            self.show(pl.DataFrame([facts | nested]))
        elif self.path is None:
            print(json.dumps(facts))
        else:
            with replacing(self.path) as draft:
                draft.write_text(json.dumps(facts) + "\n")
            terminal.notice(f"Wrote {self.path}.")

    def _file_format(self, path: str) -> str:
        if self.format == "table":
            return format_of(path)
        named: str = self.format
        with suppress(ForetasteError):
            named = format_of(path)
        if named != self.format:
            raise ForetasteError(f"--format {self.format} does not fit the name {path}.")
        return named


class _Screen(io.RawIOBase):
    """CSV and JSON are exact in a file or a pipe, but a terminal would act on escapes in them."""

    def write(self, data: Any) -> int:
        terminal.write("\n".join(map(terminal.visible, data.decode().split("\n"))))
        return len(data)


def _measured(
    table: pl.DataFrame | Iterable[pl.DataFrame], lengths: list[int]
) -> Iterator[pl.DataFrame]:
    for frame in [table] if isinstance(table, pl.DataFrame) else table:
        lengths.append(len(frame))
        yield frame
