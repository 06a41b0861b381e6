"""Delimited text: which separator it has, where its rows start, and what their cells are."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

from foretaste.errors import ForetasteError, Setting
from foretaste.io.columns.roles import is_column_name
from foretaste.io.formats.body import Body, csv_reader
from foretaste.io.formats.headers import HEAD_ROWS, Start, columns_of, find_start
from foretaste.io.limits import check_lines
from foretaste.io.options import ReadOptions
from foretaste.io.sources import File
from foretaste.io.table import RawTable

SEPARATORS = ("::", "\t", ";", "|", ",", " ")  # the earlier wins a tie
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_COMMENT = r"[#%](?:[ #%].*)?"
_NO_ROW = re.compile(rf"({_COMMENT}|\s*)\n?")


def read_delimited(file: File, head: str, options: ReadOptions) -> RawTable:
    """The table in a file of text that starts with `head`."""
    check_lines(file.name, file.data)
    lines = io.StringIO(head, newline=None).readlines()
    declared, n_declaring = _declarations(file.name, lines)
    plain = (n for n in range(n_declaring, len(lines)) if not _NO_ROW.fullmatch(lines[n]))
    sample = {n: lines[n] for n in islice(plain, HEAD_ROWS)}
    lines = lines[: max(sample, default=len(lines)) + 1]
    separator = _separator([*sample.values()], options)
    comment = _comment_pattern([*sample.values()], separator, options)
    notes = {n: line for n, line in enumerate(lines) if re.match(comment, line)}
    lines = ["\n" if n < n_declaring or n in notes else line for n, line in enumerate(lines)]
    quote = "'" if declared and '"' not in head else '"'
    rows, ends = _split(lines, separator, quote)

    start = find_start(file.name, rows, replace(options, header=False) if n_declaring else options)
    if start.header is None and options.header is not False and not options.is_matrix:
        above = [line for n, line in notes.items() if n < ends[start.first_row]]
        if names := declared or _names_in_comments(above, separator, start.width, options):
            start = Start(names, start.first_row, len(names), max(len(names), start.padded_width))
    elif _has_row_names(lines, rows, start):
        start = Start(["", *(start.header or [])], start.first_row, *[start.width + 1] * 2)
    first = start.first_row  # blank lines between the header and the rows are passed over
    while first < len(rows) - 1 and not rows[first] and not options.is_matrix:
        first += 1
    body = Body(file, separator, quote, comment, ends[first], rows[first:], start)
    return RawTable(
        file.name,
        start.header,
        start.width,
        lambda hints: columns_of(file.name, *body.parse(hints), start, options),
    )


def _declarations(name: str, lines: list[str]) -> tuple[list[str], int]:
    """The names that an ARFF file declares, and the lines that it or Matrix Market opens with."""
    opening = next((n for n, line in enumerate(lines) if line.strip() and line[0] != "%"), None)
    if opening is not None and lines[0].lower().startswith("%%matrixmarket"):
        if not re.search(r"coordinate +\w+ +general", lines[0], re.IGNORECASE):
            raise ForetasteError(f"{name}: only Matrix Market's 'coordinate general' form is read.")
        return [], opening + 1
    if opening is not None and lines[opening].lower().startswith("@relation "):
        end = next(
            (n for n, line in enumerate(lines) if line.strip().lower() == "@data"), len(lines)
        )
        found = re.findall(r"(?im)^@attribute\s+('.*?'|\".*?\"|\S+)", "".join(lines[:end]))
        return [name.strip("'\"") for name in found], end + 1
    return [], 0


def _separator(lines: list[str], options: ReadOptions) -> str:
    """The separator that cuts the most lines into equally many fields."""
    if options.separator is not None:
        if not isinstance(options.separator, str) or not re.fullmatch(
            r'[^"\r\n]+', options.separator
        ):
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
    first = _split(lines[:1], best)[0][0]
    if options.subject == "ids" and not 2 * sum(map(is_column_name, first)) > len(first) > 1:
        return "\t"  # with no header, the commas and spaces of a title belong to it
    return best


def _comment_pattern(lines: list[str], separator: str, options: ReadOptions) -> str:
    """Lines that start with # or %, unless the mark may be part of an id, as in `#Alive,2020`."""
    kinds = [_COMMENT]
    if options.subject != "ids" and options.layout != "netflix":
        kinds.append(f"[#%][^{re.escape(separator)}\n]*")
    unmarked = [line for line in lines if line[0] not in "#%"]
    if len(unmarked) > len(lines) / 2 and all(line[0].isdigit() for line in unmarked[1:]):
        kinds.append("[#%][0-9].*")
    return f"(?:{'|'.join(kinds)})$"


def _names_in_comments(
    comments: list[str], separator: str, width: int, options: ReadOptions
) -> list[str] | None:
    """A header such as `# user item rating`."""
    for line in reversed(comments):
        text = line.lstrip("#% ")
        for names in _split([text], separator)[0][0], re.findall(r"[^\s,;|]+", text):
            known = sum(is_column_name(name, options.chosen) for name in names)
            if len(names) == width and known >= options.fewest_columns:
                return names
    return None


def _split(lines: list[str], separator: str, quote: str = '"') -> tuple[list[list[str]], list[int]]:
    """The rows of some lines, and how many lines come before each."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    rows, ends = [], [0]
    while (first := ends[-1]) < len(lines):
        rest = (lines[n] for n in range(first, len(lines)))
        try:
            row = next(reader := csv_reader(rest, separator, quotechar=quote, strict=True))
        except csv.Error:  # a stray quote, which must not swallow the lines below
            row = next(reader := csv_reader(iter([lines[first]]), separator))
        rows.append([cell.strip() for cell in row])
        ends.append(first + reader.line_num)
    return rows, ends


def _has_row_names(lines: list[str], rows: list[list[str]], start: Start) -> bool:
    """R's `write.table` starts each row with a quoted name that the header leaves out."""
    below = [row for row in rows[start.first_row :] if row]
    return (
        start.header is not None
        and all(line.startswith(('"', "\n")) for line in lines)
        and all(len(row) == start.padded_width + 1 and row[-1] for row in below)
        and len({row[0] for row in below}) == len(below) > 0
    )
