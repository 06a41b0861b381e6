"""A table small enough to work through by hand."""

from foretaste.data.ratings import Ratings
from foretaste.io.reading import read_ratings

_USERS = "ABCDEFGHIJKL"
_ITEMS = {
    "a": ".4.5..5..3.1",
    "b": "3.2..4..45..",
    "c": ".534.3.21.42",
    "d": ".2..4..5.42.",
    "e": "53....2434..",
    "f": ".4..2..3.3.1",
}


def example() -> Ratings:
    """34 ratings of the items a to f by the users A to L.

    The table comes from Ha-Myung Park's recommender systems lectures at Kookmin University.
    """
    return read_ratings(
        (user, item, int(stars))
        for item, row in _ITEMS.items()
        for user, stars in zip(_USERS, row, strict=True)
        if stars != "."
    )
