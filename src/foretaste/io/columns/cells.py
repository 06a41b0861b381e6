"""Cells as ids, numbers and text."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import gather
from foretaste.data.ids import Ids, plain_id
from foretaste.errors import Phrase, Setting, quoted
from foretaste.io.options import NO_VALUE, NUMBER, Spellings, folded
from foretaste.io.table import Column

_INTEGER = r"(0|-?[1-9][0-9]*)"
_GROUPED = r"[1-9][0-9]{0,2}([,.\s][0-9]{3})+"
_EXPONENT = r"-?[1-9](\.[0-9]+)?[eE]\+[0-9]{2}|0\.0+e\+00"


def is_number_like(cell: str) -> bool:
    """Whether a cell is a number, or what people write where there is none."""
    return bool(re.fullmatch(NUMBER, cell := cell.strip())) or cell.lower() in NO_VALUE


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    blank = (cells < "!").fill_null(True)  # a quick test for a space or nothing at the start
    if blank.sum() > cells.null_count():
        return (cells.str.strip_chars() == "").fill_null(True)
    return blank


def as_text(cells: pl.Series) -> pl.Series:
    if not cells.dtype.is_nested() and cells.dtype != pl.Binary:
        with suppress(pl.exceptions.PolarsError):
            return cells.cast(pl.String)
    return pl.Series(
        [None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String
    )


def guarded(text: pl.Expr) -> pl.Expr:
    """Text that a spreadsheet would run as a formula, with `'` before it."""
    return pl.when(_needs_guard(text)).then("'" + text).otherwise(text)


def _needs_guard(text: Any) -> Any:
    # Spreadsheets pass over leading white space.
    # Text that already looks guarded gets another mark, so that removing one is always right.
    return text.str.contains(r"^['\s]*[-=+@]") & ~text.str.contains(rf"^['\s]*{NUMBER}$")


def cleaned(text: pl.Series) -> pl.Series:
    """Text from a file as its writer meant it: unpadded, unguarded, with accents composed."""
    text = text.str.strip_chars()
    if (marked := text.str.starts_with("'")).any():
        text = text.str.slice(1).zip_with((marked & _needs_guard(text)).fill_null(False), text)
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC")
    return text


def id_cells(column: Column, role: str) -> pl.Series:
    """A column of ids as Int64 or String."""
    cells = _typed_ids(column, role)
    if column.is_typed or cells.dtype != pl.String:
        return cells
    ids, rows = _encode_written(cells, column, role)
    return ids.series(role, rows)


def encode_ids(column: Column, role: str) -> tuple[Ids, NDArray[np.int32]]:
    """The distinct ids of a column, and each cell's row among them."""
    cells = _typed_ids(column, role)
    if column.is_typed or cells.dtype != pl.String:
        return Ids.encode(cells)
    return _encode_written(cells, column, role)


def _typed_ids(column: Column, role: str) -> pl.Series:
    cells = column.load()
    dtype = cells.dtype
    if dtype.is_nested():
        column.refuse(0, f"{quoted(column.name)} holds lists or records, not {role} ids.")
    if dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.has_nulls():
        _refuse_missing(column, cells.is_null().arg_true()[0], role)
    if dtype.is_float() and (cells == cells.round()).all():
        if (rounded := cells.abs() >= (2**53 if dtype == pl.Float64 else 2**24)).any():
            row = rounded.arg_true()[0]
            column.refuse(
                row,
                f"the {role} {cells[row]!r} is too large for {dtype} to hold exactly, so ids may "
                "have merged. Load them as integers or as text.",
            )
        return cells.cast(pl.Int64)
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = cells.cast(pl.Int64, strict=False)
        if not whole.has_nulls():
            return whole
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    else:
        cells = pl.Series([str(plain_id(id)) for id in cells], dtype=pl.String)
    if column.is_typed and (empty := cells == "").any():
        _refuse_missing(column, empty.arg_true()[0], role)
    return cells


def _refuse_missing(column: Column, row: int, role: str) -> None:
    column.refuse(
        row,
        f"the {role} is missing: {quoted(column.name)} is empty. Fill it in, or remove the row "
        "if it is a total or a note. A doubled separator does this too.",
    )


def _encode_written(cells: pl.Series, column: Column, role: str) -> tuple[Ids, NDArray[np.int32]]:
    """Only the distinct spellings are cleaned, which is what makes this cheap."""
    spellings, rows = Ids.encode(cells)
    written = spellings.series("")
    text = cleaned(written)
    if (empty := text == "").any():
        _refuse_missing(column, int(np.argmax(empty.to_numpy()[rows])), role)
    meant = text
    if text.str.contains(rf"^{_INTEGER}(\.0+)?$").all():
        meant = text.str.replace(r"\.0+$", "")
    elif (
        text.str.contains(f"^({_GROUPED}|[0-9]{{1,3}})$").all()
        and not text.str.contains(r"\.").all()
    ):
        meant = text.str.replace_all(r"\D", "")  # a spreadsheet has marked the thousands
    elif text.str.contains(f"^({_INTEGER}|{_EXPONENT})$").all() and text.str.contains("[eE]").any():
        whole = [_spelled_out(id) for id in text]
        if None in whole:
            spelling = whole.index(None)
            column.refuse(
                int(np.argmax(rows == spelling)),
                f"the {role} {quoted(text[spelling])} has lost digits, as happens to long numbers "
                "in a spreadsheet. Export the ids again as text.",
            )
        meant = pl.Series(whole)
    if (integers := plain_integers(meant)).dtype == pl.Int64:
        text = integers
    if text.dtype == pl.String and text.equals(written):
        return spellings, rows
    ids, merged = Ids.encode(text)
    return ids, gather(merged, rows)


def plain_integers(cells: pl.Series) -> pl.Series:
    """Text as Int64 if that changes no cell, and anything else as it is."""
    if cells.dtype != pl.String or not cells.str.contains(f"^{_INTEGER}$").all():
        return cells
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == cells.null_count() else cells


def _spelled_out(id: str) -> str | None:
    """R writes 100000 as `1e+05` and loses nothing. A spreadsheet's `9.78E+12` is rounded."""
    number = Decimal(id)
    rounded = "E" in id and number >= 10**11 and int(number.as_tuple().exponent) > 0
    return None if rounded or number != int(number) else str(int(number))


def numbers(cells: pl.Series, spellings: Spellings) -> tuple[pl.Series, pl.Series]:
    """The cells as floats, NaN where there is no value, and the rows that hold something else."""
    if (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)) and not spellings.values:
        small = cells.dtype in (pl.Float32, pl.Int8, pl.UInt8, pl.Int16, pl.UInt16, pl.Boolean)
        values = cells.cast(pl.Float32 if small else pl.Float64)
    else:
        text = as_text(cells)
        values = text.cast(pl.Float64, strict=False)
        if spellings.values:  # which may give numbers other values too
            values = values.clear(len(values))
        if values.null_count() > text.null_count():
            odd = text.filter(values.is_null()).drop_nulls().unique()
            meant = _written_numbers(odd.to_list(), spellings)
            values = values.fill_null(text.replace_strict(odd, meant, default=None))
    if values.has_nulls():
        values = values.fill_null(np.nan)
    for marker in spellings.missing_numbers:
        if (marked := values == pl.Series([marker]).cast(values.dtype)).any():
            values = pl.select(pl.when(marked).then(np.nan).otherwise(values)).to_series()
    return values, values.is_infinite().arg_true()


def _written_numbers(cells: list[str], spellings: Spellings) -> pl.Series:
    """What Polars cannot cast: words, padding, other digits, commas. The rest is infinity."""
    texts = [folded(cell).replace("−", "-") for cell in cells]
    with_comma = [text for text in texts if "," in text]
    could_be_thousands = all(re.fullmatch(r"-?[1-9][0-9]{0,2},[0-9]{3}", t) for t in with_comma)

    def number(text: str) -> float:
        if text in spellings.missing_words:
            return np.nan
        if (word := text.removesuffix(".0")) in spellings.values:
            return spellings.values[word]
        if text in NO_VALUE:
            return np.nan
        for mark, point in (",", "."), (".", ","), (" ", "."), (" ", ","):
            groups, decimals = f"[0-9]{{1,3}}([{mark}][0-9]{{3}})", f"[{point}][0-9]+"
            if re.fullmatch(
                f"-?({groups}+{decimals}|{groups}{{{1 if mark == ' ' else 2},}})", text
            ):
                return float(text.replace(mark, "").replace(",", "."))
        if not re.fullmatch(NUMBER, text) or ("," in text and could_be_thousands):
            return np.inf
        return float(text.replace(",", "."))

    return pl.Series([number(text) for text in texts], dtype=pl.Float64)


def check_points(column: Column, cells: pl.Series) -> None:
    """Refuse `1.500` beside `2`: whatever wrote three decimals would have written `2.000`."""
    if cells.dtype == pl.String and len(
        dotted := cells.filter(cells.str.contains(".", literal=True))
    ):
        is_mixed = len(dotted) < cells.count() and dotted.str.ends_with("0").any()
        if is_mixed and dotted.str.contains(f"^{_GROUPED}$").all():
            refuse_number(column, cells, (cells == dotted[0]).arg_true()[0], "value")


def refuse_number(column: Column, cells: pl.Series, row: int, what: str, *advice: Phrase) -> None:
    value = cells[int(row)]
    if re.fullmatch(r"\s*-?[0-9]+[,.][0-9]{3}\s*", str(value)):
        column.refuse(
            row,
            f"the mark in the {what} {quoted(value)} could mark decimals or thousands. "
            "Write thousands with no mark, and decimals with a point and no zero at the end.",
        )
    if what == "rating" and re.match(r"(?i)\s*(?!inf)[^\s\d#?-]", str(value)):
        advice = (
            " If the ratings are words, give a number for each with ",
            Setting("values"),
            ".",
            *advice,
        )
    column.refuse(
        row,
        f"the {what} {quoted(value)} is not a finite number. Correct or remove the row, or list "
        f"it in ",
        Setting("missing"),
        " if it stands for no value.",
        *advice,
    )
