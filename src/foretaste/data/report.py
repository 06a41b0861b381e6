"""What the reader did, for telling the user."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    source: str
    columns: dict[str, str]  # the name of each role's column
    by_position: bool  # no header said which column is which
    first_pair: tuple[int | str, int | str]
    not_rated: int = 0  # rows skipped
    merged: int = 0  # rows that repeated a pair
    duplicates: str = "last"
