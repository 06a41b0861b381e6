"""Tables for reading in a terminal.

Polars pads the cells, since Rich's tables take a millisecond a row and results have millions.
"""

import shutil
import sys
from collections.abc import Iterable, Mapping

import polars as pl
from rich.cells import cell_len, set_cell_size

from foretaste.cli.output import terminal

GAP = "  "
DECIMALS = 4
NARROWEST_LABEL = 24
WIDEST_PADDING = 120  # one enormous cell must not widen every row


def print_table(
    table: pl.DataFrame | Iterable[pl.DataFrame], decimals: Mapping[str, int] | None = None
) -> None:
    """Print a frame, or frames with the same columns. `decimals` overrides the usual four."""
    widths: dict[str, int] = {}
    for frame in [table] if isinstance(table, pl.DataFrame) else table:
        frame = _label_beside_id(frame)
        for part in frame.iter_slices(100_000) if len(frame) else [frame]:
            is_first = not widths
            cells = pl.DataFrame([_text(column, decimals or {}) for column in part])
            if is_first:
                header = {name: [terminal.visible(name)] for name in cells.columns}
                cells = pl.concat([pl.DataFrame(header), cells])
            right = {column.name for column in part if column.dtype.is_numeric()}
            lines = _lines(cells, widths, right)
            if is_first:
                terminal.say(lines.pop(0), bold=True)
            terminal.write("".join(f"{line}\n" for line in lines))


def _label_beside_id(frame: pl.DataFrame) -> pl.DataFrame:
    owner = next((name for name in ("item", "user") if name in frame.columns), None)
    if "label" not in frame.columns or owner is None:
        return frame
    names = [name for name in frame.columns if name != "label"]
    names.insert(names.index(owner) + 1, "label")
    return frame.select(names)


def _text(column: pl.Series, decimals: Mapping[str, int]) -> pl.Series:
    if column.dtype.is_float():
        places = decimals.get(column.name, DECIMALS)
        fixed = column.cast(pl.Float64).cast(pl.Decimal(38, places), strict=False)
        return fixed.cast(pl.String).fill_null(column.cast(pl.String)).fill_null("")
    if column.dtype.is_nested():
        column = pl.Series(column.name, map(str, column.to_list()), pl.String)
    text = column.cast(pl.String).fill_null("")
    odd = _unusual(text)
    return text.replace(odd, [terminal.visible(cell) for cell in odd]) if odd else text


def _unusual(text: pl.Series) -> list[str]:
    """The distinct cells that hold more than printable ASCII."""
    return text.filter(text.str.contains("[^ -~]")).unique().to_list()


def _cell_widths(text: pl.Series) -> pl.Series:
    lengths = text.str.len_chars().cast(pl.Int64)
    if not (odd := _unusual(text)):
        return lengths
    return text.replace_strict(odd, [cell_len(cell) for cell in odd], default=lengths)


def _lines(cells: pl.DataFrame, widths: dict[str, int], right: set[str]) -> list[str]:
    """Aligned rows. `widths` holds those of earlier rows, and grows."""
    sizes = {text.name: _cell_widths(text) for text in cells}
    for name, size in sizes.items():
        widths[name] = max(widths.get(name, 0), min(int(size.to_numpy().max()), WIDEST_PADDING))
    excess = sum(widths.values()) + len(GAP) * (len(widths) - 1) - shutil.get_terminal_size()[0]
    if "label" in widths and excess > 0 and sys.stdout.isatty():
        room = widths["label"] = min(
            max(widths["label"] - excess, NARROWEST_LABEL), widths["label"]
        )
        long = cells["label"].filter(sizes["label"] > room).unique().to_list()
        short = [set_cell_size(label, room - 1) + "…" for label in long]
        cells = cells.with_columns(pl.col("label").replace(long, short))
        sizes["label"] = sizes["label"].clip(upper_bound=room)
    padded = []
    for text in cells:
        length = text.str.len_chars() + (widths[text.name] - sizes[text.name]).clip(0)
        padded.append((text.str.pad_start if text.name in right else text.str.pad_end)(length))
    rows = pl.concat_str(padded, separator=GAP).str.strip_chars_end(" ")
    return pl.select(rows).to_series().to_list()
