"""Ratings to try things on."""

from foretaste.datasets.simulation import simulate, simulate_items
from foretaste.datasets.worked_example import example

__all__ = ["example", "simulate", "simulate_items"]
