"""How much the reader takes. Past a limit it refuses at once."""

from typing import Any

from foretaste.errors import ForetasteError

MOST_RATINGS = 2**32 - 1  # entries are numbered in 32 bits
MOST_IDS = 2**31 - 1  # users, and items
LARGEST_WEIGHT = 10**15  # sums of weights must fit in float32
MOST_COLUMNS = 200_000
LONGEST_LINE = 16 * 2**20
LARGEST_UNPACKED = 16 * 2**30
# Real ratings shrink about tenfold, so a large file that unpacks beyond this is something else.
LARGEST_EXPANSION, ALWAYS_UNPACKED = 200, 256 * 2**20


def check_count(name: str, what: str, count: int, most: int) -> None:
    if count > most:
        raise ForetasteError(f"{name} has {count:,} {what}, and the limit is {most:,}.")


def check_lines(name: str, data: Any) -> None:
    checked = 0
    while len(data) - checked > LONGEST_LINE:
        span = checked, checked + LONGEST_LINE + 1
        if (end := data.rfind(b"\n", *span)) < 0 and (end := data.rfind(b"\r", *span)) < 0:
            line = data[:checked].count(b"\n") + 1
            raise ForetasteError(
                f"{name}, line {line}: the line is longer than the limit of "
                f"{LONGEST_LINE // 2**20} MiB. Is this a table?"
            )
        checked = end + 1


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    most = min(LARGEST_UNPACKED, max(ALWAYS_UNPACKED, LARGEST_EXPANSION * packed))
    if unpacked > most:
        raise ForetasteError(
            f"{name} unpacks to more than {most / 2**20:,.0f} MiB, the limit for a file of its "
            "size. If it does hold ratings, unpack it first."
        )
