"""Ratings to try things on."""

from foretaste.datasets.grouplens import MOVIELENS, is_movielens, movielens, movielens_attributes
from foretaste.datasets.simulation import simulate, simulate_items
from foretaste.datasets.worked_example import example

__all__ = [
    "MOVIELENS",
    "example",
    "is_movielens",
    "movielens",
    "movielens_attributes",
    "simulate",
    "simulate_items",
]
