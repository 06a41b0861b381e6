"""Measure foretaste, alone and beside its peers. `python -m benchmarks --help` shows how."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
